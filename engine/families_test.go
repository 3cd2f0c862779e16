package engine_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"shale/engine"
	"shale/engine/chat"
	"shale/engine/chat/chattest"
	"shale/engine/enginetest"
	"shale/engine/grammar"
	"shale/engine/synth"
)

func engineWithTemplate(t *testing.T, template string) *rig {
	spec := synth.TinyDense()
	spec.Template = template
	return loaded(t, setup{Script: byClient}, enginetest.Generate(t, spec), roomy())
}

func TestAModelOfAnotherFamilyThinksAnswersAndCalls(t *testing.T) {
	const thought = "<|channel|>analysis<|message|>Add them.<|end|><|start|>assistant"
	e := engineWithTemplate(t, chattest.GPTOSS)

	r := scripted(thought+`<|channel|>final<|message|>{"sum": 5}`, chat.EffortDefault)
	r.Format = grammar.Format{Schema: json.RawMessage(`{"properties":{"sum":{"type":"integer"}},"required":["sum"]}`)}
	if got := answer(t, e, r); got.Thinking != "Add them." || got.Answer != `{"sum": 5}` {
		t.Errorf("with a format: got %+v", got)
	}
	// The script leaves the grammar, and the model's random bytes are led to a call.
	r = scripted(thought+"<|channel|>final", chat.EffortDefault)
	r.Tools, r.ToolChoice = listTool(), chat.ToolChoice{Mode: chat.ChoiceRequired, Name: "ls"}
	got := answer(t, e, r)
	if got.Finish != engine.FinishCalls || len(got.Calls) != 1 || !strings.Contains(got.Calls[0].Arguments, `"all"`) || got.Answer != "" {
		t.Errorf("with a required call: got %+v", got)
	}
}

func TestTheLoadSaysThatThinkingCannotBeKeptApart(t *testing.T) {
	info := engineWithTemplate(t, "{{ 'Think first.' if enable_thinking }}{{ messages[0].content }}").Stats().Model
	noted := slices.ContainsFunc(info.Notes, func(note string) bool { return strings.Contains(note, "thinking may appear") })
	if !noted || !slices.Equal(info.Efforts, []chat.Effort{chat.EffortOff, chat.EffortHigh}) {
		t.Errorf("got the notes %q and the efforts %v", info.Notes, info.Efforts)
	}
}
