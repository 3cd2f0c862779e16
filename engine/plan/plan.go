// Package plan decides where a model goes, and says why. It is arithmetic on sizes and loads no library.
package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"shale/internal/fault"
	"shale/internal/options"
)

// Strategy is a way of dividing a model between cards and host.
type Strategy int

// The strategies. Choose never returns LlamaCache, which is for a model that the tier cannot run and for comparison.
const (
	OnCPU        Strategy = iota
	Whole                 // everything on the cards
	Tier                  // dense weights on the cards, experts in RAM behind the expert tier
	SomeLayers            // the last layers on the cards, the others on the CPU
	LlamaCache            // like Tier, with llama.cpp's expert cache
	ExpertsOnCPU          // like Tier, with no cache
)

func strategyNames() []string {
	return []string{"cpu", "whole", "tier", "some_layers", "llama_cache", "experts_on_cpu"}
}

// MarshalText writes the strategy's name.
func (s Strategy) MarshalText() ([]byte, error) { return []byte(strategyNames()[s]), nil }

// UnmarshalText reads a strategy's name.
func (s *Strategy) UnmarshalText(name []byte) error {
	i := slices.Index(strategyNames(), string(name))
	if i < 0 {
		return fmt.Errorf("unknown strategy %q", name)
	}
	*s = Strategy(i)
	return nil
}

// Home is where the routed experts live. It is empty for a dense model.
type Home string

// The homes of experts. The engine runs Mapped and OnDisk alike: the OS keeps the pages that are read.
const (
	OnCards Home = "cards"
	InRAM   Home = "ram"    // all of them, pinned as far as the driver allows
	Mapped  Home = "mapped" // in their file, with RAM enough for those that the cards do not hold
	OnDisk  Home = "disk"   // in their file, with less RAM than that
)

// Verdict says whether a model runs on a machine.
type Verdict string

// The verdicts.
const (
	Fits       Verdict = "fits"
	FitsLowRAM Verdict = "low_ram"
	TooLarge   Verdict = "too_large"
)

// Phrase is the verdict as people read it.
func (v Verdict) Phrase() string {
	return map[Verdict]string{Fits: "fits", FitsLowRAM: "fits in low-RAM mode", TooLarge: "too large"}[v]
}

// Plan is a placement.
type Plan struct {
	Verdict Verdict `json:"verdict"`
	Problem string  `json:"problem,omitempty"` // with TooLarge: what does not fit
	Remedy  string  `json:"remedy,omitempty"`  // and what to lower

	Strategy Strategy `json:"strategy"`
	Parts    []Part   `json:"parts"` // in the order of their layers; empty on the CPU
	// CardExpertLayers is for ExpertsOnCPU: this many last layers have their experts on the card.
	CardExpertLayers int     `json:"card_expert_layers,omitempty"`
	Layers           int     `json:"layers"` // of the model
	Experts          Home    `json:"experts,omitempty"`
	Encoder          Encoder `json:"encoder"`
	RAM              RAM     `json:"ram"`
	Disk             Disk    `json:"disk"`

	Embeds bool `json:"embeds,omitempty"` // it is for an embedding model, and ContextTokens is its longest text

	ContextTokens int `json:"context_tokens"` // shared by all parallel requests
	ChunkTokens   int `json:"chunk_tokens"`   // the most tokens of a prompt that one pass reads
	// BaseChunkTokens is the longest pass that the parts' compute buffers are planned for. A longer one borrows from the
	// expert cache. 0 means ChunkTokens.
	BaseChunkTokens int   `json:"base_chunk_tokens,omitempty"`
	Parallel        int   `json:"parallel"`
	Int8KV          bool  `json:"int8_kv"`
	KVInRAM         bool  `json:"kv_in_ram"` // unless it is streamed, recurrent state too
	CacheBytes      int64 `json:"-"`         // The option. With 0, each card's cache takes what is free once all else is loaded
	Drafts          bool  `json:"drafts"`    // keep Snapshots of any recurrent state
	Head            Head  `json:"draft_head,omitzero"`

	// Steps are the sizes of a context that grows, or whose KV is streamed. All the above but ContextTokens is of the first.
	Steps        []Step `json:"steps,omitempty"`
	AskedContext bool   `json:"-"` // the user has set the last one's size

	Reasons []Reason `json:"reasons"`
	Notes   []string `json:"warnings"` // sentences that the user should see without asking
}

