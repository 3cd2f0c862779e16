// Package options has the one type that says how to load a model. The settings file, the flags, the planner and the
// engine all use it as it is, so a new option is a field of Engine. `make docs` puts it into the manual.
package options

import (
	"cmp"
	"slices"

	"shale/internal/fault"
	"shale/internal/units"
)

// Engine says how to load a model. The zero value leaves every choice to the planner.
//
// The tags give each option its key in the settings (json), its flag and the flag's help. The scope says whom it suits:
//
//	(none)  every model on this PC
//	model   one model, if the setup or the window sets it; it can have a default for all models too
//	own     one model only, and has no default
type Engine struct {
	ContextTokens int        `json:"context" flag:"context" scope:"model" help:"context size in tokens, such as 32768 or 128k (default: as memory allows)"`
	KV            KV         `json:"kv" flag:"kv" scope:"model" help:"format of the KV cache: f16 (the default), or int8 for about half the memory"`
	Threads       int        `json:"threads" flag:"threads" help:"CPU threads (default: chosen for this PC)"`
	CPUOnly       bool       `json:"cpu_only" flag:"cpu" help:"use no graphics card"`
	VRAMBytes     units.Size `json:"vram" flag:"vram" help:"plan as if only this much of the card were free, such as 12GiB"`
	CacheBytes    units.Size `json:"expert_cache" flag:"expert-cache" scope:"own" help:"use the expert tier with a cache of this size, even if the model would fit"`
	Drafts        Drafts     `json:"drafts" flag:"drafts" scope:"model" help:"guess tokens ahead where that measures faster: auto or off"`
	DraftModel    string     `json:"draft_model" flag:"draft-model" scope:"own" value:"file" help:"the GGUF file of the model's MTP head, if that is not inside the model"`

	Cards        []string       `json:"gpus" flag:"gpus" help:"the cards to use, by number, PCI address or name, in the order of their layers"`
	Split        []int          `json:"split" flag:"split" scope:"own" help:"how many layers each card takes, such as 30,18"`
	ReserveBytes units.Size     `json:"reserve" flag:"reserve" help:"VRAM to leave free on each card, such as 4GiB"`
	Headroom     units.Fraction `json:"headroom" flag:"headroom" help:"VRAM to leave free as a share of each card, such as 1/6 or 17%"`
	FreeBytes    units.Size     `json:"free_vram" flag:"free-vram" help:"the free memory of each card, where its driver reports it wrongly"`
	LowRAM       Switch         `json:"low_ram" flag:"low-ram" scope:"model" help:"leave the experts in their file to save RAM: auto, on or off"`
	KVInRAM      Switch         `json:"kv_in_ram" flag:"kv-in-ram" scope:"model" help:"keep the KV cache in RAM: auto, on or off"`

	Parallel int `json:"parallel" flag:"parallel" scope:"model" help:"how many requests the model answers at once, up to 32 (default 1)"`

	Vision      Vision `json:"vision" flag:"vision" scope:"model" help:"where the picture encoder runs: off, cpu or gpu"`
	VisionCard  string `json:"vision_gpu" flag:"vision-gpu" help:"the card for the picture encoder, if not the model's"`
	ImageTokens int    `json:"image_tokens" flag:"image-tokens" scope:"model" help:"the most tokens of one picture, from 64 to 4096"`
}

// The limits of the options.
const (
	LeastContextTokens = 256
	MostContextTokens  = 1 << 22
	MostThreads        = 512 // ggml's limit
	MostParallel       = 32
	LeastImageTokens   = 64
	MostImageTokens    = 4096
)

// Validate reports the first option that is out of range.
func (o Engine) Validate() error {
	switch {
	case o.ContextTokens != 0 && (o.ContextTokens < LeastContextTokens || o.ContextTokens > MostContextTokens):
		return fault.New(fault.Invalid, "A context of %s tokens is out of range.", units.Count(o.ContextTokens)).
			Fix("Choose from %d to %s.", LeastContextTokens, units.Count(MostContextTokens))
	case o.Drafts == DraftsOff && o.DraftModel != "":
		return fault.New(fault.Invalid, "A draft model is of no use with drafts off.").Fix("Leave out one of the two.")
	case o.Threads < 0 || o.Threads > MostThreads:
		return fault.New(fault.Invalid, "%d threads is out of range.", o.Threads).Fix("Choose from 1 to %d, or 0 for one a core.", MostThreads)
	case min(o.VRAMBytes, o.CacheBytes, o.ReserveBytes, o.FreeBytes) < 0:
		return fault.New(fault.Invalid, "A size of memory cannot be negative.").Fix("Give one such as 12GiB.")
	case o.Parallel < 0 || o.Parallel > MostParallel:
		return fault.New(fault.Invalid, "%d parallel requests is out of range.", o.Parallel).Fix("Choose from 1 to %d.", MostParallel)
	case o.ImageTokens != 0 && (o.ImageTokens < LeastImageTokens || o.ImageTokens > MostImageTokens):
		return fault.New(fault.Invalid, "%d tokens a picture is out of range.", o.ImageTokens).
			Fix("Choose from %d to %s.", LeastImageTokens, units.Count(MostImageTokens))
	case len(o.Split) > 0 && (len(o.Cards) > 0 && len(o.Split) != len(o.Cards) || slices.Min(o.Split) < 1):
		return fault.New(fault.Invalid, "The split does not give each card some layers.").Fix("Give one positive number for each card, such as 30,18.")
	}
	return cmp.Or(
		oneOf("a KV format", o.KV, KVF16, KVInt8),
		oneOf("a choice of drafts", o.Drafts, Auto, DraftsOff),
		oneOf("a choice for low-RAM mode", o.LowRAM, Auto, On, Off),
		oneOf("a choice for KV in RAM", o.KVInRAM, Auto, On, Off),
		oneOf("a choice for the picture encoder", o.Vision, Auto, VisionOff, VisionCPU, VisionGPU),
	)
}

// Clone returns a copy that shares no list with o.
func (o Engine) Clone() Engine {
	o.Cards = slices.Clone(o.Cards)
	o.Split = slices.Clone(o.Split)
	return o
}

// LeaveCards drops the choices that need a graphics card.
func (o *Engine) LeaveCards() {
	o.Cards = nil
	o.Split = nil
	o.VisionCard = ""
	if o.Vision == VisionGPU {
		o.Vision = VisionCPU
	}
}
