package chat

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	"shale/engine/chat/format"
	"shale/engine/chat/internal/pyjinja"
	"shale/internal/fault"
)

// chatML serves models that store no template.
const chatML = `{% for m in messages %}{{ '<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n' }}{% endfor %}` +
	`{{ '<|im_start|>assistant\n' }}`

// Vocabulary is what a template needs to know of the tokenizer.
type Vocabulary struct {
	BOS, EOS string
	Markers  []string // the texts of the control and user-defined tokens, such as <|im_end|> and <think>
}

// Template is a model's chat template. It is safe for concurrent use.
type Template struct {
	script  *script
	markers *markerSet
	habits  habits

	trialErr error // ends the trials that find the habits
}

// NewTemplate compiles a Jinja chat template. An empty source gives ChatML.
func NewTemplate(source string, v Vocabulary) (*Template, error) {
	if strings.TrimSpace(source) == "" {
		source = chatML
	}
	s, err := newScript(source, v)
	if err != nil {
		return nil, brokenTemplate(err)
	}
	t := &Template{script: s, markers: newMarkerSet(v, format.Default())}
	if err := t.learnHabits(); err != nil {
		return nil, brokenTemplate(err)
	}
	t.markers = newMarkerSet(v, t.habits.family)
	return t, nil
}

// Prepare writes the prompt for the assistant's next turn. What the client must change is a fault.Invalid.
func (t *Template) Prepare(ctx context.Context, messages []Message, o Options) (Prompt, error) {
	if err := checkMessages(messages, o.Vision); err != nil {
		return Prompt{}, err
	}
	tools, err := readTools(o)
	if err != nil {
		return Prompt{}, err
	}
	messages, begun, err := splitBegunReply(messages, o)
	if err != nil {
		return Prompt{}, err
	}
	c, pictures := t.compose(messages, tools, o.Vision)
	c.begun = begun
	if c.arguments, c.effort, err = readArguments(o); err != nil {
		return Prompt{}, err
	}
	text, seam, err := t.render(ctx, c)
	if err != nil {
		return Prompt{}, err
	}
	p := Prompt{Thinking: t.opensThought(text), single: o.SingleCall}
	leadTurns := t.habits.leadTurns[lead{c.turns[0].role == System, len(c.tools) > 0}]
	if p.Pieces, err = t.pieces(text, seam, leadTurns, pictures); err != nil {
		return Prompt{}, err
	}
	reply := replyRequest(tools, o)
	reply.Thinking, reply.Untaught, reply.Begun = p.Thinking, !t.habits.tools, begun.Text != ""
	reply.MayThink = t.habits.thinks && c.effort != EffortOff && !reply.Begun && !t.closesThought(text)
	p.plan, err = t.habits.family.Plan(ctx, reply)
	p.Grammar = p.plan.Grammar
	return p, err
}

// compose fits messages and tools to the template's habits, and lists the pictures in the order that they come.
func (t *Template) compose(messages []Message, tools []tool, vision bool) (c conversation, pictures []Picture) {
	messages = slices.Clone(messages)
	for i, m := range messages {
		if !vision {
			m = withoutPictures(m)
		}
		messages[i] = t.habits.withThinkingApart(m)
	}
	messages = joinReplies(messages)
	t.habits.linkResults(messages)
	if t.habits.oneCall {
		messages = splitCalls(messages)
	}
	for _, m := range messages {
		pictures = append(pictures, m.Pictures...)
	}
	c.turns = t.habits.complete(t.habits.arrange(t.habits.instruct(messages, tools)))
	if t.habits.tools {
		c.tools = tools
	}
	return c, pictures
}

func (t *Template) newHider() *hider {
	return &hider{markers: t.markers, seam: string(firstSeam), used: map[rune]bool{}}
}

// render runs the template. The text holds a seam wherever a client's text could be taken for a marker.
func (t *Template) render(ctx context.Context, c conversation) (text, seam string, err error) {
	h := t.newHider()
	h.note(t.script.source)
	h.note(c.begun.Thinking + c.begun.Text)
	text, err = t.run(ctx, c, h)
	if r, ok := errors.AsType[pyjinja.Refusal](err); ok {
		return "", "", fault.New(fault.Invalid, "The model's chat template refuses this conversation: %s.",
			strings.TrimRight(strings.ReplaceAll(string(r), h.seam, ""), ". \n")).Fix("Change the messages to suit it.")
	}
	if err != nil {
		return "", "", brokenTemplate(err)
	}
	if c.begun.Text == "" {
		return text, h.seam, nil
	}
	if t.opensThought(text) {
		text += h.text(c.begun.Thinking) + t.habits.family.EndThinking()
	}
	return text + t.habits.family.AnswerOpen + h.text(c.begun.Text), h.seam, nil
}

// run gives h another seam if a text holds the one that it has.
func (t *Template) run(ctx context.Context, c conversation, h *hider) (text string, err error) {
	names, w := t.names(c, h)
	if h.used[firstSeam] {
		if h.seam, err = h.unusedSeam(); err != nil {
			return "", err
		}
		names, w = t.names(c, h)
	}
	text, err = t.script.run(ctx, names, h.seam)
	if err != nil {
		return "", err
	}
	return t.habits.insertAsides(text, w.asides, w.openers), nil
}

func (t *Template) opensThought(prompt string) bool {
	return strings.HasSuffix(strings.TrimRightFunc(prompt, unicode.IsSpace), t.habits.family.Thinking.Open)
}

// closesThought is false where the answer has a header: the closing tag then only begins a message, as every reply does.
func (t *Template) closesThought(prompt string) bool {
	f := t.habits.family
	return f.AnswerOpen == "" && strings.HasSuffix(strings.TrimRight(prompt, spaces), f.Thinking.Close)
}

// brokenTemplate blames the template, unless the run was cancelled, could not begin or lacked a seam.
func brokenTemplate(err error) error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, fault.Runtime) ||
		errors.Is(err, fault.Invalid) {
		return err
	}
	return fault.New(fault.Unsupported, "The model's chat template cannot be run: %w.", err).
		Fix("Use another copy of the model, or update Shale.")
}
