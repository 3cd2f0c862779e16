package chat

import (
	"cmp"
	"slices"
	"strings"

	"shale/engine/jsontree"
	"shale/internal/fault"
)

// effortNames are the variables that tell a template an effort, for each but EffortDefault.
type effortNames map[Effort]*jsontree.Value

// effortWords are, for each level, the values of reasoning_effort in the order in which they are tried.
var effortWords = map[Effort][]string{
	EffortLow:    {"low", "medium", "high"},
	EffortMedium: {"medium", "high"},
	EffortHigh:   {"high", "xhigh"},
	EffortMax:    {"max", "xhigh", "high"},
}

// switches returns the variables with which the families' templates turn thinking on, off or down.
func switches(effort Effort) *jsontree.Value {
	names := &jsontree.Value{Kind: jsontree.Object}
	names.Set("enable_thinking", boolValue(effort != EffortOff))
	names.Set("thinking", boolValue(effort != EffortOff))                                // Granite, DeepSeek and Kimi
	names.Set("low_effort", boolValue(effort == EffortLow))                              // Nemotron 3 Super
	names.Set("medium_effort", boolValue(effort == EffortLow || effort == EffortMedium)) // Nemotron 3 Ultra
	return names
}

// learnEfforts finds how to ask for each effort, and which of them the template tells apart.
func (t *Template) learnEfforts() {
	h := &t.habits
	h.efforts = effortNames{}
	for effort := EffortOff; effort <= EffortMax; effort++ {
		h.efforts[effort] = switches(effort)
	}
	t.learnThinkingMode()
	t.learnEffortWords()

	var prompts []string
	var distinct []Effort
	for _, effort := range []Effort{EffortHigh, EffortMedium, EffortLow, EffortMax, EffortOff} { // of equal ones, the first names them
		if prompt := t.tryEffort(effort); prompt != "" && !slices.Contains(prompts, prompt) {
			prompts = append(prompts, prompt)
			distinct = append(distinct, effort)
		}
	}
	if len(distinct) > 1 {
		h.abilities.Efforts = slices.Sorted(slices.Values(distinct))
	}
	// A model that cannot stop thinking comes nearest to that at its lowest level.
	if word := h.efforts[EffortLow].Get("reasoning_effort"); word != nil && !slices.Contains(distinct, EffortOff) {
		h.efforts[EffortOff].Set("reasoning_effort", word)
	}
}

// tryEffort renders a question with an effort, and with one more variable if name is given.
func (t *Template) tryEffort(effort Effort, nameAndValue ...string) string {
	c := conversation{messages: trialTurns(User), effort: effort}
	if nameAndValue != nil {
		c.arguments = dict(nameAndValue[0], nameAndValue[1])
	}
	return t.try(c)
}

// learnThinkingMode is for MiniMax M3, whose switch has a name that DeepSeek uses with other values.
func (t *Template) learnThinkingMode() {
	const name = "thinking_mode"
	if !strings.Contains(t.script.source, name) {
		return
	}
	on, off := t.tryEffort(EffortHigh, name, "enabled"), t.tryEffort(EffortHigh, name, "disabled")
	if on == "" || off == "" || on == off {
		return
	}
	for _, names := range t.habits.efforts {
		names.Set(name, textValue("enabled"))
	}
	t.habits.efforts[EffortOff].Set(name, textValue("disabled"))
}

// learnEffortWords passes over a word that the template refuses, and one that would give its highest level by default.
func (t *Template) learnEffortWords() {
	const unknown = "trial-effort"
	name := "reasoning_effort"
	if !strings.Contains(t.script.source, name) {
		name = "thinking_effort" // Kimi K3
	}
	if !strings.Contains(t.script.source, name) {
		return
	}
	with := func(word string) string { return t.tryEffort(EffortHigh, name, word) }
	otherwise := with(unknown)
	echoes := strings.Contains(otherwise, unknown) // then it shows nothing of what the model knows
	highest := with("max") == otherwise && with("high") != otherwise
	chosen := map[Effort]string{}
	for level, words := range effortWords {
		for _, word := range words {
			prompt := with(word)
			outer := word == "max" || word == "xhigh"
			if prompt != "" && (!echoes || !outer) && (!highest || prompt != otherwise || word == "max") {
				chosen[level] = word
				break
			}
		}
	}
	for level, word := range chosen {
		t.habits.efforts[level].Set(name, textValue(word))
	}
}

// readArguments reads the client's names for the template, and the effort that results. An effort that is a word is taken
// out of the names.
func readArguments(o Options) (*jsontree.Value, Effort, error) {
	arguments, _ := jsontree.Parse(cmp.Or(string(o.TemplateArguments), "null"))
	if !arguments.Is(jsontree.Object | jsontree.Null) {
		return nil, 0, fault.New(fault.Invalid, "The arguments for the chat template are not a JSON object.").
			Fix(`Send one such as {"enable_thinking": false}.`)
	}
	effort, thinks := o.Effort, arguments.Get("enable_thinking")
	if effort == EffortDefault && thinks != nil && thinks.Text == "false" {
		effort = EffortOff
	}
	if word := arguments.Get("reasoning_effort"); effort == EffortDefault && word.Is(jsontree.String) {
		var known bool
		if effort, known = ParseEffort(word.Text); !known {
			return nil, 0, fault.New(fault.Invalid, "The reasoning effort %.40q is unknown.", word.Text).
				Fix("Use none, low, medium, high or max.")
		}
	}
	names := &jsontree.Value{Kind: jsontree.Object}
	for i, key := range arguments.Keys {
		if key != "tools" && (key != "reasoning_effort" || arguments.Items[i].Is(jsontree.Number)) {
			names.Keys = append(names.Keys, key)
			names.Items = append(names.Items, arguments.Items[i])
		}
	}
	return names, effort, nil
}
