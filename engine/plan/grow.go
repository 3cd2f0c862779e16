package plan

import (
	"cmp"
	"math"
	"slices"

	"shale/internal/options"
	"shale/internal/units"
)

// KVPlace says where a context keeps its keys and values.
type KVPlace string

// The places of a KV.
const (
	KVOnCard   KVPlace = "card"     // beside its layers' weights
	KVStreamed KVPlace = "streamed" // in RAM, with the cells that attention selects on the card
	KVInRAM    KVPlace = "ram"      // in RAM with the recurrent state, and copied whole for every pass
)

// Step is one size of a context that grows as it fills. Any expert caches have what it leaves.
type Step struct {
	Tokens          int     `json:"tokens"`
	ChunkTokens     int     `json:"chunk_tokens"`
	BaseChunkTokens int     `json:"base_chunk_tokens"`
	KV              KVPlace `json:"kv"`
	HotCells        int     `json:"hot_cells,omitempty"` // of a streamed KV: how many of each layer's are on the card
	PinsKV          bool    `json:"pins_kv,omitempty"`
	PinsAhead       bool    `json:"pins_ahead,omitempty"` // its RAM and the state that moves there may be pinned beside the last step's
	CacheBytes      []int64 `json:"cache_bytes"`          // by part
	CardBytes       []int64 `json:"card_bytes"`           // by part, of KV and compute buffers
	RAMBytes        int64   `json:"ram_bytes"`            // of the same
}

// Cells is how many llama.cpp allocates for the step's tokens.
func (s Step) Cells() int64 { return cells(s.Tokens) }

// Sizes returns the steps of a plan's context. One that does not grow has a single step.
func (p Plan) Sizes() []Step {
	if len(p.Steps) > 0 && (p.Strategy == Tier || p.growsInPlace()) {
		return p.Steps
	}
	step := Step{Tokens: p.ContextTokens, ChunkTokens: p.ChunkTokens, BaseChunkTokens: p.BaseChunk(), KV: KVOnCard}
	inRAM := p.KVInRAM
	switch {
	case len(p.Steps) == 0:
	case p.AskedContext: // only the tier can make room later, so another strategy takes it all at once
		inRAM = p.Steps[len(p.Steps)-1].KV != KVOnCard
	default:
		step.Tokens = p.Steps[0].Tokens
	}
	if inRAM {
		step.KV = KVInRAM
	}
	return []Step{step}
}

// NeedsTier reports whether another strategy would lose much more than speed of decoding: the context that the user asked for
// would starve it, or its KV could not be streamed.
func (p Plan) NeedsTier() bool { return len(p.Steps) > 0 && (p.AskedContext || p.KVInRAM) }

// growing returns a tier's plan whose context begins at the usual size and doubles as it fills, if that serves better than the
// fixed one.
func growing(n Footprint, m Machine, o options.Engine, fixed Plan) (_ Plan, ok bool) {
	if o.CacheBytes > 0 || n.ExpertBytes == 0 || fixed.Strategy == Whole {
		return Plan{}, false
	}
	asked := o.ContextTokens
	o.ContextTokens = 0
	pl := newPlanner(n, m, o)
	pl.grows = true
	t := pl.chooseAll()
	first := pl.place(t)
	if first.Strategy != Tier || first.Verdict == TooLarge {
		return Plan{}, false
	}
	steps, growthBytes := pl.laterSteps(t, first, cmp.Or(asked, n.TrainedTokens), asked > 0)
	if len(steps) == 0 || steps[len(steps)-1].Tokens < asked {
		return Plan{}, false
	}
	t.growthBytes = growthBytes
	p := pl.place(t)
	if p.Strategy != Tier || p.Verdict == TooLarge || len(p.Parts) != len(first.Parts) || p.Experts != fixed.Experts && fixed.Verdict != TooLarge {
		return Plan{}, false
	}
	p.Steps = append([]Step{pl.step(p, p)}, steps...)
	p.ContextTokens = steps[len(steps)-1].Tokens
	p.AskedContext = asked > 0
	pl.describeGrowth(p)
	return pl.finish(p), true
}

