package format

import (
	"slices"
	"strings"

	"shale/engine/grammar"
)

// thoughtScanner follows thinking, to tell the tag that closes it from one that is talked about. The grammar and the
// parser share it, so they agree.
type thoughtScanner struct {
	opener  string
	matched int  // bytes of the opener
	begun   bool // there was more than white space and the opener
	paired  bool // the line has an opener of its own
	inQuote bool // the line has an odd number of double quotes
	before  before
	code    markdown
}

// before is what the next byte follows.
type before uint8

const (
	lineStart before = iota
	word
	fullStop
	sentenceGap
	wordGap // a space, bracket or opening quote within a sentence
)

func newThoughtScanner(tags Tags) thoughtScanner { return thoughtScanner{opener: tags.Open} }

func (s *thoughtScanner) read(b byte) {
	s.code.read(b)
	s.matchOpener(b)
	s.inQuote = s.inQuote != (b == '"')
	switch b {
	case '\n':
		s.before, s.paired, s.inQuote = lineStart, false, false
	case ' ', '\t', '\r':
		s.before = [...]before{lineStart: lineStart, word: wordGap, fullStop: sentenceGap, sentenceGap: sentenceGap, wordGap: wordGap}[s.before]
	case '.', '!', '?':
		s.before = fullStop
	case '(', '[', '{', '=':
		s.before = wordGap
	case '"', '\'', '*':
		if s.before == word || s.before == fullStop {
			s.before = word
		} else {
			s.before = wordGap
		}
	default:
		s.before = word
	}
}

func (s *thoughtScanner) matchOpener(b byte) {
	if b != s.opener[s.matched] {
		s.begun = s.begun || s.matched > 0 || strings.IndexByte(spaces, b) < 0
		s.matched = 0
	}
	if b == s.opener[s.matched] {
		s.matched++
	}
	if s.matched == len(s.opener) {
		s.paired, s.matched = s.begun, 0
		s.begun = true
	}
}

func (s thoughtScanner) afterAll(text string) thoughtScanner {
	for i := range len(text) {
		s.read(text[i])
	}
	return s
}

// After implements grammar.Scanner.
func (s thoughtScanner) After(b byte) grammar.Scanner {
	s.read(b)
	return s
}

// Counts implements grammar.Scanner.
func (s thoughtScanner) Counts() bool {
	return s.before != wordGap && !s.paired && !s.inQuote && !s.code.quoted()
}

// thoughtParser finds the end of a think block. A closing tag that looks quoted is in doubt: it ends the block only if
// the model ends its reply without another.
type thoughtParser struct {
	*reading
	scanner thoughtScanner
	held    string
	scanned int // bytes of held
	doubts  []doubt
	calls   finalCalls
}

type doubt struct {
	at      int // in held
	inFence bool
	inSpan  bool // of the current line
}

// write returns the text that is certain to be thinking and, if the block has closed, what follows it.
func (t *thoughtParser) write(text string, end Ending) (thinking, rest string, closed bool) {
	t.held += text
	at := t.scan(end)
	if at < 0 && end == Ended {
		at = t.lastDoubt()
	}
	if at >= 0 {
		thinking = t.calls.write(t.held[:at]) + t.calls.release()
		return strings.TrimRight(thinking, "\n"), t.held[at+len(t.family.Thinking.Close):], true
	}
	certain := t.scanned
	if len(t.doubts) > 0 && end == Running {
		certain = t.doubts[0].at
	}
	for i := 0; certain > 0 && i < len(t.doubts); i++ {
		t.doubts[i].at -= certain
	}
	thinking = t.calls.write(t.held[:certain])
	t.held = t.held[certain:]
	t.scanned -= certain
	return thinking, "", false
}

// scan returns where in held the block is sure to close, or -1.
func (t *thoughtParser) scan(end Ending) int {
	closer := t.family.Thinking.Close
	for ; t.scanned < len(t.held); t.scanned++ {
		rest := t.held[t.scanned:]
		switch {
		case !strings.HasPrefix(rest, closer):
			if end == Running && strings.HasPrefix(closer, rest) {
				return -1
			}
		case t.scanner.Counts():
			return t.scanned
		case !t.bound: // else the grammar has not let the answer begin
			code := t.scanner.code.settled()
			t.doubts = append(t.doubts, doubt{t.scanned, code.fence > 0, code.span > 0})
		}
		t.scanner.read(rest[0])
		t.dispel(rest[0])
	}
	return -1
}

// dispel drops the last doubt if the byte just read closes the quotes around its tag.
func (t *thoughtParser) dispel(b byte) {
	if len(t.doubts) == 0 {
		return
	}
	d := &t.doubts[len(t.doubts)-1]
	d.inSpan = d.inSpan && b != '\n'
	nextToTag := t.scanned == d.at+len(t.family.Thinking.Close)
	if (nextToTag && (b == '"' || b == '\'')) || (d.inSpan && !t.scanner.code.quoted()) {
		t.doubts = t.doubts[:len(t.doubts)-1]
	}
}

// lastDoubt returns where in held the block closes if the reply ends here, or -1.
func (t *thoughtParser) lastDoubt() int {
	neverClosed := t.scanner.code.settled().fence > 0
	for _, d := range slices.Backward(t.doubts) {
		if !d.inFence || neverClosed {
			return d.at
		}
	}
	return -1
}

// answered reports whether the reply, if the model ended it here, would hold more than thinking.
func (t *thoughtParser) answered() bool {
	if at := t.lastDoubt(); at >= 0 {
		return strings.Trim(t.held[at+len(t.family.Thinking.Close):], spaces) != ""
	}
	return t.calls.find(t.held) != nil
}

// closing returns the text that is sure to close the block.
func (t *thoughtParser) closing() string {
	code := t.scanner.afterAll(t.held[t.scanned:] + "\n").code
	if code.fence == 0 {
		return t.family.EndThinking()
	}
	return "\n" + strings.Repeat(string(code.fenceOf), int(code.fence)) + t.family.EndThinking()
}
