package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"shale/engine/chat"
	"shale/engine/llama"
	"shale/internal/fault"
)

// Completion is a prompt that no chat template has a part in. The reply is all answer: it has no thinking and no calls.
// Set one of Text, Tokens and Infill.
type Completion struct {
	Text   string  // markers in it, such as <|im_end|>, are special tokens
	Tokens []int32 // read as they are
	Infill *Infill

	NoOpener bool // leaves out the start token that some models want before a text
	Lines    LineLimits
}

// Infill asks for the code between two texts. Markers in them stay text.
type Infill struct {
	Prefix, Suffix string
	Others         []SourceFile // the model reads these first
}

// SourceFile is all or part of a file of a project.
type SourceFile struct{ Name, Text string }

// LineLimits end a reply at a line's edge, with FinishLength. The zero value sets none.
type LineLimits struct {
	MinIndent int           // a later line with fewer leading spaces and tabs ends the reply
	Time      time.Duration // once the reply has taken this long, it ends with its line
}

func (c *Completion) textBytes() int {
	size := len(c.Text) + len(c.Tokens)
	if c.Infill == nil {
		return size
	}
	for _, f := range c.Infill.Others {
		size += partBytes + len(f.Name) + len(f.Text)
	}
	return size + len(c.Infill.Prefix) + len(c.Infill.Suffix)
}

// completionPrompt tokenises a request's Completion.
func (m *Model) completionPrompt(ctx context.Context, r Request) (p prompt, err error) {
	if p.text, err = chat.Verbatim(ctx, r.Format); err != nil {
		return p, err
	}
	c, v := r.Completion, m.weights.Vocabulary
	switch {
	case len(c.Tokens) > 0:
		p.tokens = slices.Clone(c.Tokens)
		err = checkIDs(c.Tokens, v.Size())
	case c.Infill != nil:
		err = m.addInfill(ctx, &p, c.Infill)
	default:
		err = m.addLongText(ctx, &p, m.rules.text(c.Text), v.Encode)
	}
	if err != nil {
		return p, err
	}
	if len(c.Tokens) == 0 && !c.NoOpener {
		p.addOpener(v)
	}
	if len(p.tokens) == 0 {
		return p, fault.New(fault.Invalid, "The prompt is empty.").Fix("Send the text that the model is to continue.")
	}
	p.settled = len(p.tokens) - 1
	return p, m.checkFit(p)
}

func checkIDs(tokens []int32, size int) error {
	for _, token := range tokens {
		if token < 0 || int(token) >= size {
			return fault.New(fault.Invalid, "This model has no token %d: its ids go from 0 to %d.", token, size-1).Fix("Use the ids of this model's tokenizer.")
		}
	}
	return nil
}

// addInfill appends the other files, and then prefix, suffix and the marker of the middle.
func (m *Model) addInfill(ctx context.Context, p *prompt, in *Infill) error {
	v := m.weights.Vocabulary
	markers, ok := v.Infill()
	if !ok {
		return fault.New(fault.Unsupported, "%s cannot fill in between two texts: its tokenizer has no markers for that.", m.info.ID).
			Fix("Use a model that was trained on it, such as Qwen3-Coder, or send no suffix.")
	}
	var err error
	add := func(marker llama.Token, text string) {
		if marker != llama.NoToken {
			p.tokens = append(p.tokens, marker)
		}
		if err == nil {
			err = m.addLongText(ctx, p, m.rules.text(text), v.EncodeText)
		}
	}
	// Models with these markers were trained on whole projects, in which each file follows its name.
	named := len(in.Others) > 0 && markers.Project != llama.NoToken && markers.File != llama.NoToken
	if named {
		add(markers.Project, "project\n")
	}
	for _, f := range in.Others {
		if named {
			add(markers.File, cmp.Or(f.Name, "other")+"\n"+f.Text)
		} else {
			add(llama.NoToken, f.Text+"\n\n")
		}
	}
	if named {
		add(markers.File, "current\n")
	}
	if len(in.Others) > 0 {
		p.addMark(chat.SystemEnd) // an editor sends the same files with each key press
	}
	add(markers.Prefix, in.Prefix)
	add(markers.Suffix, in.Suffix)
	add(markers.Middle, "")
	p.stopTokens = []llama.Token{markers.Prefix, markers.Suffix, markers.Middle}
	return err
}

// lineWatcher applies LineLimits to an answer as it is written.
type lineWatcher struct {
	LineLimits
	indenting bool // a line has begun, and has only white space so far
	indent    int
	reached   bool
}

// keep returns the part of the next text that is within the limits.
func (w *lineWatcher) keep(text string, took time.Duration) string {
	if w.reached {
		return ""
	}
	for i, c := range text {
		switch c {
		case '\n':
			w.reached = w.Time > 0 && took > w.Time
			w.indenting, w.indent = true, 0
		case ' ', '\t':
			w.indent++
		case '\r':
		default:
			w.reached = w.indenting && w.indent < w.MinIndent
			w.indenting = false
		}
		if w.reached {
			return text[:i]
		}
	}
	return text
}
