package chat

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	thinkOpen   = "<think>"
	thinkClose  = "</think>"
	replacement = string(utf8.RuneError)
)

type phase int

const (
	opening      phase = iota // only white space so far: a think tag may still come
	thoughtStart              // in the newlines after the opening tag
	thought
	answerStart // in the newlines after the closing tag
	answer
	done
)

// ending says whether more of a reply may come.
type ending int

const (
	running ending = iota
	ended          // by the model
	cutOff         // by a limit
)

// Stream sorts a reply's bytes into thinking, answer and calls. However the bytes are split, the joined deltas are
// the same. Tags and the white space that pads them belong to none. One goroutine uses a Stream, for one reply.
type Stream struct {
	thinking bool // the prompt opened a think block
	reading  reading
	phase    phase
	partial  []byte // the start of a character
	held     string // text that may yet turn out to be a tag or its padding
	thought  thoughtParser
	answer   answerParser
	stopper  stopper
	answered bool
	deltas   []Delta
}

func newStream(thinking bool, r reading, stops []string) *Stream {
	return &Stream{
		thinking: thinking, reading: r, stopper: newStopper(stops),
		thought: thoughtParser{tools: r.tools}, answer: answerParser{reading: r},
	}
}

// Write takes a token's bytes and returns what is now certain. An invalid byte becomes U+FFFD. Once the stream is
// Done, it returns nothing.
func (s *Stream) Write(piece []byte) []Delta {
	s.partial = append(s.partial, piece...)
	return s.advance(running)
}

// Flush ends a reply that the model ended, and returns what was held back. That may hold a stop, so ask Stopped
// again. A call that ends in the middle of a value gets no DeltaCallEnd.
func (s *Stream) Flush() []Delta { return s.advance(ended) }

// Cut ends a reply that the model did not end itself. A call that is under way gets no DeltaCallEnd.
func (s *Stream) Cut() []Delta { return s.advance(cutOff) }

// Thinking reports whether the reply is inside its think block.
func (s *Stream) Thinking() bool {
	return s.phase == thought || s.phase == thoughtStart || (s.phase == opening && s.thinking)
}

// Unanswered reports whether the reply, if the model ended it here, would hold thinking and nothing else.
func (s *Stream) Unanswered() bool {
	if s.Thinking() {
		return s.thought.finalCalls() == nil
	}
	return s.phase == answerStart || (s.phase == answer && s.thinking && !s.answered)
}

// Done reports whether the reply is over, after a stop or the only call allowed.
func (s *Stream) Done() bool { return s.phase == done }

// Stopped reports which stop ended the answer, if one did.
func (s *Stream) Stopped() (stop string, ok bool) { return s.stopper.stop, s.stopper.stop != "" }

func (s *Stream) advance(end ending) []Delta {
	s.decode(end != running)
	s.deltas = nil
	for {
		before := s.phase
		if s.step(end); s.phase == before {
			return s.deltas
		}
	}
}

// decode moves the whole characters from partial to held.
func (s *Stream) decode(last bool) {
	var text []byte
	rest := s.partial
	for len(rest) > 0 && (last || utf8.FullRune(rest)) {
		r, size := utf8.DecodeRune(rest)
		text, rest = utf8.AppendRune(text, r), rest[size:]
	}
	s.partial = append(s.partial[:0], rest...)
	s.held += string(text)
}

// step takes what the current phase can from held.
func (s *Stream) step(end ending) {
	switch s.phase {
	case opening:
		s.open(end != running)
	case thoughtStart:
		s.skipPadding(thought)
	case thought:
		s.takeThought(end)
	case answerStart:
		s.skipPadding(answer)
	case answer:
		text := s.held
		s.held, s.answered = "", s.answered || strings.TrimSpace(text) != ""
		s.deliver(s.answer.write(text, end), end)
	case done:
		s.held = ""
	}
}

func (s *Stream) open(last bool) {
	start := strings.TrimLeftFunc(s.held, unicode.IsSpace)
	rest, tagged := strings.CutPrefix(start, thinkOpen)
	switch {
	case tagged:
		s.held, s.phase, s.thinking = rest, thoughtStart, true
	case !last && strings.HasPrefix(thinkOpen, start):
	case s.thinking:
		s.phase = thoughtStart
	default:
		s.phase = answer
	}
}

func (s *Stream) skipPadding(next phase) {
	if s.held = strings.TrimLeft(s.held, "\n"); s.held != "" {
		s.phase = next
	}
}

func (s *Stream) takeThought(end ending) {
	text, rest, closed := strings.Cut(s.held, thinkClose)
	if closed {
		s.held, s.phase = rest, answerStart
		s.add(DeltaThinking, strings.TrimRight(s.thought.write(text)+s.thought.release(), "\n"))
		return
	}
	certain := len(text)
	if end == running {
		certain = unfinished(text, thinkClose)
	}
	s.held = text[certain:]
	s.add(DeltaThinking, s.thought.write(text[:certain]))
	if end == running {
		return
	}
	var calls []Delta
	if end == ended {
		calls = s.thought.finalCalls()
	}
	if rest := s.thought.release(); calls == nil {
		s.add(DeltaThinking, rest)
	}
	s.deliver(calls, end)
}

// deliver passes on the answer's deltas, up to a stop or the end of the only call allowed.
func (s *Stream) deliver(deltas []Delta, end ending) {
	for _, d := range deltas {
		if d.Kind == DeltaAnswer {
			s.add(DeltaAnswer, s.stopper.write(d.Text))
		} else {
			s.add(DeltaAnswer, s.stopper.release())
			s.add(d.Kind, d.Text)
		}
		if s.stopper.stop != "" || (d.Kind == DeltaCallEnd && s.reading.single) {
			s.phase = done
			return
		}
	}
	if end != running {
		s.add(DeltaAnswer, s.stopper.release())
	}
}

func (s *Stream) add(kind DeltaKind, text string) {
	if text != "" || kind == DeltaCallEnd {
		s.deltas = append(s.deltas, Delta{Kind: kind, Text: text})
	}
}
