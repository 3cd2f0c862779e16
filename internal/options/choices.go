package options

import (
	"slices"
	"strings"

	"shale/internal/fault"
)

// Auto leaves a choice to the planner, as an empty value does.
const Auto = "auto"

// KV is a format of the KV cache.
type KV string

// The formats of the KV cache. Empty means KVF16.
const (
	KVF16  KV = "f16"
	KVInt8 KV = "int8" // about half the memory, for a small loss of precision
)

// Drafts says whether tokens are guessed ahead. Unless it is DraftsOff, they are wherever that measures faster.
type Drafts string

// DraftsOff has the model write one token a pass.
const DraftsOff Drafts = "off"

// Switch is a choice that the planner makes unless it is On or Off.
type Switch string

// The values of a Switch that bind the planner.
const (
	On  Switch = "on"
	Off Switch = "off"
)

// Vision is where the picture encoder runs.
type Vision string

// The places of the picture encoder.
const (
	VisionOff Vision = "off"
	VisionCPU Vision = "cpu"
	VisionGPU Vision = "gpu"
)

// oneOf accepts the choices, and the empty value.
func oneOf[T ~string](what string, value T, choices ...T) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	var words []string
	for _, choice := range choices {
		words = append(words, string(choice))
	}
	last := len(words) - 1
	return fault.New(fault.Invalid, "%q is not %s.", value, what).Fix("Choose %s or %s.", strings.Join(words[:last], ", "), words[last])
}
