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
	stopped
)

// Stream sorts a reply's bytes into thinking and answer. However the bytes are split, the joined deltas are the
// same. The think tags and the newlines that pad them belong to neither. One goroutine uses a Stream, for one reply.
type Stream struct {
	thinking bool // the prompt opened a think block
	stops    []string
	phase    phase
	partial  []byte // the start of a character
	held     string // text that may yet turn out to be a tag, its padding or a stop
	stop     string
}

// NewStream starts a reply, inside a think block if thinking is set. The answer ends before the first of stops to
// be completed; empty ones are ignored.
func NewStream(thinking bool, stops []string) *Stream {
	s := &Stream{thinking: thinking}
	for _, stop := range stops {
		if stop != "" {
			s.stops = append(s.stops, strings.ToValidUTF8(stop, replacement))
		}
	}
	return s
}

// Write takes a token's bytes and returns the text that is now certain. An invalid byte becomes U+FFFD. After a
// stop, it returns nothing.
func (s *Stream) Write(piece []byte) []Delta {
	s.partial = append(s.partial, piece...)
	return s.advance(false)
}

// Flush ends the reply and returns the text that was held back. That text may hold a stop, so ask Stopped again.
func (s *Stream) Flush() []Delta { return s.advance(true) }

// Cut ends a reply that the model did not end itself. A call that is under way gets no DeltaCallEnd.
func (s *Stream) Cut() []Delta { return s.advance(true) }

// Thinking reports whether the reply is inside its think block.
func (s *Stream) Thinking() bool {
	return s.phase == thought || s.phase == thoughtStart || (s.phase == opening && s.thinking)
}

// Unanswered reports whether the reply, if it ended here, would hold thinking and nothing else.
func (s *Stream) Unanswered() bool { return s.Thinking() || s.phase == answerStart }

// Done reports whether the reply is over, after a stop or the only call allowed.
func (s *Stream) Done() bool { return s.phase == stopped }

// Stopped reports which stop ended the answer, if one did.
func (s *Stream) Stopped() (stop string, ok bool) { return s.stop, s.phase == stopped }

func (s *Stream) advance(last bool) []Delta {
	s.decode(last)
	var deltas []Delta
	for {
		before := s.phase
		if text := s.step(last); text != "" {
			d := Delta{Text: text}
			if before == thought {
				d.Kind, d.Thinking = DeltaThinking, true
			}
			deltas = append(deltas, d)
		}
		if s.phase == before {
			return deltas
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

// step takes what the current phase can from held, and returns the part of it that is text.
func (s *Stream) step(last bool) string {
	switch s.phase {
	case opening:
		s.open(last)
	case thoughtStart:
		s.skipPadding(thought)
	case thought:
		return s.takeThought(last)
	case answerStart:
		s.skipPadding(answer)
	case answer:
		return s.takeAnswer(last)
	case stopped:
		s.held = ""
	}
	return ""
}

func (s *Stream) open(last bool) {
	start := strings.TrimLeftFunc(s.held, unicode.IsSpace)
	rest, tagged := strings.CutPrefix(start, thinkOpen)
	switch {
	case tagged:
		s.held, s.phase = rest, thoughtStart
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

func (s *Stream) takeThought(last bool) string {
	if text, rest, closed := strings.Cut(s.held, thinkClose); closed {
		s.held, s.phase = rest, answerStart
		return strings.TrimRight(text, "\n")
	}
	if last {
		return s.take(len(s.held))
	}
	return s.take(len(strings.TrimRight(s.held[:unfinished(s.held, thinkClose)], "\n")))
}

func (s *Stream) takeAnswer(last bool) string {
	// The stop that ends first wins, since a reader of single bytes would never see a later one. Of two that end
	// together, the longer wins.
	start, end := 0, len(s.held)+1
	for _, stop := range s.stops {
		if i := strings.Index(s.held, stop); i >= 0 && (i+len(stop) < end || (i+len(stop) == end && i < start)) {
			start, end = i, i+len(stop)
			s.stop, s.phase = stop, stopped
		}
	}
	if s.phase == stopped {
		return s.take(start)
	}
	certain := len(s.held)
	if !last {
		for _, stop := range s.stops {
			certain = min(certain, unfinished(s.held, stop))
		}
	}
	return s.take(certain)
}

func (s *Stream) take(n int) string {
	text := s.held[:n]
	s.held = s.held[n:]
	return text
}

// unfinished returns where text begins to spell word without finishing it, or len(text).
func unfinished(text, word string) int {
	i := max(0, len(text)-len(word)+1)
	for i < len(text) && !strings.HasPrefix(word, text[i:]) {
		i++
	}
	return i
}
