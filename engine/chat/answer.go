package chat

import "strings"

// The tags of the call formats. Each is read from every model, since small ones mix them up.
const (
	callOpen       = "<tool_call>"
	callClose      = "</tool_call>"
	listOpen       = "<|tool_call|>"
	functionOpen   = "<function="
	functionClose  = "</function>"
	parameterOpen  = "<parameter="
	parameterClose = "</parameter>"
)

// reading is how a reply is to be read.
type reading struct {
	tools     toolSet // nil where nothing is a call
	single    bool    // the reply ends after one call
	formatted bool    // an answer is JSON, so calls can only stand in its place
	untagged  bool    // JSON that opens the reply and names a declared tool is a call
}

type place int

const (
	inText place = iota
	inTaggedCall
	inTaggedValue
	inJSONCall
	afterCall
)

// answerParser finds the calls in what follows the thinking.
type answerParser struct {
	reading
	place   place
	held    string // what is not decided yet
	end     ending
	gap     []byte // white space that is dropped if a call comes next
	begun   bool   // there was more than white space
	quoting quoting
	tagged  taggedCall
	json    jsonCall
	deltas  []Delta
}

func (p *answerParser) write(text string, end ending) []Delta {
	p.held, p.end, p.deltas = p.held+text, end, nil
	for p.step() {
	}
	return p.deltas
}

// step reports whether it got any further.
func (p *answerParser) step() bool {
	switch p.place {
	case inTaggedCall:
		return p.readTaggedCall()
	case inTaggedValue:
		return p.readTaggedValue()
	case inJSONCall:
		return p.readJSONCall()
	case afterCall:
		return p.readAfterCall()
	case inText:
	}
	return p.readText()
}

func (p *answerParser) look(from int) lookahead { return lookahead{rest: p.held[from:], end: p.end} }

func (p *answerParser) emit(kind DeltaKind, text string) {
	if text != "" || kind == DeltaCallEnd {
		p.deltas = append(p.deltas, Delta{Kind: kind, Text: text})
	}
}

// say passes text on as the answer, after the white space that was held before it.
func (p *answerParser) say(text string) {
	if words := strings.TrimRight(text, spaces); words != "" {
		p.emit(DeltaAnswer, string(p.gap)+words)
		p.gap, p.begun, text = p.gap[:0], true, text[len(words):]
	}
	p.gap = append(p.gap, text...)
}

func (p *answerParser) readText() bool {
	if p.tools == nil {
		p.emit(DeltaAnswer, p.held)
		p.held = ""
		return false
	}
	i, leading := 0, !p.begun
	for ; i < len(p.held); i++ {
		c := p.held[i]
		tagged := c == '<' && (leading || !p.formatted) && !p.quoting.quoted()
		if tagged || (leading && p.untagged && (c == '[' || c == '{')) {
			l := p.look(i)
			name, found := p.opensCall(&l, tagged)
			if l.starved {
				break
			}
			if found {
				p.say(p.held[:i])
				p.beginCall(name, p.held[i:len(p.held)-len(l.rest)], tagged)
				p.held = l.rest
				return true
			}
		}
		p.quoting.read(c)
		leading = leading && strings.IndexByte(spaces, c) >= 0
	}
	p.say(p.held[:i])
	if p.held = p.held[i:]; p.end != running {
		p.emit(DeltaAnswer, string(p.gap))
		p.gap = nil
	}
	return false
}

// opensCall moves past the opening of a call. It gives the name of a tagged call, and none for one in JSON.
func (p *answerParser) opensCall(l *lookahead, tagged bool) (name string, found bool) {
	wrapped := tagged && l.take(callOpen, listOpen)
	if wrapped {
		l.skipGap()
	}
	if name, found = l.tag(functionOpen); found {
		_, declared := p.tools[name]
		l.skipGap()
		ahead := *l
		_, parameter := ahead.tag(parameterOpen)
		found = (wrapped || declared) && (parameter || ahead.sees(functionClose, callClose) || (wrapped && ahead.atEnd()))
		l.starved = ahead.starved
		return name, found
	}
	if l.take("[") {
		l.skipGap()
	}
	return "", (wrapped || !tagged) && l.sees("{")
}

func (p *answerParser) beginCall(name, opener string, tagged bool) {
	if name == "" {
		p.place, p.json = inJSONCall, jsonCall{opener: opener, listed: strings.Contains(opener, "["), untagged: !tagged}
		return
	}
	p.place, p.tagged = inTaggedCall, taggedCall{kinds: p.tools[name], seen: map[string]bool{}}
	p.startCall(name)
}

func (p *answerParser) startCall(name string) {
	p.gap, p.begun, p.quoting = p.gap[:0], true, quoting{}
	p.emit(DeltaCallStart, name)
}

func (p *answerParser) endCall(arguments string) {
	p.emit(DeltaCallArguments, arguments)
	p.emit(DeltaCallEnd, "")
	p.place, p.formatted = afterCall, false
}

// readAfterCall drops what closes a call, and goes on to the next one of a list.
func (p *answerParser) readAfterCall() bool {
	p.held = strings.TrimLeft(p.held, spaces)
	l := p.look(0)
	closes := l.take(callClose, functionClose) || (p.json.called && l.take("}")) || (p.json.listed && l.take("]"))
	another := false
	if !closes && p.json.called {
		if l.take(",") {
			l.skipGap()
		}
		another = l.sees("{")
	}
	switch {
	case l.starved:
		return false
	case another:
		p.place, p.json = inJSONCall, jsonCall{listed: p.json.listed, untagged: p.json.untagged}
	case !closes:
		p.place, p.json = inText, jsonCall{}
		return true
	}
	p.held = l.rest
	return true
}
