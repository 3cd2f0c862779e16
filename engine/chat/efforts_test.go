package chat

import (
	"slices"
	"testing"

	"shale/engine/chat/chattest"
)

func TestATemplateOffersTheEffortsThatItTellsApart(t *testing.T) {
	const levels = "{{ reasoning_effort | default('medium') }} {{ messages[0].content }}"
	for _, c := range []struct {
		name, source string
		want         []Effort
	}{
		{"no thinking", chattest.JSON, nil},
		{"a switch", chattest.Tagged, []Effort{EffortOff, EffortHigh}},
		{"levels", levels, []Effort{EffortLow, EffortMedium, EffortHigh}},
		{"both", strict, []Effort{EffortOff, EffortLow, EffortMedium, EffortHigh}},
	} {
		if got := mustTemplate(t, c.source).Efforts(t.Context()); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}