// Part is one card's share of a model. The last part also has the output layer and any draft head.
type Part struct {
	Card       string `json:"card"` // its key
	Name       string `json:"name"`
	FirstLayer int    `json:"first_layer"`
	Layers     int    `json:"layers"`

	WeightBytes  int64 `json:"weight_bytes"`
	KVBytes      int64 `json:"kv_bytes"` // recurrent state included
	ComputeBytes int64 `json:"compute_bytes"`
	EncoderBytes int64 `json:"encoder_bytes"`
	CacheBytes   int64 `json:"cache_bytes"`   // an estimate, unless Plan.CacheBytes is set
	ReserveBytes int64 `json:"reserve_bytes"` // left free
	BudgetBytes  int64 `json:"budget_bytes"`  // the most that all of the above may add up to

	// The part's experts in RAM, unless they are mapped. Without UnpinnedBytes, pinning has no limit.
	PinnedBytes   int64 `json:"pinned_bytes"`
	UnpinnedBytes int64 `json:"unpinned_bytes"`

	// DriverBytes is what the driver is expected to take besides: its context, which is outside the budget, and its
	// scratch memory, which comes out of the reserve. A tool such as nvidia-smi shows UsedBytes and this together.
	DriverBytes int64 `json:"driver_bytes"`
}

// UsedBytes is what the part allocates.
func (p Part) UsedBytes() int64 {
	return p.WeightBytes + p.KVBytes + p.ComputeBytes + p.EncoderBytes + p.CacheBytes
}

func (p Part) spareBytes() int64 { return p.BudgetBytes - p.ReserveBytes - p.UsedBytes() }

// Encoder says where the picture encoder runs.
type Encoder struct {
	Place options.Vision `json:"place"`          // options.VisionOff, options.VisionCPU or options.VisionGPU
	Card  string         `json:"card,omitempty"` // for options.VisionGPU: a card's key, which need not be that of a part
	Bytes int64          `json:"bytes"`
}

// RAM is the host's memory by use.
type RAM struct {
	WeightBytes  int64 `json:"weight_bytes"` // lookup tables, and the dense weights of layers on the CPU
	ExpertBytes  int64 `json:"expert_bytes"` // for mapped experts, the pages that the OS is expected to keep
	KVBytes      int64 `json:"kv_bytes"`
	ComputeBytes int64 `json:"compute_bytes"`
	EncoderBytes int64 `json:"encoder_bytes"`
	CardBytes    int64 `json:"card_bytes"`   // what cards with unified memory take of it
	GrowthBytes  int64 `json:"growth_bytes"` // the most that the context takes besides, on its way to its last step
	BudgetBytes  int64 `json:"budget_bytes"` // the free RAM, less a margin for the system

	shortOfCommit bool // RAM would hold the experts, but Windows would not let them be allocated
}

// UsedBytes is the sum of the uses.
func (r RAM) UsedBytes() int64 {
	return r.WeightBytes + r.ExpertBytes + r.KVBytes + r.ComputeBytes + r.EncoderBytes + r.CardBytes + r.GrowthBytes
}

// Disk is what is read from the model's files while it runs.
type Disk struct {
	ExpertBytes int64 `json:"expert_bytes"` // that neither a card nor RAM has room for
	TableBytes  int64 `json:"table_bytes"`  // the n-gram table, of which a token reads a few rows
}

// Reason explains one choice.
type Reason struct {
	About string `json:"about"` // "cards", "placement", "experts", "context", "kv", "reserve", "drafts", "images" or "table"
	Text  string `json:"text"`
}

// Mapped reports whether the experts in RAM must be mapped from their file, neither pinned nor repacked.
func (p Plan) Mapped() bool { return p.Experts == Mapped || p.Experts == OnDisk }

// BaseChunk is the longest pass that borrows nothing.
func (p Plan) BaseChunk() int { return cmp.Or(p.BaseChunkTokens, p.ChunkTokens) }

// Why returns the reasons on one subject, as running text.
func (p Plan) Why(about string) string {
	var texts []string
	for _, r := range p.Reasons {
		if r.About == about {
			texts = append(texts, r.Text)
		}
	}
	return strings.Join(texts, " ")
}

func (p Plan) cacheBytes() (sum int64) {
	for _, part := range p.Parts {
		sum += part.CacheBytes
	}
	return sum
}

func (p Plan) err() error {
	if p.Verdict != TooLarge {
		return nil
	}
	return fault.New(fault.TooLarge, "%s", p.Problem).Fix("%s", p.Remedy)
}
