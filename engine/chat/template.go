package chat

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"shale/fault"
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
}

// NewTemplate compiles a Jinja chat template. An empty source gives ChatML.
func NewTemplate(source string, v Vocabulary) (*Template, error) {
	if strings.TrimSpace(source) == "" {
		source = chatML
	}
	s, err := compile(source, v)
	if err != nil {
		return nil, brokenTemplate(err)
	}
	h, err := learnHabits(s)
	if err != nil {
		return nil, brokenTemplate(err)
	}
	return &Template{script: s, markers: newMarkerSet(v), habits: h}, nil
}

// Render writes the prompt for the assistant's next turn. A conversation that the template refuses is a
// fault.Invalid.
func (t *Template) Render(messages []Message, effort Effort) (Prompt, error) {
	if err := checkRoles(messages); err != nil {
		return Prompt{}, err
	}
	messages = t.habits.arrange(messages)
	for i, m := range messages {
		messages[i].Text = strings.ToValidUTF8(m.Text, replacement)
		messages[i].Thinking = strings.ToValidUTF8(m.Thinking, replacement)
	}
	seam, err := unusedSeam(t.script.source, messages)
	if err != nil {
		return Prompt{}, err
	}
	for i, m := range messages {
		messages[i].Text = t.markers.hide(m.Text, seam)
		messages[i].Thinking = t.markers.hide(m.Thinking, seam)
	}

	text, err := t.script.run(messages, effort, t.habits.effortWords[effort])
	if r, ok := errors.AsType[refusal](err); ok {
		return Prompt{}, fault.New(fault.Invalid, "The model's chat template refuses this conversation: %s.",
			strings.TrimRight(strings.ReplaceAll(string(r), seam, ""), ". \n")).Fix("Change the messages to suit it.")
	}
	if err != nil {
		return Prompt{}, brokenTemplate(err)
	}
	return Prompt{
		Parts:    t.markers.cut(text, seam),
		Thinking: strings.HasSuffix(strings.TrimRightFunc(text, unicode.IsSpace), thinkOpen),
	}, nil
}

func checkRoles(messages []Message) error {
	if len(messages) == 0 {
		return fault.New(fault.Invalid, "The conversation has no messages.").Fix("Send at least one.")
	}
	for i, m := range messages {
		if !slices.Contains([]Role{System, User, Assistant}, m.Role) {
			return fault.New(fault.Invalid, "Message %d has the unknown role %q.", i+1, m.Role).
				Fix("Use system, user or assistant.")
		}
	}
	return nil
}

func brokenTemplate(err error) error {
	return fault.New(fault.Unsupported, "The model's chat template cannot be run: %w.", err).
		Fix("Use another copy of the model, or update Shale.")
}
