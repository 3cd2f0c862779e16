package chat

import (
	"slices"
	"strings"
	"unicode/utf8"

	"shale/engine/chat/format"
)

const replacement = string(utf8.RuneError)

// Stream turns a reply's bytes into deltas, up to a stop. However the bytes are split, the joined deltas are the same.
// One goroutine uses a Stream, for one reply.
type Stream struct {
	parser  *format.Parser
	single  bool   // the reply ends after one call
	partial []byte // the start of a character
	stopper stopper
	hidden  []string // special tokens that the parser may yet pass on as text
	done    bool
	deltas  []format.Delta
}

// Write takes a token's bytes and returns what is now certain. An invalid byte becomes U+FFFD. Once the stream is
// Done, it returns nothing.
func (s *Stream) Write(piece []byte) []format.Delta {
	s.partial = append(s.partial, piece...)
	return s.advance(format.Running)
}

// Hide comes before the Write of a special token. It still marks thinking or a call, and meets a stop, but is left out of
// the thinking and the answer.
func (s *Stream) Hide(piece []byte) { s.hidden = append(s.hidden, string(piece)) }

// Flush ends a reply that the model ended, and returns what was held back. That may hold a stop, so ask Stopped
// again. A call that ends in the middle of a value gets no DeltaCallEnd.
func (s *Stream) Flush() []format.Delta { return s.advance(format.Ended) }

// Cut ends a reply that the model did not end itself. A call that is under way gets no DeltaCallEnd.
func (s *Stream) Cut() []format.Delta { return s.advance(format.CutOff) }

// Thinking reports whether the reply is inside its think block.
func (s *Stream) Thinking() bool { return s.parser.Thinking() }

// EndThinking returns the text that closes that block. Put into the reply as if the model had written it, it makes the
// model answer.
func (s *Stream) EndThinking() string { return s.parser.EndThinking() }

// Unanswered reports whether the reply, if the model ended it here, would hold thinking and nothing else.
func (s *Stream) Unanswered() bool { return s.parser.Unanswered() }

// Done reports whether the reply is over: after a stop, the only call allowed, or a call that cannot be read.
func (s *Stream) Done() bool { return s.done }

// Stopped reports which stop ended the answer, if one did.
func (s *Stream) Stopped() (stop string, ok bool) { return s.stopper.stop, s.stopper.stop != "" }

func (s *Stream) advance(end format.Ending) []format.Delta {
	s.deltas = nil
	if s.done {
		return nil
	}
	for _, d := range s.parser.Write(s.decode(end != format.Running), end) {
		s.deliver(d)
		if s.stopper.stop != "" || (d.Kind == format.DeltaCallEnd && s.single) {
			s.done = true
			return s.deltas
		}
	}
	if end != format.Running {
		s.add(format.DeltaAnswer, s.stopper.release())
	}
	s.done = s.parser.Over()
	return s.deltas
}

// decode takes the whole characters from partial.
func (s *Stream) decode(last bool) string {
	var text []byte
	rest := s.partial
	for len(rest) > 0 && (last || utf8.FullRune(rest)) {
		r, size := utf8.DecodeRune(rest)
		text = utf8.AppendRune(text, r)
		rest = rest[size:]
	}
	s.partial = append(s.partial[:0], rest...)
	return string(text)
}

// deliver passes on a delta. Stops apply to the answer alone.
func (s *Stream) deliver(d format.Delta) {
	if d.Kind == format.DeltaAnswer {
		s.add(d.Kind, s.stopper.write(d.Text))
		return
	}
	s.add(format.DeltaAnswer, s.stopper.release())
	s.add(d.Kind, d.Text)
}

func (s *Stream) add(kind format.DeltaKind, text string) {
	if kind == format.DeltaAnswer || kind == format.DeltaThinking {
		text = s.withoutHidden(text)
	}
	if text != "" || kind == format.DeltaCallEnd {
		s.deltas = append(s.deltas, format.Delta{Kind: kind, Text: text})
	}
}

func (s *Stream) withoutHidden(text string) string {
	s.hidden = slices.DeleteFunc(s.hidden, func(token string) bool {
		before, after, found := strings.Cut(text, token)
		text = before + after
		return found
	})
	return text
}
