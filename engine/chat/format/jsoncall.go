package format

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"shale/engine/jsontree"
)

// jsonReader reads a call written as {"name": ..., "arguments": ...}. That is held until it is whole, because until
// then it may turn out to be beyond repair.
type jsonReader struct {
	manner
	opener string // the tags before it

	object jsonScanner
}

// openJSON moves on to the first call in JSON, alone or in a list. start is the text from the tags before it.
func openJSON(l *lookahead, start string, m manner) callReader {
	m.json, m.listed = true, l.take("[")
	if m.listed {
		l.skipGap()
	}
	if !l.sees("{") {
		return nil
	}
	return &jsonReader{opener: start[:len(start)-len(l.rest)], manner: m}
}

func (r *jsonReader) read(p *answerParser) bool {
	if !r.object.stopped {
		p.held = p.held[r.object.scan(p.held):]
	}
	l := p.look(0)
	early := r.object.stopped && continuesJSON(&l)
	if l.starved || (!r.object.stopped && p.end == Running) {
		return false
	}
	if !r.object.stopped && p.end == CutOff && r.cut(p) {
		return true
	}
	if r.object.depth == 0 && !early {
		if call, ok := r.call(p); ok {
			p.startCall(call.Name)
			p.endCall(call.Arguments.String(), r.manner)
			return true
		}
	}
	p.say(r.opener + string(r.object.text))
	p.reader, p.code = nil, markdown{midLine: true}
	return true
}

var (
	nameFirst      = regexp.MustCompile(`^\{\s*"name":\s*"([^"\\]+)"(?:,\s*"arguments":\s*)?`)
	argumentsFirst = regexp.MustCompile(`^\{\s*"arguments":`)
)

// cut ends a call that a limit has cut off, and reports whether it was one. If its name is known, it begins and never ends.
func (r *jsonReader) cut(p *answerParser) bool {
	head := nameFirst.FindSubmatch(r.object.text)
	if r.untagged && !argumentsFirst.Match(r.object.text) && (head == nil || p.tools[string(head[1])] == nil) {
		return false
	}
	if head != nil {
		p.startCall(string(head[1]))
		if arguments := r.object.text[len(head[0]):]; bytes.HasPrefix(arguments, []byte("{")) {
			p.emit(DeltaCallArguments, string(arguments))
		}
	}
	p.over = true
	return true
}

func (r *jsonReader) call(p *answerParser) (Call, bool) {
	v := ParseLoosely(string(r.object.text))
	v = cmp.Or(objectOrNil(v.Get("function")), v)
	name := v.Get("name")
	if !name.Is(jsontree.String) || name.Text == "" || (v.Get("arguments") != nil && v.Get("parameters") != nil) {
		return Call{}, false
	}
	arguments := cmp.Or(v.Get("arguments"), v.Get("parameters"))
	if arguments.Is(jsontree.String) {
		arguments = ParseLoosely(cmp.Or(arguments.Text, "{}"))
	} else if arguments.Is(jsontree.Null) || len(v.Keys) == 1 {
		arguments = &jsontree.Value{Kind: jsontree.Object}
	}
	t := p.tools[name.Text]
	misplaced := func(key string) bool {
		return !slices.Contains([]string{"name", "arguments", "parameters"}, key) && t.arguments.Declares(key) && arguments.Get(key) == nil
	}
	switch {
	case !arguments.Is(jsontree.Object) || (t == nil && r.untagged):
		return Call{}, false
	case t != nil && slices.ContainsFunc(v.Keys, misplaced):
		return Call{}, false
	case !p.mayReport(t, arguments.String(), p.held):
		return Call{}, false
	}
	return Call{name.Text, arguments}, true
}

func objectOrNil(v *jsontree.Value) *jsontree.Value {
	if v.Is(jsontree.Object) {
		return v
	}
	return nil
}

// manner is how a call was written. As a reader, it drops what closes that call, and goes on to the next of a list.
type manner struct {
	closer                 string
	json, listed, untagged bool
}

func (m manner) read(p *answerParser) bool {
	p.held = strings.TrimLeft(p.held, spaces)
	l := p.look(0)
	closes := l.take(m.closer, functionClose) || (m.json && l.take("}")) || (m.listed && l.take("]"))
	another := false
	if !closes && m.json {
		if l.take(",") {
			l.skipGap()
		}
		another = l.sees("{")
	}
	switch {
	case l.starved:
		return false
	case another:
		p.reader = &jsonReader{manner: m}
	case !closes && p.end == CutOff && strings.HasPrefix(m.closer, l.rest):
		l.rest, p.reader = "", nil
	case !closes:
		p.reader = nil
		return true
	}
	p.held = l.rest
	return true
}
