package format

import "strings"

// callReader reads one part of an answer from the parser's held text, and reports whether it got any further. At the end
// of its part it sets the parser's next reader.
type callReader interface {
	read(p *answerParser) bool
}

// answerParser finds the calls in what follows the thinking.
type answerParser struct {
	*reading
	hasty bool // it takes the first reading of a tag that fits, and waits for no more of the reply

	reader callReader // nil within text
	held   string     // what is not decided yet
	end    Ending
	gap    []byte // white space that is dropped if a call comes next
	begun  bool   // there was more than white space
	called bool
	over   bool // a call cannot be read without guessing, or the model has gone on to its result
	parted bool // a message has ended, and no text of the next has come
	doubts int
	code   markdown
	check  strictCheck
	deltas []Delta

	lastKind DeltaKind // of the reply so far

	written int // bytes so far
	said    int // how many of them came before the end of the last words of text
}

func (p *answerParser) write(text string, end Ending) []Delta {
	p.held += text
	p.written += len(text)
	p.check.follow(text)
	p.end = end
	p.deltas = nil
	for more := true; more && !p.over; {
		more = p.step()
	}
	if p.over {
		p.held = ""
	}
	return p.deltas
}

func (p *answerParser) step() bool {
	if p.reader != nil {
		return p.reader.read(p)
	}
	return p.readText()
}

func (p *answerParser) look(from int) lookahead { return lookahead{rest: p.held[from:], end: p.end} }

// mayDoubt reports whether the rest of the reply may be searched once more.
func (p *answerParser) mayDoubt() bool {
	p.doubts++
	return p.doubts <= maxDoubts
}

func (p *answerParser) emit(kind DeltaKind, text string) {
	if text != "" || kind == DeltaCallEnd {
		p.deltas = append(p.deltas, Delta{Kind: kind, Text: text})
		p.lastKind = kind
	}
}

// say passes on as the answer the text that has just left held, after the white space that was kept before it.
func (p *answerParser) say(text string) {
	if words := strings.TrimRight(text, spaces); words != "" {
		p.emit(DeltaAnswer, string(p.gap)+words)
		text = text[len(words):]
		p.gap = p.gap[:0]
		p.begun = true
		p.said = p.written - len(p.held) - len(text)
	}
	p.gap = append(p.gap, text...)
}

func (p *answerParser) sayHeld(n int) {
	text := p.held[:n]
	p.held = p.held[n:]
	p.say(text)
}

func (p *answerParser) readText() bool {
	if len(p.tools) == 0 && !p.closes() {
		p.emit(DeltaAnswer, p.held)
		p.held = ""
		p.said = p.written
		return false
	}
	i, leading := 0, !p.begun
	for ; i < len(p.held); i++ {
		b := p.held[i]
		space := strings.IndexByte(spaces, b) >= 0
		l := p.look(i)
		if p.closes() && p.endsAnswer(&l) && !l.starved {
			p.held = p.held[:i]
			break
		}
		if l.starved {
			break
		}
		if !space && len(p.tools) > 0 && (leading || p.called || !p.formatted) {
			if p.cutsCall(i) {
				p.held = p.held[:i]
				break
			}
			l = p.look(i)
			reader := p.family.calls.open(&l, p.reading, leading)
			if l.starved {
				break
			}
			if reader != nil {
				p.enter(reader, i, l.rest)
				return true
			}
		}
		p.code.read(b)
		leading = leading && space
	}
	p.sayHeld(i)
	if p.end != Running {
		p.emit(DeltaAnswer, string(p.gap))
		p.gap = nil
	}
	return false
}

// closes reports whether the answer has a closing tag.
func (p *answerParser) closes() bool { return p.framed && p.family.answerClose != "" }

// endsAnswer reports whether all that is left of the reply is that tag, or what a limit has left of it.
func (p *answerParser) endsAnswer(l *lookahead) bool {
	if p.end == CutOff {
		return len(l.rest) > 1 && strings.HasPrefix(p.family.answerClose, l.rest)
	}
	return l.take(p.family.answerClose) && l.atEnd()
}

// cutsCall reports whether a limit has cut the reply off in the opening of a call, at an offset of held. That is no text.
func (p *answerParser) cutsCall(at int) bool {
	if p.end != CutOff || p.code.quoted() {
		return false
	}
	l := lookahead{rest: p.held[at:], end: Running}
	_, headed := p.family.calls.(messages)
	meant := headed || p.bound || l.sees(p.family.calls.tags()...)
	l.starved = false
	p.family.calls.open(&l, p.reading, false)
	return meant && l.starved
}

// sayMessage passes on text of a message, with an empty line between two messages.
func (p *answerParser) sayMessage(kind DeltaKind, text string) {
	if text == "" {
		return
	}
	if p.parted && p.lastKind == kind {
		text = "\n\n" + text
	}
	p.parted = false
	p.begun = p.begun || kind == DeltaAnswer
	p.emit(kind, text)
}

// enter begins a call that opens at an offset of held. rest is what follows its opening.
func (p *answerParser) enter(reader callReader, at int, rest string) {
	p.sayHeld(at)
	if p.code.quoted() {
		p.reader = newQuotedReader(p.code)
		return
	}
	p.check.begin(p)
	p.reader, p.held = reader, rest
}

func (p *answerParser) startCall(name string) {
	p.gap = p.gap[:0]
	p.begun = true
	p.code = markdown{}
	p.emit(DeltaCallStart, name)
}

// endCall sends the last of a call's arguments.
func (p *answerParser) endCall(arguments string, next callReader) {
	p.emit(DeltaCallArguments, arguments)
	p.emit(DeltaCallEnd, "")
	p.reader, p.called = next, true
}
