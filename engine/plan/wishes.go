package plan

import (
	"cmp"
	"strings"
)

// Card is a graphics card that the runtime can use.
type Card struct {
	Key        string `json:"key"` // its PCI address, else its name
	Name       string `json:"name"`
	Vendor     string `json:"vendor"`  // "NVIDIA", "AMD", "Intel" or "other"
	Backend    string `json:"backend"` // "CUDA", "Vulkan"; empty before a runtime is installed
	Unified    bool   `json:"unified"` // its memory is the host's
	FreeBytes  int64  `json:"free_bytes"`
	TotalBytes int64  `json:"total_bytes"`
	// OwnBytes is the part of a unified card's FreeBytes that the firmware has set aside, which is not counted as RAM.
	OwnBytes int64 `json:"own_bytes,omitempty"`
	// Shared is the RAM that the driver lets this process map for the card, which pinned memory counts against: AMD's
	// GTT on Linux, and the non-local budget on Windows.
	Shared Pool `json:"shared,omitzero"`
	// FencedBy names the environment variable that keeps the card from compute programs. It is then used only by name.
	FencedBy string `json:"fenced_by,omitempty"`
	// CannotPin says that this process's runtime pins memory for another card only.
	CannotPin bool `json:"-"`
}

// GuessVendor goes by name and backend, for a card that only the runtime sees.
func (c Card) GuessVendor() string {
	name := strings.ToLower(c.Name)
	for _, known := range [][2]string{{"nvidia", "NVIDIA"}, {"geforce", "NVIDIA"}, {"radeon", "AMD"}, {"amd", "AMD"}, {"intel", "Intel"}} {
		if strings.Contains(name, known[0]) {
			return known[1]
		}
	}
	return cmp.Or(map[string]string{"CUDA": "NVIDIA", "ROCm": "AMD", "SYCL": "Intel"}[c.Backend], "other")
}

// onVulkan reports whether the card runs on Vulkan, or will once a runtime is installed.
func (c Card) onVulkan() bool {
	return c.Backend == "Vulkan" || c.Backend == "" && c.Vendor != "NVIDIA"
}

// Pool is an amount of memory that the OS limits. The zero value is one of which nothing is known.
type Pool struct {
	FreeBytes  int64 `json:"free_bytes"`
	TotalBytes int64 `json:"total_bytes"`
}

// Known reports whether the pool has been read.
func (p Pool) Known() bool { return p.TotalBytes > 0 }

// With returns the pool as it will be once that many bytes are given back.
func (p Pool) With(bytes int64) Pool { return Pool{min(p.FreeBytes+bytes, p.TotalBytes), p.TotalBytes} }

// Machine is what is free now.
type Machine struct {
	OS            string `json:"os"`    // as runtime.GOOS
	Cards         []Card `json:"cards"` // each card once
	FreeRAMBytes  int64  `json:"free_ram_bytes"`
	TotalRAMBytes int64  `json:"total_ram_bytes"`
	// Commit is Windows' limit on allocations, which is RAM and page file together. VRAM counts against it, and a
	// mapped file does not.
	Commit Pool `json:"commit,omitzero"`
	// PinLess halves what is pinned, after a crash that too much pinned memory may have caused.
	PinLess bool `json:"pin_less,omitempty"`
}

// The values of Wishes.LowRAM and Wishes.KVInRAM that bind the planner. Any other leaves the choice to it.
const (
	On  = "on"
	Off = "off"
)

// The places of the image encoder.
const (
	VisionOff = "off"
	VisionCPU = "cpu"
	VisionGPU = "gpu"
)

// Wishes are the user's choices. The zero value leaves all to the planner.
type Wishes struct {
	ContextTokens int
	Int8KV        bool
	Parallel      int   // requests that share the context, each with its own recurrent state; 0 means 1
	CacheBytes    int64 // use the expert tier with this much cache on all cards together, even if the whole model would fit
	Drafts        bool  // make room for draft tokens, unless that costs more than they gain

	CPUOnly      bool
	Cards        []string // by key or name, in the order of their layers
	Split        []int    // the layers of each of Cards; taken as shares if they do not add up to the model's
	ReserveBytes int64    // VRAM to leave free on each card
	Headroom     float64  // the same as a share of each card's memory; the larger counts
	FreeBytes    int64    // overrides each card's free memory
	VRAMBytes    int64    // caps what Shale takes of each card, the driver's context included
	LowRAM       string   // whether experts stay in their mapped file
	KVInRAM      string

	EncoderBytes int64  // the image encoder's weights; 0 without one
	Vision       string // where it runs; empty leaves that to the planner
	VisionCard   string // the card for VisionGPU, if not the model's first
}
