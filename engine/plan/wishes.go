package plan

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
}

// Machine is what is free now.
type Machine struct {
	OS            string `json:"os"`    // as runtime.GOOS
	Cards         []Card `json:"cards"` // each card once
	FreeRAMBytes  int64  `json:"free_ram_bytes"`
	TotalRAMBytes int64  `json:"total_ram_bytes"`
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
