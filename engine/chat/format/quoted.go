package format

import "strings"

// quotedReader decides on a call that opens within a code fence or span. It is quoted if that code is closed. A model
// that forgot to close its code, or wrote a stray backtick, still means the call.
type quotedReader struct {
	code    markdown
	scanned int
	last    byte // before the white space and fence characters just read

	closedAt int // where the code first closed, or 0
}

// callEndings are the last bytes of a call in any format.
const callEndings = ">}]"

func newQuotedReader(code markdown) *quotedReader {
	code = code.settled()
	code.longSpans = code.span > 0
	return &quotedReader{code: code}
}

func (q *quotedReader) read(p *answerParser) bool {
	for ; q.scanned < len(p.held); q.scanned++ {
		b := p.held[q.scanned]
		q.code.read(b)
		if q.closedAt == 0 && q.code.run == 0 && !q.code.quoted() {
			q.closedAt = q.scanned + 1
			// Code that closes elsewhere than after the call may be a fence in one of its arguments.
			if strings.IndexByte(callEndings, q.last) >= 0 || !p.mayDoubt() {
				return q.asText(p)
			}
		}
		if strings.IndexByte(spaces+"`~", b) < 0 {
			q.last = b
		}
	}
	switch {
	case p.end == Running:
		return false
	case p.end == Ended && q.code.quoted() && (q.closedAt == 0 || strings.IndexByte(callEndings, q.last) >= 0):
		p.reader, p.code = nil, markdown{}
		return true
	case q.closedAt == 0:
		q.closedAt = len(p.held) + 1
	}
	return q.asText(p)
}

// asText passes on the code, up to the byte that showed its end.
func (q *quotedReader) asText(p *answerParser) bool {
	text := p.held[:q.closedAt-1]
	p.held = p.held[len(text):]
	p.say(text)
	p.reader, p.code = nil, markdown{midLine: true}
	return true
}
