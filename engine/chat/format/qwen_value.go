package format

import "strings"

// valueEnd is what ends a value under a grammar, with the first byte of the next tag.
const valueEnd = "\n" + parameterClose + "\n<"

// valueScanner finds the end of a value that a grammar holds to its form. The grammar and the parser share it, so they
// agree. A call that stands in the value, as in a text about calls, is passed over.
type valueScanner struct {
	stage valueStage
	tail  string // the longest end of the text that begins a tag
}

type valueStage uint8

const (
	outsideCall valueStage = iota
	inFunctionLine
	afterFunctionLine
	insideCall
)

func newValueScanner() valueScanner { return valueScanner{tail: "\n"} }

func (s valueScanner) after(b byte) (next valueScanner, ends bool) {
	const firstParameter = "\n" + parameterOpen
	text := s.tail + string([]byte{b})
	switch {
	case s.stage == insideCall:
		if strings.HasSuffix(text, functionClose) {
			s.stage = outsideCall
		}
	case text == valueEnd:
		return s, true
	case strings.HasSuffix(text, functionOpen):
		s.stage = inFunctionLine
	case s.stage == inFunctionLine && b == '\n':
		s.stage = afterFunctionLine
	case s.stage == afterFunctionLine && text == firstParameter:
		s.stage = insideCall
	case s.stage == afterFunctionLine && !strings.HasPrefix(firstParameter, text):
		s.stage = outsideCall
	}
	s.tail = text[min(Unfinished(text, valueEnd), Unfinished(text, firstParameter), Unfinished(text, functionOpen), Unfinished(text, functionClose)):]
	return s, false
}

// mayEnd reports whether the value would be read to end here, and no sooner, if its closing tag came next.
func (s valueScanner) mayEnd() bool {
	for i := range len(valueEnd) {
		var ends bool
		s, ends = s.after(valueEnd[i])
		if ends {
			return i == len(valueEnd)-1
		}
	}
	return false
}

// exactValueReader reads a value to which a grammar gave its form.
type exactValueReader struct {
	call    *taggedReader
	scanner valueScanner
	scanned int // bytes of held
}

func (r *exactValueReader) read(p *answerParser) bool {
	for r.scanned < len(p.held) {
		var ends bool
		r.scanner, ends = r.scanner.after(p.held[r.scanned])
		r.scanned++
		if ends {
			r.call.addToValue(p, p.held[:max(0, r.scanned-len(valueEnd))])
			r.call.endValue(p, p.held[r.scanned-1:])
			return true
		}
	}
	certain := max(0, len(p.held)-len(r.scanner.tail))
	r.call.addToValue(p, p.held[:certain])
	p.held = p.held[certain:]
	r.scanned -= certain
	return false
}
