package format

import (
	"strings"

	"shale/engine/grammar"
	"shale/engine/jsontree"
)

// markup is what a reader needs to know of a syntax that has a tag for each parameter.
type markup struct {
	section    Tags // around one or more calls
	call       Tags
	valueClose string
	lines      bool // a value has lines of its own, by which tags that are missing or doubled can be told

	// parameter moves past what stands before a value. exact says that a grammar has given that its form.
	parameter  func(l *lookahead, exact bool) (p parameter, found bool)
	exactValue func(r *taggedReader) callReader
	after      callReader
}

// parameter is what stands before a value.
type parameter struct {
	name  string
	kinds jsontree.Kind // that the value is said to have, if any
}

// taggedReader reads a call in tags, from after its name. A string streams as it is written.
type taggedReader struct {
	*markup
	name    string
	tool    *tool // nil if it was not declared
	started bool
	seen    map[string]bool
	sent    []byte // the arguments so far, if they must be checked

	kind  grammar.Type // of the parameter being read
	value []byte       // unless it can only be a string
}

func newTaggedReader(name string, t *tool, m *markup) *taggedReader {
	return &taggedReader{markup: m, name: name, tool: t, seen: map[string]bool{}}
}

func (r *taggedReader) read(p *answerParser) bool {
	if !r.started {
		r.started = true
		p.startCall(r.name)
	}
	p.held = strings.TrimLeft(p.held, spaces)
	l := p.look(0)
	next, another := r.parameter(&l, p.exact)
	closed := !another && (l.sees(r.call.Close, r.section.Close, r.section.Open) || l.atEnd())
	switch {
	case l.starved:
		return false
	case closed:
		r.end(p)
	case another && !r.seen[next.name]:
		p.held = l.rest
		r.beginValue(p, next)
	default: // of two values for one name, one would be lost, or the tag was text of an earlier value
		p.over = true
	}
	return true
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

func (r *taggedReader) beginValue(p *answerParser, next parameter) {
	name := next.name
	r.kind = grammar.Type{Kinds: jsontree.Any, Fractions: true}
	if r.tool != nil {
		r.kind = r.tool.arguments.Type(name)
	}
	if both := r.kind.Kinds & next.kinds; both != 0 {
		r.kind.Kinds = both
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
	p.reader = &freeValueReader{call: r, fresh: r.lines}
	if p.exact {
		p.reader = r.exactValue(r)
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
	rest, closed := strings.CutPrefix(p.held, r.call.Close)
	if !closed {
		p.check.matched = 0 // the grammar has not seen the call end
	}
	if !p.mayReport(r.tool, string(r.sent)+last, rest) {
		p.over = true
		return
	}
	p.endCall(last, r.after)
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
