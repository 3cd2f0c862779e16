package format

import (
	"encoding/json"
	"strings"

	"shale/engine/jsontree"
)

// objectReader reads arguments in JSON, after the tool's name. They stream up to the first slip, and the rest is mended
// once the object is whole. If that fails, the call is broken.
type objectReader struct {
	name       string
	tool       *tool // nil if it was not declared
	after      callReader
	translator *translator // nil unless the object is in a notation

	started bool
	object  jsonScanner
	sound   soundScanner
	sent    int // bytes of the object's text
}

func (r *objectReader) read(p *answerParser) bool {
	if !r.started {
		r.started = true
		p.startCall(r.name)
	}
	for more := true; more && !r.object.stopped; {
		more = r.scan(p)
	}
	text := r.object.text
	certain := r.sound.scan(text)
	if r.object.depth == 0 {
		certain = r.sound.beforeLast // the last bracket waits until the call is known to be whole
	}
	if certain > r.sent {
		p.emit(DeltaCallArguments, string(text[r.sent:certain]))
		r.sent = certain
	}
	l := p.look(0)
	early := r.object.stopped && continuesJSON(&l)
	if l.starved || !r.object.stopped {
		return false
	}
	whole := string(text)
	if !json.Valid(text) {
		whole = repair(whole)
	}
	arguments, _ := jsontree.ParseWhole(whole)
	rest, agrees := strings.CutPrefix(whole, string(text[:r.sent]))
	if early || !agrees || arguments == nil || !p.mayReport(r.tool, arguments.String(), p.held) {
		p.over = true
		return true
	}
	p.endCall(rest, r.after)
	return true
}

// scan adds to the object from the held text, and reports whether it got any further.
func (r *objectReader) scan(p *answerParser) bool {
	if r.translator == nil {
		p.held = p.held[r.object.scan(p.held):]
		return false
	}
	l := p.look(0)
	text, ok := r.translator.next(&l)
	if ok {
		r.object.scan(text)
		p.held = l.rest
	}
	return ok
}

// soundScanner finds how much of a JSON text is sure to stay as it is, whatever repair does with the rest.
type soundScanner struct {
	scanned, sound int
	beforeLast     int // what sound was before the last byte
	inString       bool
	slipped        bool
}

func (s *soundScanner) scan(text []byte) int {
	for s.scanned < len(text) && !s.slipped {
		b, size := text[s.scanned], 1
		s.beforeLast = s.sound
		switch {
		case s.inString && b == '\\':
			size = len(`\n`)
			if s.scanned+1 < len(text) && text[s.scanned+1] == 'u' {
				size = len(`\u0000`)
			}
			if s.scanned+size > len(text) {
				return s.sound
			}
			s.slipped = !json.Valid([]byte(`"` + string(text[s.scanned:s.scanned+size]) + `"`))
		case b == '"':
			s.inString = !s.inString
		case s.inString:
			s.slipped = b < ' '
		default:
			s.slipped = strings.IndexByte("'TFN", b) >= 0
		}
		s.scanned += size
		if !s.slipped && (s.inString || strings.IndexByte(spaces+",", b) < 0) {
			s.sound = s.scanned
		}
	}
	return s.sound
}
