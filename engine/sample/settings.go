package sample

import (
	"math"

	"shale/internal/fault"
)

const mostBias = 100

// Settings are Options with every choice made.
type Settings struct {
	Temperature, TopP, MinP                          float64
	PresencePenalty, FrequencyPenalty, RepeatPenalty float64
	TopK                                             int
}

// Defaults returns what a model's makers recommend. Stored holds the file's general.sampling keys; each valid one
// wins over what is known of the architecture.
func Defaults(architecture string, thinking bool, stored Options) Settings {
	s := Settings{Temperature: 1, TopP: 0.95, TopK: 20, RepeatPenalty: 1}
	directPresence := 1.5
	switch architecture {
	case "qwen4exp":
	case "qwen35", "qwen35moe":
		s.PresencePenalty = 1.5
	case "qwen3", "qwen3moe", "qwen3next":
		s.Temperature, directPresence = 0.6, 0
	default:
		return Settings{Temperature: 0.7, TopP: 0.95, TopK: 40, MinP: 0.05, RepeatPenalty: 1}.with(stored)
	}
	s = s.with(stored)
	if !thinking {
		// A file has room for one set of values, and Qwen's hold the set for thinking.
		s.Temperature, s.TopP, s.PresencePenalty = 0.7, 0.8, directPresence
	}
	return s
}

// Validate returns a fault.Invalid for the first option that is out of range.
func (o Options) Validate() error {
	for _, f := range o.fields(&Settings{}) {
		if f.asked != nil && !f.valid() {
			return fault.New(fault.Invalid, "The sampling option %s cannot be %v.", f.name, *f.asked).
				Fix("Use a value from %v to %v, or leave it out.", f.least, f.most)
		}
	}
	for _, b := range o.Bias {
		if b.Token < 0 || !(b.Value <= mostBias) {
			return fault.New(fault.Invalid, "Token %d cannot have a logit bias of %v.", b.Token, b.Value).
				Fix("Use a token id from 0 on, and a bias of at most %d.", mostBias)
		}
	}
	if o.TopK != nil && *o.TopK < 0 {
		return fault.New(fault.Invalid, "The sampling option top_k cannot be %d.", *o.TopK).
			Fix("Use a positive number, or 0 to keep every token.")
	}
	return nil
}

// with returns s changed by the valid options of o.
func (s Settings) with(o Options) Settings {
	for _, f := range o.fields(&s) {
		if f.asked != nil && f.valid() {
			*f.setting = *f.asked
		}
	}
	if o.TopK != nil && *o.TopK >= 0 {
		s.TopK = *o.TopK
	}
	return s
}

// field ties an option to its setting and its range.
type field struct {
	name           string
	asked, setting *float64
	least, most    float64
}

func (o Options) fields(s *Settings) []field {
	return []field{
		{"temperature", o.Temperature, &s.Temperature, 0, 100},
		{"top_p", o.TopP, &s.TopP, 0, 1},
		{"min_p", o.MinP, &s.MinP, 0, 1},
		{"presence_penalty", o.PresencePenalty, &s.PresencePenalty, -2, 2},
		{"frequency_penalty", o.FrequencyPenalty, &s.FrequencyPenalty, -2, 2},
		{"repeat_penalty", o.RepeatPenalty, &s.RepeatPenalty, 0.01, 100},
	}
}

func (f field) valid() bool {
	return !math.IsNaN(*f.asked) && *f.asked >= f.least && *f.asked <= f.most
}
