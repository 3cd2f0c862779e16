package chat

import (
	"encoding/json"
	"strings"

	"shale/engine/grammar"
)

// Options are the parts of a request, beside its messages, that shape the prompt and the reply.
type Options struct {
	Effort     Effort
	Tools      []Tool
	ToolChoice ToolChoice
	SingleCall bool           // the reply ends after its first call
	Format     grammar.Format // what the answer must be; thinking and calls are not bound by it
	// TemplateArguments is a JSON object of further names for the template, such as preserve_thinking. Its
	// enable_thinking and reasoning_effort count where Effort is EffortDefault.
	TemplateArguments json.RawMessage
	// Continue says that a last message which is the assistant's, with text and no calls, is the start of the reply.
	Continue bool
	// Vision says that the model can see. Without it, a picture in the last user message is refused, and any other
	// becomes a note that it was left out.
	Vision bool
}

// ToolChoice says whether the model must call a tool. The zero value leaves it to the model.
type ToolChoice struct {
	Mode ChoiceMode
	Name string // with ChoiceRequired, the one tool to call; empty for any
}

// ChoiceMode is the kind of a ToolChoice.
type ChoiceMode int

// The modes. With ChoiceNone the model still sees the tools, so the prompt's start stays the same.
const (
	ChoiceAuto ChoiceMode = iota
	ChoiceNone
	ChoiceRequired
)

// Effort is how hard a thinking model should think. Models that cannot think ignore it.
type Effort int

// The efforts. EffortDefault leaves the choice to the template.
const (
	EffortDefault Effort = iota
	EffortOff
	EffortLow
	EffortMedium
	EffortHigh
	EffortMax
)

// ParseEffort reads any level that clients send. Templates tell at most four apart, so the outer ones are merged.
func ParseEffort(word string) (effort Effort, ok bool) {
	switch strings.ToLower(strings.TrimSpace(word)) {
	case "", "auto", "default", "adaptive":
		return EffortDefault, true
	case "none", "off", "disabled":
		return EffortOff, true
	case "minimal", "low":
		return EffortLow, true
	case "medium":
		return EffortMedium, true
	case "high":
		return EffortHigh, true
	case "xhigh", "max", "ultra":
		return EffortMax, true
	}
	return EffortDefault, false
}
