package chat

import (
	"cmp"
	"strings"

	"shale/engine/jsontree"
)

// jsonCall is a call written as {"name": ..., "arguments": ...}. It is held until it is whole, because until then
// it may turn out to be beyond repair.
type jsonCall struct {
	opener   string // the tags before it
	listed   bool
	untagged bool
	called   bool // it was read, and was a call

	text    []byte
	depth   int
	quote   byte // that opened the string it is in
	escaped bool
}

func (p *answerParser) readJSONCall() bool {
	call := &p.json
	n, closed := call.scan(p.held)
	call.text, p.held = append(call.text, p.held[:n]...), p.held[n:]
	if !closed && p.end == running {
		return false
	}
	// A tag in the place of the last brackets closes a call too, and so does the model's end after a closed value.
	last := call.text[len(strings.TrimRight(string(call.text), spaces))-1]
	if closed || (p.end == ended && last == '}') {
		name, arguments := readCall(string(call.text))
		if _, declared := p.tools[name]; arguments != nil && (declared || !call.untagged) {
			p.startCall(name)
			p.endCall(arguments.String())
			call.called = true
			return true
		}
	}
	p.say(call.opener + string(call.text))
	p.place, p.json, p.quoting = inText, jsonCall{}, quoting{midLine: true}
	return true
}

// scan returns how much of text belongs to the call, and whether the call ends there.
func (c *jsonCall) scan(text string) (n int, closed bool) {
	for i := range len(text) {
		switch b := text[i]; {
		case c.escaped:
			c.escaped = false
		case c.quote != 0:
			if c.escaped = b == '\\'; b == c.quote {
				c.quote = 0
			}
		case b == '"' || b == '\'':
			c.quote = b
		case b == '<':
			return i, true
		case b == '{' || b == '[':
			c.depth++
		case b == '}' || b == ']':
			if c.depth--; c.depth == 0 {
				return i + 1, true
			}
		}
	}
	return len(text), false
}

// readCall returns nil arguments for what is no call.
func readCall(text string) (name string, arguments *jsontree.Value) {
	call := parseLoosely(text)
	call = cmp.Or(objectOrNil(call.Get("function")), call)
	named := call.Get("name")
	if !named.Is(jsontree.String) || named.Text == "" {
		return "", nil
	}
	arguments = cmp.Or(call.Get("arguments"), call.Get("parameters"))
	if arguments.Is(jsontree.String) {
		arguments = parseLoosely(cmp.Or(arguments.Text, "{}"))
	} else if arguments.Is(jsontree.Null) || len(call.Keys) == 1 {
		arguments = &jsontree.Value{Kind: jsontree.Object}
	}
	return named.Text, objectOrNil(arguments)
}

func objectOrNil(v *jsontree.Value) *jsontree.Value {
	if v.Is(jsontree.Object) {
		return v
	}
	return nil
}

func parseLoosely(text string) *jsontree.Value {
	v, err := jsontree.Parse(text)
	if err != nil {
		v, _ = jsontree.Parse(repair(text))
	}
	return v
}
