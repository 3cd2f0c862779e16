package engine

import (
	"cmp"
	"slices"

	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/vision"
	"shale/internal/fault"
	"shale/internal/units"
)

// The formats of the KV cache.
const (
	KVF16  = "f16"
	KVInt8 = "int8" // about half the memory, for a small loss of precision
)

// The choices of drafts.
const (
	DraftsAuto = "auto" // guess tokens ahead wherever that measures faster
	DraftsOff  = plan.Off
)

// The values of a choice that the planner makes unless told.
const (
	Auto = "auto"
	On   = plan.On
	Off  = "off"
)

// The places of the image encoder.
const (
	VisionOff = plan.VisionOff
	VisionCPU = plan.VisionCPU
	VisionGPU = plan.VisionGPU
)

// Options say how to load a model. The zero value leaves every choice to the planner.
type Options struct {
	ContextTokens int
	KV            string // KVF16 if empty
	Threads       int
	CPUOnly       bool
	VRAMBytes     int64  // use the card as if only this much were free
	CacheBytes    int64  // use the expert tier with a cache of this size, even if the whole model would fit
	Drafts        string // DraftsAuto if empty
	DraftModel    string // the GGUF file of the model's MTP head, if that is not inside the model

	Cards        []string // the cards to use, by PCI address or name, in the order of their layers
	Split        []int    // how many layers each of Cards takes
	ReserveBytes int64    // VRAM to leave free on each card
	Headroom     float64  // the same as a share of each card's memory; the larger counts
	FreeBytes    int64    // overrides the free memory that each card's driver reports
	LowRAM       string   // whether experts stay in their mapped file: Auto if empty, On or Off
	KVInRAM      string   // Auto if empty, On or Off

	Parallel int // how many requests decode together; 0 means 1

	Vision      string // where the image encoder runs: VisionOff, VisionCPU or VisionGPU; empty leaves it to the planner
	VisionCard  string // the card for VisionGPU, if not the model's
	ImageTokens int    // the most tokens of one picture
}

const (
	leastContext = 256
	mostContext  = 1 << 22
	mostThreads  = 512 // ggml's limit
)

// Validate reports the first option that is out of range.
func (o Options) Validate() error {
	switch {
	case o.ContextTokens != 0 && (o.ContextTokens < leastContext || o.ContextTokens > mostContext):
		return fault.New(fault.Invalid, "A context of %s tokens is out of range.", units.Count(o.ContextTokens)).
			Fix("Choose from %d to %s.", leastContext, units.Count(mostContext))
	case o.KV != "" && o.KV != KVF16 && o.KV != KVInt8:
		return fault.New(fault.Invalid, "%q is not a KV format.", o.KV).Fix("Choose %s or %s.", KVF16, KVInt8)
	case o.Drafts != "" && o.Drafts != DraftsAuto && o.Drafts != DraftsOff:
		return fault.New(fault.Invalid, "%q is not a choice of drafts.", o.Drafts).Fix("Choose %s or %s.", DraftsAuto, DraftsOff)
	case o.Drafts == DraftsOff && o.DraftModel != "":
		return fault.New(fault.Invalid, "A draft model is of no use with drafts off.").Fix("Leave out one of the two.")
	case o.Threads < 0 || o.Threads > mostThreads:
		return fault.New(fault.Invalid, "%d threads is out of range.", o.Threads).Fix("Choose from 1 to %d, or 0 for one a core.", mostThreads)
	case min(o.VRAMBytes, o.CacheBytes, o.ReserveBytes, o.FreeBytes) < 0:
		return fault.New(fault.Invalid, "A size of memory cannot be negative.").Fix("Give one such as 12GiB.")
	case o.Parallel < 0 || o.Parallel > llama.MostSequences:
		return fault.New(fault.Invalid, "%d parallel requests is out of range.", o.Parallel).Fix("Choose from 1 to %d.", llama.MostSequences)
	case o.ImageTokens != 0 && (o.ImageTokens < vision.LeastTokens || o.ImageTokens > vision.MostTokens):
		return fault.New(fault.Invalid, "%d tokens a picture is out of range.", o.ImageTokens).Fix("Choose from %d to %s.", vision.LeastTokens, units.Count(vision.MostTokens))
	case len(o.Split) > 0 && (len(o.Cards) > 0 && len(o.Split) != len(o.Cards) || slices.Min(o.Split) < 1):
		return fault.New(fault.Invalid, "The split does not give each card some layers.").Fix("Give one positive number for each card, such as 30,18.")
	}
	return cmp.Or(oneOf("low-RAM mode", o.LowRAM, Auto, On, Off), oneOf("KV in RAM", o.KVInRAM, Auto, On, Off),
		oneOf("the image encoder", o.Vision, VisionOff, VisionCPU, VisionGPU))
}

func oneOf(subject, value string, choices ...string) error {
	if value == "" || value == Auto || slices.Contains(choices, value) {
		return nil
	}
	return fault.New(fault.Invalid, "%q is not a choice for %s.", value, subject).Fix("Choose %s, %s or %s.", choices[0], choices[1], choices[2])
}

// Wishes are the options as the planner takes them, but for the encoder's size, which its file gives.
func (o Options) Wishes() plan.Wishes {
	return plan.Wishes{
		ContextTokens: o.ContextTokens, Int8KV: o.KV == KVInt8, Parallel: o.Parallel, CacheBytes: o.CacheBytes, Drafts: o.Drafts != DraftsOff,
		CPUOnly: o.CPUOnly, Cards: o.Cards, Split: o.Split, ReserveBytes: o.ReserveBytes, Headroom: o.Headroom, FreeBytes: o.FreeBytes,
		VRAMBytes: o.VRAMBytes, LowRAM: o.LowRAM, KVInRAM: o.KVInRAM, Vision: o.Vision, VisionCard: o.VisionCard,
	}
}
