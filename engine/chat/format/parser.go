package format

import "strings"

type phase int

const (
	opening phase = iota // only white space so far: a think tag may still come
	inThought
	answerStart // in the newlines after the closing tag
	inAnswer
)

// Parser sorts a reply into thinking, answer and calls. However the text is split, the joined deltas are the same. Tags
// and the white space that pads them belong to none. One goroutine uses a Parser, for one reply.
type Parser struct {
	*reading
	phase    phase
	held     string
	thought  *thoughtParser // nil unless the reply has a think block
	answer   answerParser
	answered bool
	deltas   []Delta
}

func newParser(r *reading) *Parser {
	p := &Parser{reading: r, answer: answerParser{reading: r}}
	if m, headed := r.family.calls.(messages); headed && r.framed {
		p.answer.reader = m.first()
	}
	return p
}

// Write takes valid UTF-8, and returns what is now certain. A call that is not whole at the end gets no DeltaCallEnd.
func (p *Parser) Write(text string, end Ending) []Delta {
	if p.verbatim {
		return []Delta{{Kind: DeltaAnswer, Text: text}}
	}
	p.held += text
	p.deltas = nil
	if p.phase == opening {
		p.open(end)
	}
	if p.phase == inThought {
		p.think(end)
	}
	if p.phase == answerStart {
		p.held = strings.TrimLeft(p.held, "\n")
		if p.held != "" {
			p.phase = inAnswer
		}
	}
	if p.phase == inAnswer {
		p.deltas = append(p.deltas, p.answer.write(p.held, end)...)
		p.answered = p.answered || strings.TrimSpace(p.held) != ""
		if _, headed := p.family.calls.(messages); headed {
			p.answered = p.answer.begun
		}
		p.held = ""
	}
	return p.deltas
}

func (p *Parser) open(end Ending) {
	tags := p.family.Thinking
	start := strings.TrimLeft(p.held, spaces)
	rest, tagged := strings.CutPrefix(start, tags.Open)
	skips := p.mayThink && !p.thinking // some models say with the closing tag alone that they will not think
	switch {
	case !tagged && end == Running && strings.HasPrefix(tags.Open, start):
		return
	case skips && strings.HasPrefix(start, tags.Close):
		p.phase, p.held = answerStart, start[len(tags.Close):]
		return
	case skips && end == Running && strings.HasPrefix(tags.Close, start):
		return
	case !tagged && !p.thinking:
		p.phase = inAnswer
		return
	}
	p.phase = inThought
	p.thought = &thoughtParser{reading: p.reading, scanner: newThoughtScanner(tags), calls: newFinalCalls(p.reading)}
	if tagged {
		p.thought.scanner = p.thought.scanner.afterAll(tags.Open)
		p.held = rest
	}
}

func (p *Parser) think(end Ending) {
	thinking, rest, closed := p.thought.write(p.held, end)
	p.held = rest
	var calls []Delta
	switch {
	case closed:
		p.phase = answerStart
	case end == Ended:
		calls = p.thought.calls.find("")
	}
	if !closed && end != Running && calls == nil {
		thinking += p.thought.calls.release()
	}
	if thinking != "" {
		p.deltas = append(p.deltas, Delta{Kind: DeltaThinking, Text: thinking})
		p.answer.lastKind, p.answer.parted = DeltaThinking, true
	}
	p.deltas = append(p.deltas, calls...)
}

// Thinking reports whether the reply is inside its think block.
func (p *Parser) Thinking() bool { return p.phase == inThought || (p.phase == opening && p.thinking) }

// EndThinking returns the text that closes the open think block. Put into the reply as if the model had written it, it
// makes the model answer.
func (p *Parser) EndThinking() string {
	if p.thought == nil {
		return p.family.EndThinking()
	}
	return p.thought.closing()
}

// Unanswered reports whether the reply, if the model ended it here, would hold thinking and nothing else.
func (p *Parser) Unanswered() bool {
	switch p.phase {
	case opening:
		return p.thinking
	case inThought:
		return !p.thought.answered()
	default:
		return p.thought != nil && !p.answered
	}
}

// Over reports whether nothing more comes of the reply: a call that has begun cannot be read without guessing, or the model
// has gone on to write its result.
func (p *Parser) Over() bool { return p.answer.over }
