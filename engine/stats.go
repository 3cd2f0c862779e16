package engine

import "time"

// State is what the engine is doing.
type State string

// The engine's states.
const (
	Unloaded State = "unloaded"
	Loading  State = "loading"
	Ready    State = "ready"
	Working  State = "working"
	Failed   State = "fault" // the last load failed and left no model; Stats.Err says why
)

// Progress is how far a long step of a load has come.
type Progress struct {
	Step       string // such as "Downloading model.safetensors"
	DoneBytes  int64
	TotalBytes int64 // 0 when the step's size is unknown
}

// Stats is a snapshot of the engine. The caller owns it.
type Stats struct {
	State    State
	Err      error    // why the last load failed; the model before it, if it was still loaded, goes on
	Progress Progress // set when State is Loading
	Model    Model    // only ID is set until the load has ended; empty when Unloaded
	Queued   int      // requests that wait behind the running one
	Active   Usage    // the running request, when State is Working
	Experts  Experts
	Totals   Totals
	History  []Record // the latest requests, newest first
}

// Model describes the loaded model and where it went.
type Model struct {
	ID            string
	Path          string
	Architecture  string
	ContextTokens int
	KV            string   // "f16" or "int8"
	Placement     string   // a sentence: where the weights are, and why
	Notes         []string // fallbacks and limits that the user should know of, a sentence each
	Device        Device   // zero when the model runs on the CPU
	HostBytes     int64    // weights held in RAM
}

// Device is the card that runs the model, with the engine's share of its memory.
type Device struct {
	Name         string // "NVIDIA GeForce RTX 5070"
	Backend      string // "CUDA", "Vulkan"
	PCI          string // "0000:01:00.0", or empty if the driver does not say
	WeightBytes  int64
	KVBytes      int64 // recurrent state included
	ComputeBytes int64
	CacheBytes   int64 // the expert cache
}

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

// Totals count all requests since the engine started.
type Totals struct {
	Requests     int64
	Failures     int64
	PromptTokens int64
	CachedTokens int64
	ReplyTokens  int64
	ReadTime     time.Duration
	ReplyTime    time.Duration
}

// Record is a finished request, without its text.
type Record struct {
	Began     time.Time
	Client    string
	Finish    Finish
	QueueTime time.Duration
	Usage
}
