// Package plan decides where a model goes, and says why. It is arithmetic on sizes and loads no library.
package plan

import (
	"fmt"

	"shale/fault"
	"shale/units"
)

// Strategy is a way of dividing a model between card and host.
type Strategy int

// The strategies. Choose returns the first four; the last two are llama.cpp's own, for a model that the tier cannot
// run and for comparison.
const (
	OnCPU        Strategy = iota
	Whole                 // everything on the card
	Tier                  // dense weights on the card, experts in RAM behind the expert tier
	SomeLayers            // the last GPULayers layers on the card, the others on the CPU
	LlamaCache            // like Tier, with llama.cpp's expert cache
	ExpertsOnCPU          // like Tier, with no cache
)

// ReserveBytes is the VRAM left free for the desktop, and for the scratch memory that drivers take as they go.
const ReserveBytes = 700 * units.MiB

// Machine is what is free now.
type Machine struct {
	GPU          string // its name; empty without one
	Unified      bool   // the GPU's memory is the host's
	FreeGPUBytes int64
	FreeRAMBytes int64
}

// Wishes are the user's choices. The zero value leaves all to the planner.
type Wishes struct {
	ContextTokens int
	Int8KV        bool
	CacheBytes    int64 // use the expert tier with a cache of this size, even if the whole model would fit
	Drafts        bool  // make room for draft tokens, unless that costs more than they gain
}

// Plan is a placement.
type Plan struct {
	Strategy      Strategy
	GPULayers     int
	ContextTokens int
	ChunkTokens   int // the most tokens of a prompt that one pass reads
	Int8KV        bool
	CacheBytes    int64    // 0 takes what is free once everything else is loaded
	Drafts        bool     // keep Snapshots of any recurrent state
	Head          Head     // the draft head to load, if any
	Notes         []string // sentences for the user
}

const (
	leastContext = 4096
	usualContext = 32768
	usualKVBytes = units.GiB + 256*units.MiB
	leastChunk   = 512
	mostChunk    = 4096
)

// Choose places a model. Unless the context is a wish, it is lowered until the model fits.
func Choose(n Needs, m Machine, w Wishes) (Plan, error) {
	p, err := choose(n, m, w)
	if err != nil || !w.Drafts {
		return p, err
	}
	return p.withDrafts(n, m), nil
}

func choose(n Needs, m Machine, w Wishes) (Plan, error) {
	if w.CacheBytes > 0 && (m.GPU == "" || n.ExpertBytes == 0) {
		return Plan{}, fault.New(fault.Invalid, "An expert cache needs a graphics card and a mixture-of-experts model.").
			Fix("Leave out --expert-cache.")
	}
	p := Plan{ContextTokens: w.ContextTokens, Int8KV: w.Int8KV, CacheBytes: w.CacheBytes}
	if w.ContextTokens == 0 {
		p.ContextTokens = n.usualContext(w.Int8KV)
	} else if n.TrainedTokens > 0 && w.ContextTokens > n.TrainedTokens {
		p.Notes = append(p.Notes, fmt.Sprintf("The model was made for %s tokens of context; answers get worse past that.", units.Count(n.TrainedTokens)))
	}
	for {
		p.place(n, m)
		hostBytes := p.hostBytes(n, m)
		tight := hostBytes > m.FreeRAMBytes || p.Strategy == SomeLayers && n.ExpertBytes > 0
		switch {
		case tight && w.ContextTokens == 0 && p.ContextTokens >= 2*leastContext:
			p.ContextTokens /= 2
		case hostBytes > m.FreeRAMBytes:
			return Plan{}, tooLarge(hostBytes, n.stateFor(p.ContextTokens, p.Int8KV), m)
		default:
			return p, nil
		}
	}
}

func tooLarge(hostBytes, stateBytes int64, m Machine) error {
	e := fault.New(fault.TooLarge, "The model needs %s of RAM, but %s is free.", units.Bytes(hostBytes), units.Bytes(m.FreeRAMBytes))
	if hostBytes-stateBytes < m.FreeRAMBytes {
		return e.Fix("Lower the context with --context, close other programs or choose a smaller model.")
	}
	return e.Fix("Close other programs or choose a smaller model.")
}

func (n Needs) usualContext(int8KV bool) int {
	tokens := usualContext
	for tokens > leastContext && n.stateFor(tokens, int8KV) > usualKVBytes {
		tokens /= 2
	}
	if n.TrainedTokens > 0 {
		tokens = min(tokens, n.TrainedTokens)
	}
	return tokens
}

func (p *Plan) place(n Needs, m Machine) {
	p.Strategy, p.GPULayers, p.ChunkTokens = OnCPU, 0, leastChunk
	if m.GPU == "" {
		return
	}
	state := n.stateFor(p.ContextTokens, p.Int8KV)
	left := p.leftBytes(n, m)
	room := left + n.DenseBytes + state
	switch {
	case p.CacheBytes == 0 && left >= n.ExpertBytes:
		p.Strategy = Whole
	case p.CacheBytes > 0 || n.ExpertBytes > 0 && left >= 0 && !m.Unified:
		p.Strategy = Tier
		// Every chunk of a prompt pulls most experts over the link, so longer ones are worth a fifth of the cache.
		for p.ChunkTokens < min(mostChunk, p.ContextTokens) && n.workFor(2*p.ChunkTokens, p.ContextTokens) < (left-n.LayerExpertBytes)/5 {
			p.ChunkTokens *= 2
		}
	case room > 0:
		// llama.cpp counts the output layer as one, and it can be as large as several.
		perLayer := (n.DenseBytes + n.ExpertBytes + state) / int64(max(n.Layers, 1))
		if p.GPULayers = int((room - n.InputBytes) / max(perLayer, 1)); p.GPULayers > 0 {
			p.Strategy = SomeLayers
		}
	}
}

// leftBytes is the VRAM that remains for experts.
func (p *Plan) leftBytes(n Needs, m Machine) int64 {
	return m.FreeGPUBytes - ReserveBytes - n.workFor(leastChunk, p.ContextTokens) - n.DenseBytes - n.stateFor(p.ContextTokens, p.Int8KV)
}

// hostBytes is the RAM that the plan takes.
func (p *Plan) hostBytes(n Needs, m Machine) int64 {
	all := n.DenseBytes + n.ExpertBytes + n.stateFor(p.ContextTokens, p.Int8KV)
	switch {
	case p.Strategy == OnCPU || m.Unified:
		return n.InputBytes + all
	case p.Strategy == Whole:
		return n.InputBytes
	case p.Strategy == SomeLayers:
		return n.InputBytes + all/int64(max(n.Layers, 1))*int64(max(n.Layers-p.GPULayers+1, 0))
	}
	return n.InputBytes + n.ExpertBytes
}
