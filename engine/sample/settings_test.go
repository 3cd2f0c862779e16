package sample

import (
	"errors"
	"math"
	"strings"
	"testing"

	"shale/internal/fault"
)

func TestDefaults(t *testing.T) {
	stored := Options{Temperature: new(0.9), TopK: new(30), TopP: new(7.0)}
	for _, c := range []struct {
		architecture string
		thinking     bool
		stored       Options
		want         Settings
	}{
		{"qwen4exp", true, Options{}, Settings{Temperature: 1, TopP: 0.95, TopK: 20}},
		{"qwen4exp", false, Options{}, Settings{Temperature: 0.7, TopP: 0.8, TopK: 20, PresencePenalty: 1.5}},
		{"qwen4exp", true, stored, Settings{Temperature: 0.9, TopP: 0.95, TopK: 30}},
		{"qwen4exp", false, stored, Settings{Temperature: 0.7, TopP: 0.8, TopK: 30, PresencePenalty: 1.5}},
		{"qwen35moe", true, Options{}, Settings{Temperature: 1, TopP: 0.95, TopK: 20, PresencePenalty: 1.5}},
		{"qwen3moe", true, Options{}, Settings{Temperature: 0.6, TopP: 0.95, TopK: 20}},
		{"granitemoe", false, stored, Settings{Temperature: 0.9, TopP: 0.95, TopK: 30, MinP: 0.05}},
	} {
		c.want.RepeatPenalty = 1
		if got := Defaults(c.architecture, c.thinking, c.stored); got != c.want {
			t.Errorf("%s, thinking %v: got %+v, want %+v", c.architecture, c.thinking, got, c.want)
		}
	}
}

func TestValidate(t *testing.T) {
	for name, o := range map[string]Options{
		"temperature":       {Temperature: new(math.NaN())},
		"top_p":             {TopP: new(1.5)},
		"top_k":             {TopK: new(-2)},
		"min_p":             {MinP: new(-0.1)},
		"presence_penalty":  {PresencePenalty: new(math.Inf(1))},
		"frequency_penalty": {FrequencyPenalty: new(-3.0)},
		"repeat_penalty":    {RepeatPenalty: new(0.0)},
	} {
		if err := o.Validate(); !errors.Is(err, fault.Invalid) || !strings.Contains(err.Error(), name) {
			t.Errorf("got %v, want a fault that names %s", err, name)
		}
	}
	if err := (Options{Temperature: new(0.0), TopP: new(1.0), TopK: new(0), PresencePenalty: new(-2.0)}).Validate(); err != nil {
		t.Errorf("got %v for values at the ends of their ranges", err)
	}
}
