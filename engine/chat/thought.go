package chat

import (
	"slices"
	"strings"
)

// thoughtParser passes thinking on, but for what may be calls that end the turn: models forget to close the block
// before they call.
type thoughtParser struct {
	tools   toolSet
	quoting quoting
	gap     []byte        // newlines that may be the padding of a tag
	held    []byte        // from a tag on, while nothing but calls has followed it
	trial   *answerParser // has read held
}

// write returns the text that is certain to be thinking.
func (t *thoughtParser) write(text string) string {
	var certain []byte
	for text != "" {
		if t.trial != nil {
			t.held = append(t.held, text...)
			if !slices.ContainsFunc(t.trial.write(text, running), isText) {
				break
			}
			text, t.held, t.trial = string(t.held), t.held[:0], nil
		} else if text[0] == '<' && t.tools != nil && !t.quoting.quoted() {
			t.trial = &answerParser{reading: reading{tools: t.tools}}
			continue
		}
		if t.quoting.read(text[0]); text[0] == '\n' {
			t.gap = append(t.gap, '\n')
		} else {
			certain, t.gap = append(append(certain, t.gap...), text[0]), t.gap[:0]
		}
		text = text[1:]
	}
	return string(certain)
}

func isText(d Delta) bool { return d.Kind == DeltaAnswer && strings.Trim(d.Text, spaces) != "" }

// finalCalls returns the calls that the thinking so far ends in, if all are whole.
func (t *thoughtParser) finalCalls() []Delta {
	p := answerParser{reading: reading{tools: t.tools}}
	deltas := p.write(string(t.held), ended)
	if len(deltas) == 0 || slices.ContainsFunc(deltas, isText) || deltas[len(deltas)-1].Kind != DeltaCallEnd {
		return nil
	}
	return deltas
}

// release returns all that is held back.
func (t *thoughtParser) release() string {
	text := string(t.gap) + string(t.held)
	t.gap, t.held, t.trial = nil, nil, nil
	return text
}
