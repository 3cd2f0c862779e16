package format

import (
	"cmp"
	"slices"

	"shale/engine/jsontree"
)

// jsonReader reads a call written as {"name": ..., "arguments": ...}. That is held until it is whole, because until
// then it may turn out to be beyond repair.
type jsonReader struct {
	manner
	opener string // the tags before it

	text    []byte
	depth   int
	quote   byte // that opened the string it is in
	escaped bool
	stopped bool // at its last bracket, or at a tag
}

func (r *jsonReader) read(p *answerParser) bool {
	if !r.stopped {
		n := r.scan(p.held)
		r.text = append(r.text, p.held[:n]...)
		p.held = p.held[n:]
	}
	l := p.look(0)
	early := r.stopped && continuesJSON(&l)
	if l.starved || (!r.stopped && p.end == Running) {
		return false
	}
	if r.depth == 0 && !early {
		if call, ok := r.call(p); ok {
			p.startCall(call.Name)
			p.endCall(call.Arguments.String(), r.manner)
			return true
		}
	}
	p.say(r.opener + string(r.text))
	p.reader, p.code = nil, markdown{midLine: true}
	return true
}

// scan returns how much of text belongs to the call.
func (r *jsonReader) scan(text string) int {
	for i := range len(text) {
		switch b := text[i]; {
		case r.escaped:
			r.escaped = false
		case r.quote != 0 && b == r.quote:
			r.quote = 0
		case r.quote != 0:
			r.escaped = b == '\\'
		case b == '"' || b == '\'':
			r.quote = b
		case b == '<':
			r.stopped = true
			return i
		case b == '{' || b == '[':
			r.depth++
		case b == '}' || b == ']':
			r.depth--
			if r.depth == 0 {
				r.stopped = true
				return i + 1
			}
		}
	}
	return len(text)
}

// continuesJSON reports whether more members or the rest of a string follow, which shows that the brackets closed too soon.
func continuesJSON(l *lookahead) bool {
	if l.sees(`"`) {
		return true
	}
	l.skipGap()
	if !l.take(",") {
		return false
	}
	l.skipGap()
	return l.sees(`"`, "'")
}

func (r *jsonReader) call(p *answerParser) (Call, bool) {
	v := ParseLoosely(string(r.text))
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
