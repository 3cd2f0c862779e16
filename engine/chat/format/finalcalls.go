package format

import (
	"slices"
	"strings"
)

// finalCalls passes thinking on, but for what may be calls that end the turn: models forget to close the block before
// they call.
type finalCalls struct {
	parser answerParser // reads all of the thinking, to say where its last text ends
	held   string       // from there on
	begun  bool
}

func newFinalCalls(r *reading) finalCalls {
	free := &reading{family: r.family, tools: r.tools}
	if _, headed := r.family.calls.(messages); headed || r.bound {
		free.tools = nil // the calls can only come after the block
	}
	return finalCalls{parser: answerParser{reading: free, hasty: true}}
}

// write returns the text that is certain to be thinking. Newlines may be the padding of a tag.
func (f *finalCalls) write(text string) string {
	if !f.begun {
		text = strings.TrimLeft(text, "\n")
		f.begun = text != ""
	}
	f.held += text
	f.parser.write(text, Running)
	undecided := min(f.parser.written-f.parser.said, len(f.held))
	certain := strings.TrimRight(f.held[:len(f.held)-undecided], "\n")
	f.held = f.held[len(certain):]
	return certain
}

// find returns the calls that the thinking ends in if more follows it, provided that all are whole.
func (f *finalCalls) find(more string) []Delta {
	p := answerParser{reading: f.parser.reading}
	deltas := p.write(f.held+more, Ended)
	isWords := func(d Delta) bool { return d.Kind == DeltaAnswer && strings.Trim(d.Text, spaces) != "" }
	if len(deltas) == 0 || slices.ContainsFunc(deltas, isWords) || deltas[len(deltas)-1].Kind != DeltaCallEnd {
		return nil
	}
	return deltas
}

// release returns all that is held back.
func (f *finalCalls) release() string {
	text := f.held
	f.held = ""
	return text
}