// laterSteps doubles the first plan's context up to most tokens, and returns the RAM that this may take. A size that the
// user has not asked for must leave the experts where they are.
func (pl *planner) laterSteps(t trial, first Plan, most int, asked bool) (steps []Step, growthBytes int64) {
	for last := first; last.ContextTokens < most; {
		next, fits := pl.nextSize(first, last, most, asked)
		if !fits {
			break
		}
		// The last step's state waits in RAM while the next context is made.
		moving := pl.kvBytes(&last, pl.n.Span(0, pl.n.Layers))
		more := moving + next.RAM.workBytes() - first.RAM.workBytes()
		if first.Mapped() { // RAM must also take the experts that the caches lose
			more += first.cacheBytes() - next.cacheBytes()
		}
		t.growthBytes = max(growthBytes, more)
		if p := pl.place(t); !asked && !sameExperts(p, first) {
			break
		}
		step := pl.step(next, first)
		step.PinsAhead = last.RAM.KVBytes+more <= pl.pinRoom(first)
		steps = append(steps, step)
		growthBytes = t.growthBytes
		last = next
	}
	return steps, growthBytes
}

// nextSize doubles a context, in two steps where one would take more than a quarter of the first cache.
func (pl *planner) nextSize(first, last Plan, most int, asked bool) (_ Plan, fits bool) {
	doubled := first.ContextTokens
	for doubled <= last.ContextTokens {
		doubled *= 2
	}
	next, fits := pl.resized(first, min(doubled, most), asked)
	between := doubled / 4 * 3
	costly := !next.KVInRAM && last.cacheBytes()-next.cacheBytes() > first.cacheBytes()/4
	if fits && costly && last.ContextTokens < between && between < most {
		return pl.resized(first, between, asked)
	}
	return next, fits
}

func (r RAM) workBytes() int64 { return r.KVBytes + r.ComputeBytes }

func sameExperts(a, b Plan) bool {
	return a.Verdict == b.Verdict && a.Experts == b.Experts && a.Disk == b.Disk && a.ChunkTokens == b.ChunkTokens && a.cacheBytes() == b.cacheBytes()
}

// resized is the first plan with a longer context, and its KV in the fastest place that fits.
//
// Streaming costs each layer that attends a round trip, and a KV on the card costs the cache its size. The second is
// cheaper for as long as the cache keeps a third: see docs/performance.md. Copying a whole KV for every pass is many
// times slower than either, so that serves only a context that the user has asked for.
func (pl *planner) resized(first Plan, tokens int, asked bool) (_ Plan, fits bool) {
	onCard, fitsCard := pl.withContext(first, tokens, false)
	inRAM, fitsRAM := pl.withContext(first, tokens, true)
	fitsCard = fitsCard && !first.KVInRAM
	fitsRAM = fitsRAM && pl.o.KVInRAM != options.Off
	roomy := fitsCard && !pl.starved(onCard)
	streams := fitsRAM && pl.streams(&inRAM) && !pl.starved(inRAM)
	leastCacheBytes := first.cacheBytes() / 3
	if first.Int8KV { // CUDA then scans every cell on the card, but in a hot set only those
		leastCacheBytes = first.cacheBytes() * 3 / 5
	}
	switch {
	case roomy && (!streams || onCard.cacheBytes() >= min(leastCacheBytes, inRAM.cacheBytes())):
		return onCard, true
	case streams:
		return inRAM, true
	case fitsCard && !pl.streams(&inRAM):
		return onCard, asked
	case fitsRAM:
		return inRAM, asked
	}
	return onCard, fitsCard && asked
}

