package chat

import (
	"slices"
	"strings"
	"testing"

	"shale/engine/chat/chattest"
)

func TestAbilities(t *testing.T) {
	const turns = `{% for m in messages %}{{ m.role }}:{{ thought(m) if m.reasoning_content }}{{ m.content }};{% endfor %}assistant:`
	for _, c := range []struct {
		name, source string
		want         []Effort
		reply        string // which holds the thought a and the answer b
		noted        bool
	}{
		{name: "ChatML", source: chatML},
		{name: "only a switch", source: chattest.Tagged, want: []Effort{EffortOff, EffortHigh}},
		{name: "Qwen", source: strict, want: []Effort{EffortOff, EffortLow, EffortMedium, EffortHigh}},
		{name: "gpt-oss", source: chattest.GPTOSS, want: []Effort{EffortLow, EffortMedium, EffortHigh}},
		{name: "Gemma", source: chattest.Gemma, want: []Effort{EffortOff, EffortHigh}},
		{name: "GLM", source: chattest.GLM, want: []Effort{EffortOff, EffortHigh, EffortMax}},
		{name: "DeepSeek", source: chattest.DeepSeek, want: []Effort{EffortOff, EffortHigh, EffortMax}},
		{name: "Nemotron", source: chattest.NemotronNano, want: []Effort{EffortOff, EffortLow, EffortHigh}},
		{name: "Mistral", source: chattest.Mistral},
		{name: "tags of a past turn", source: `{% macro thought(m) %}<{{ 'hm' }}>{{ m.reasoning_content }}<{{ 'ah' }}>{% endmacro %}` + turns,
			reply: "<hm>a<ah>b"},
		{name: "tags of the source", source: `Put your notes in ◁think▷ and ◁/think▷.` + chatML, reply: "◁think▷a◁/think▷b"},
		{name: "a switch of its own", source: `{% macro thought(m) %}<mm:think>{{ m.reasoning_content }}</mm:think>{% endmacro %}` + turns +
			`{{ {'enabled': '<mm:think>', 'disabled': '</mm:think>'}[thinking_mode] }}`, want: []Effort{EffortOff, EffortHigh}, reply: "<mm:think>a</mm:think>b"},
		{name: "no tags", source: `{% macro thought(m) %}Notes: {{ m.reasoning_content }} Answer: {% endmacro %}` + turns, noted: true},
		{name: "a switch and no tags", source: `{{ 'Think first.' if enable_thinking }}` + chatML, want: []Effort{EffortOff, EffortHigh}, noted: true},
	} {
		got := toolTemplate(t, c.source).Abilities()
		if !slices.Equal(got.Efforts, c.want) || (got.Note != "") != c.noted {
			t.Errorf("%s: got %+v, want the efforts %v", c.name, got, c.want)
		}
		if c.reply != "" {
			wantReply(t, prepared(t, c.source, Options{}, user("q")), c.reply, "(a)b")
		}
	}
}

func TestAnEffortBecomesTheNearestThatIsKnown(t *testing.T) {
	for _, c := range []struct {
		source string
		effort Effort
		want   string
	}{
		{chattest.GPTOSS, EffortOff, "Reasoning: low"},
		{chattest.GPTOSS, EffortDefault, "Reasoning: medium"},
		{chattest.GPTOSS, EffortMax, "Reasoning: high"},
		{chattest.GLM, EffortLow, "Effort: high"},
		{chattest.GLM, EffortMax, "Effort: max"},
		{chattest.DeepSeek, EffortMax, "Think hard."},
		{chattest.NemotronNano, EffortLow, "Be quick."},
	} {
		if got := whole(prepared(t, c.source, Options{Effort: c.effort}, user("a"))); !strings.Contains(got, c.want) {
			t.Errorf("%v: got %q, want %q in it", c.effort, got, c.want)
		}
	}
}
