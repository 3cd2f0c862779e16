package chat

import (
	"strings"

	"shale/engine/jsontree"
)

// taggedCall is a call in Qwen's XML-like format. It is not XML: nothing in a value is escaped, so only what
// follows a closing tag tells it from text.
type taggedCall struct {
	kinds map[string]jsontree.Kind // of the tool's parameters
	seen  map[string]bool
	name  string // of the parameter being read
	fresh bool   // none of its value was read
	value []byte // unless it can only be a string, which is passed on as it comes
}

func (p *answerParser) readTaggedCall() bool {
	p.held = strings.TrimLeft(p.held, spaces)
	l, call := p.look(0), &p.tagged
	name, another := l.tag(parameterOpen)
	closed := !another && (l.sees(functionClose, callClose, callOpen) || l.atEnd())
	switch {
	case l.starved:
		return false
	case another:
		start := ", "
		if len(call.seen) == 0 {
			start = "{"
		}
		if start += jsontree.Quote(name) + ": "; call.kinds[name] == jsontree.String {
			start += `"`
		}
		p.emit(DeltaCallArguments, start)
		call.seen[name], call.name, call.fresh, call.value = true, name, true, call.value[:0]
		p.held, p.place = l.rest, inTaggedValue
	case closed && len(call.seen) == 0:
		p.endCall("{}")
	case closed:
		p.endCall("}")
	}
	return another || closed
}

func (p *answerParser) readTaggedValue() bool {
	call := &p.tagged
	for i := range len(p.held) {
		if c := p.held[i]; c != '\n' && c != '<' {
			continue
		}
		l := p.look(i)
		if ends := call.valueEnds(&l); l.starved {
			p.takeValue(i)
			return false
		} else if ends {
			p.takeValue(i)
			if call.kinds[call.name] == jsontree.String {
				p.emit(DeltaCallArguments, `"`)
			} else {
				p.emit(DeltaCallArguments, typed(string(call.value), call.kinds[call.name]))
			}
			p.held, p.place = l.rest, inTaggedCall
			return true
		}
	}
	p.takeValue(len(p.held))
	return false
}

func (p *answerParser) takeValue(n int) {
	call, text := &p.tagged, p.held[:n]
	if call.fresh && n > 0 {
		text, call.fresh = strings.TrimPrefix(text, "\n"), false
	}
	if p.held = p.held[n:]; call.kinds[call.name] == jsontree.String {
		quoted := jsontree.Quote(text)
		p.emit(DeltaCallArguments, quoted[1:len(quoted)-1])
	} else {
		call.value = append(call.value, text...)
	}
}

// valueEnds reports whether a value ends here, and moves past its closing tags.
func (c *taggedCall) valueEnds(l *lookahead) bool {
	ownLine := l.take("\n")
	if !l.take(parameterClose) {
		return ownLine && c.lacksClose(l)
	}
	// A tag that is doubled. One that ends the value's own line, with another below, is part of the value.
	if ownLine {
		l.skipGap()
	}
	l.take(parameterClose)
	l.skipGap()
	before := l.rest
	_, another := l.tag(parameterOpen)
	l.rest = before
	return another || l.sees(functionClose, callClose) || l.atEnd()
}

// lacksClose reports whether what begins this line can only follow a value.
func (c *taggedCall) lacksClose(l *lookahead) bool {
	defer func(start string) { l.rest = start }(l.rest)
	if name, another := l.tag(parameterOpen); another {
		_, declared := c.kinds[name]
		return declared && !c.seen[name]
	}
	if !l.take(functionClose) {
		return false
	}
	l.skipGap()
	return l.sees(callClose) || l.atEnd()
}

// typed writes a value as the JSON that its schema asks for. One that fits no type stays a string, so that the
// tool can say what is wrong with it. Without kinds, the parameter is not declared.
func typed(text string, kinds jsontree.Kind) string {
	if kinds == 0 {
		kinds = ^kinds
	}
	v, _ := jsontree.Parse(text)
	if v == nil && kinds&jsontree.String == 0 {
		v, _ = jsontree.Parse(repair(text))
	}
	if v.Is(kinds &^ jsontree.String) {
		return v.String()
	}
	return jsontree.Quote(text)
}