// withContext keeps a tier plan's cards and layers, and gives it another context.
func (pl *planner) withContext(first Plan, tokens int, kvInRAM bool) (p Plan, fits bool) {
	p = first
	p.ContextTokens = tokens
	p.KVInRAM = kvInRAM
	p.ChunkTokens = leastChunk
	p.BaseChunkTokens = leastBaseChunk
	pl.refill(&p)
	p = pl.withCaches(p)
	fits = true
	for _, part := range p.Parts {
		fits = fits && part.CacheBytes >= min(pl.n.LayerExpertBytes, pl.n.Span(part.FirstLayer, part.Layers).ExpertBytes)
	}
	// llama.cpp pins a pass's inputs, and the experts may have left little room for more.
	for p.ChunkTokens > max(leastChunk, p.BaseChunk()) && pl.hostNeeds(&p, 0).ComputeBytes-first.RAM.ComputeBytes > pl.pinRoom(first) {
		p.ChunkTokens -= leastChunk
	}
	p.RAM = pl.hostNeeds(&p, 0)
	return p, fits
}

// pinRoom is how much more than a plan's own memory may be pinned.
func (pl *planner) pinRoom(p Plan) int64 {
	room := int64(math.MaxInt64)
	for _, part := range p.Parts {
		room = min(room, pl.pinLimit(pl.card(part.Card)))
	}
	for _, part := range p.Parts {
		room -= part.PinnedBytes
	}
	if pl.m.PinLess {
		return 0
	}
	return max(room-p.RAM.WeightBytes-p.RAM.ComputeBytes-p.RAM.CardBytes, 0)
}

// step describes the context of p, which is first or was resized from it.
func (pl *planner) step(p, first Plan) Step {
	s := Step{Tokens: p.ContextTokens, ChunkTokens: p.ChunkTokens, BaseChunkTokens: p.BaseChunk(), KV: KVOnCard, RAMBytes: p.RAM.workBytes()}
	for _, part := range p.Parts {
		s.CacheBytes = append(s.CacheBytes, part.CacheBytes)
		s.CardBytes = append(s.CardBytes, part.KVBytes+part.ComputeBytes)
	}
	switch {
	case pl.streams(&p):
		s.KV = KVStreamed
		s.HotCells = int(pl.hotCells(&p))
		s.PinsKV = s.RAMBytes-first.RAM.ComputeBytes <= pl.pinRoom(first)
	case p.KVInRAM:
		s.KV = KVInRAM
	}
	return s
}

// describeGrowth replaces what the planner has said of the first step's context.
func (pl *planner) describeGrowth(p Plan) {
	pl.unexplain("context")
	why := "the most that leaves the experts their memory"
	switch {
	case p.AskedContext:
		why = "as you asked"
		pl.warnPastTraining(p.ContextTokens)
	case p.ContextTokens == pl.n.TrainedTokens:
		why = wholeWindow
	}
	pl.explain("context", "The context is %s tokens, %s. It begins at %s and grows as it fills, so the expert cache has what is not in use.",
		units.Count(p.ContextTokens), why, units.Count(p.Steps[0].Tokens))
	last := p.Steps[len(p.Steps)-1]
	if last.KV == KVOnCard && slices.Min(last.CacheBytes) < 2*pl.n.LayerExpertBytes && p.AskedContext {
		pl.warn("A full context starves the expert cache. A shorter one or int8 KV would be faster then.")
	}
	i := slices.IndexFunc(p.Steps, func(s Step) bool { return s.KV != KVOnCard })
	if i <= 0 {
		return
	}
	past := units.Count(p.Steps[i-1].Tokens)
	if p.Steps[i].KV == KVStreamed {
		pl.explain("kv", "Past %s tokens it moves to RAM, and the card keeps the part that attention selects.", past)
		return
	}
	pl.explain("kv", "Past %s tokens it moves to RAM, because the card has no room for it.", past)
	pl.warn("Past %s tokens the KV is in RAM, which makes such conversations much slower. int8 KV may keep it on the card.", past)
}
