package format

import (
	"strings"

	"shale/engine/grammar"
	"shale/engine/jsontree"
)

// taggedReader reads a call in Qwen's tags, from after its name. A string streams as it is written.
type taggedReader struct {
	name    string
	tool    *tool // nil if it was not declared
	started bool
	seen    map[string]bool
	sent    []byte // the arguments so far, if they must be checked

	kind  grammar.Type // of the parameter being read
	value []byte       // unless it can only be a string
}

func (r *taggedReader) read(p *answerParser) bool {
	if !r.started {
		r.started = true
		p.startCall(r.name)
	}
	p.held = strings.TrimLeft(p.held, spaces)
	l := p.look(0)
	name, another := r.parameter(&l, p.exact)
	closed := !another && (l.sees(functionClose, callClose, callOpen) || l.atEnd())
	switch {
	case l.starved:
		return false
	case closed:
		r.end(p)
	case another && !r.seen[name]:
		p.held = l.rest
		r.beginValue(p, name)
	default: // of two values for one name, one would be lost, or the tag was text of an earlier value
		p.broken = true
	}
	return true
}

// parameter moves past a parameter's tag. Under a grammar its name is what it is, however long and however quoted.
func (r *taggedReader) parameter(l *lookahead, exact bool) (name string, found bool) {
	if !exact {
		return l.tag(parameterOpen)
	}
	if !l.sees(parameterOpen) {
		return "", false
	}
	name, rest, found := strings.Cut(l.rest[len(parameterOpen):], ">\n")
	if !found {
		l.starve()
		return "", false
	}
	l.rest = rest
	return name, !strings.ContainsAny(name, "<>")
}

// expects reports whether the tool declares a parameter that has not come yet.
func (r *taggedReader) expects(name string) bool {
	return r.tool != nil && r.tool.arguments.Declares(name) && !r.seen[name]
}

func (r *taggedReader) send(p *answerParser, text string) {
	if p.mustCheck(r.tool) {
		r.sent = append(r.sent, text...)
	}
	p.emit(DeltaCallArguments, text)
}

func (r *taggedReader) streams() bool { return r.kind.Kinds == jsontree.String }

func (r *taggedReader) beginValue(p *answerParser, name string) {
	r.kind = grammar.Type{Kinds: jsontree.Any, Fractions: true}
	if r.tool != nil {
		r.kind = r.tool.arguments.Type(name)
	}
	start := ", "
	if len(r.seen) == 0 {
		start = "{"
	}
	start += jsontree.Quote(name) + ": "
	if r.streams() {
		start += `"`
	}
	r.send(p, start)
	r.seen[name] = true
	r.value = r.value[:0]
	p.reader = &freeValueReader{call: r, fresh: true}
	if p.exact {
		p.reader = &exactValueReader{call: r, scanner: newValueScanner()}
	}
}

func (r *taggedReader) addToValue(p *answerParser, text string) {
	if !r.streams() {
		r.value = append(r.value, text...)
		return
	}
	quoted := jsontree.Quote(text)
	r.send(p, quoted[1:len(quoted)-1])
}

// endValue goes on with rest, which follows the value's closing tag.
func (r *taggedReader) endValue(p *answerParser, rest string) {
	if r.streams() {
		r.send(p, `"`)
	} else {
		r.send(p, typed(string(r.value), r.kind))
	}
	p.held, p.reader = rest, r
}

func (r *taggedReader) end(p *answerParser) {
	last := "}"
	if len(r.seen) == 0 {
		last = "{}"
	}
	rest, closed := strings.CutPrefix(p.held, functionClose)
	if !closed {
		p.check.matched = 0 // the grammar has not seen the call end
	}
	if !p.mayReport(r.tool, string(r.sent)+last, rest) {
		p.broken = true
		return
	}
	p.endCall(last, manner{})
}

// typed writes a value as the JSON that its schema asks for. One that fits no type stays a string, so that the tool can
// say what is wrong with it.
func typed(text string, kind grammar.Type) string {
	v := kind.ReadsAs(text)
	if v == nil && kind.Kinds&jsontree.String == 0 {
		v = kind.ReadsAs(repair(text))
	}
	if v == nil {
		return jsontree.Quote(text)
	}
	return v.String()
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
