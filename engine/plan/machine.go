package plan

import (
	"cmp"
	"strings"
)

// Card is a graphics card that the runtime can use.
type Card struct {
	// Key is the one id of a card in plans, statistics and telemetry: its PCI address, or if the OS shows none, its name.
	Key        string `json:"key"`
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
	// PinnedBytes is what the models that are loaded already have pinned. All models share the driver's limit.
	PinnedBytes int64 `json:"-"`
	// PinLess halves what is pinned, after a crash that too much pinned memory may have caused.
	PinLess bool `json:"pin_less,omitempty"`
}
