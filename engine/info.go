package engine

import (
	"slices"

	"shale/engine/chat"
	"shale/engine/plan"
	"shale/internal/options"
)

// Info describes a loaded model and where it went.
type Info struct {
	ID            string
	Path          string
	Architecture  string
	ContextTokens int
	TrainedTokens int           // the longest context that it was made for; 0 if unknown
	Efforts       []chat.Effort // those that its template tells apart
	KV            options.KV
	Placement     string   // a sentence: where the weights are, and why
	Notes         []string // fallbacks and limits that the user should know of, a sentence each
	Devices       []Device // in the order of their layers; none on the CPU
	TakesPictures bool     // it has a picture encoder
	Parallel      int      // how many requests it answers at once
	HostBytes     int64    // weights in RAM, without a table that stays on disk
	MappedBytes   int64    // the part of those that is pages of the model's file
	PinnedBytes   int64    // the part that is experts pinned for a card
	WorkBytes     int64    // KV and compute buffers in RAM, as planned
	GrowthBytes   int64    // the most RAM that its context may take besides

	// EmbeddingWidth is the size of an embedding model's vectors, and 0 for a chat model. ContextTokens is then its longest text.
	EmbeddingWidth int
}

// Freed returns the machine as it will be once the model is closed.
func (m Info) Freed(pc plan.Machine) plan.Machine {
	allocated := m.HostBytes - m.MappedBytes + m.WorkBytes
	pc.FreeRAMBytes += allocated // Linux counts the pages of a mapped file as free already
	if pc.OS == "windows" {
		pc.FreeRAMBytes += m.MappedBytes
	}
	if pc.TotalRAMBytes > 0 {
		pc.FreeRAMBytes = min(pc.FreeRAMBytes, pc.TotalRAMBytes)
	}
	pc.Commit = pc.Commit.With(allocated)
	pc.PinnedBytes = max(pc.PinnedBytes-m.PinnedBytes, 0)
	pc.Cards = slices.Clone(pc.Cards)
	for _, d := range m.Devices {
		pc.Commit = pc.Commit.With(d.HeldBytes())
		if i := slices.IndexFunc(pc.Cards, func(c plan.Card) bool { return c.Key == d.Key }); i >= 0 {
			c := &pc.Cards[i]
			c.FreeBytes = min(c.FreeBytes+d.HeldBytes(), c.TotalBytes)
			c.Shared = c.Shared.With(m.PinnedBytes)
		}
	}
	return pc
}

// Grown returns the machine as it will be once the model's context has its full size.
func (m Info) Grown(pc plan.Machine) plan.Machine {
	pc.FreeRAMBytes -= m.GrowthBytes
	pc.Cards = slices.Clone(pc.Cards)
	for _, d := range m.Devices {
		if i := slices.IndexFunc(pc.Cards, func(c plan.Card) bool { return c.Key == d.Key }); i >= 0 {
			pc.Cards[i].FreeBytes = max(pc.Cards[i].FreeBytes-d.GrowthBytes, 0)
		}
	}
	return pc
}

// Device is a card that runs the model, with the engine's share of its memory.
type Device struct {
	Key          string // as in plan.Card, and in telemetry
	Name         string // "NVIDIA GeForce RTX 5070"
	Backend      string // "CUDA", "Vulkan"
	FirstLayer   int
	Layers       int
	WeightBytes  int64
	KVBytes      int64 // recurrent state included
	ComputeBytes int64
	CacheBytes   int64 // the expert cache
	GrowthBytes  int64 // the free memory that its context may take besides
}

// HeldBytes is all that the model has of the card's memory.
func (d Device) HeldBytes() int64 { return d.WeightBytes + d.KVBytes + d.ComputeBytes + d.CacheBytes }

// Experts describes the expert tier since the load. Slots is 0 when the model does not use it.
type Experts struct {
	Slots    int
	Filled   int
	Hits     int64 // routes of reply tokens whose expert was on the card
	Copied   int64 // routes that waited for a copy over PCIe
	Computed int64 // routes computed on the CPU
	Layers   int
	PerLayer int // experts in a layer
}

// HitRate is the share of routes that found their expert on the card. It is not known before the first route.
func (x Experts) HitRate() (share float64, known bool) {
	routes := x.Hits + x.Copied + x.Computed
	if routes == 0 {
		return 0, false
	}
	return float64(x.Hits) / float64(routes), true
}

// Heat is how often each expert was routed to and whether it is on the card, indexed by layer*PerLayer + expert.
type Heat struct {
	Layers, PerLayer int
	Routes           []uint32
	Resident         []bool
}
