package plan

import (
	"fmt"
	"slices"

	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/units"
)

// Snapshots is how many earlier copies of its recurrent state a model keeps for drafts, and so how many drafts a pass
// can check. Each is as large as the state: 113 MiB in the flagship.
const Snapshots = 3

const (
	leastContext = 4096
	usualContext = 32768
	usualKVBytes = units.GiB + 256*units.MiB
	leastChunk   = 512
	headChunk    = 128 // of a draft head's context
)

const wholeWindow = "all that the model was made for"

// planner holds what the steps of one choice share.
type planner struct {
	n Footprint
	m Machine
	o options.Engine

	cards      []Card // those that may get layers, in order
	namedCards bool   // the user named them, so all get layers
	split      []int  // the user's; nil has the planner balance them
	grows      bool   // the context will grow, at the expense of an expert cache

	reasons []Reason
	notes   []string
}

// Choose places a model. If it is too large, the error says what to lower, and the plan shows what was tried.
func Choose(n Footprint, m Machine, o options.Engine) (Plan, error) {
	m.Cards = apart(m.Cards)
	if n.Embeds {
		o = forEmbedding(o)
	}
	if n.Layers == 0 {
		return Plan{}, fault.New(fault.Unsupported, "The model's header names no layers.").Fix("Choose the file of a language model.")
	}
	if o.CacheBytes > 0 && (len(m.Cards) == 0 || o.CPUOnly || n.ExpertBytes == 0) {
		return Plan{}, fault.New(fault.Invalid, "An expert cache needs a graphics card and a mixture-of-experts model.").
			Change("engine.expert_cache", "Leave out %s.")
	}
	p := decide(n, m, o)
	if p.Verdict == TooLarge {
		p.Remedy = remedy(n, m, o)
	}
	return p, p.err()
}

func decide(n Footprint, m Machine, o options.Engine) Plan {
	pl := newPlanner(n, m, o)
	fixed := pl.place(pl.chooseAll())
	if p, ok := growing(n, m, o, fixed); ok {
		return p
	}
	if pl.streams(&fixed) {
		fixed.Steps = []Step{pl.step(fixed, fixed)}
	}
	return pl.finish(pl.growingInPlace(fixed))
}

func newPlanner(n Footprint, m Machine, o options.Engine) *planner {
	pl := &planner{n: n, m: m, o: o, notes: []string{}}
	pl.pickCards()
	return pl
}

// chooseAll makes the choices in the order of their worth: what comes later gets only memory that can be spared.
func (pl *planner) chooseAll() trial {
	t := trial{kvInRAM: pl.o.KVInRAM == options.On, encoder: pl.firstEncoder()}
	t = pl.chooseContext(t)
	t = pl.chooseKV(t)
	t = pl.chooseDrafts(t)
	return pl.chooseEncoder(t)
}

// finish gives a plan its reasons.
func (pl *planner) finish(p Plan) Plan {
	pl.describe(p)
	p.Reasons = pl.reasons
	p.Notes = pl.notes
	return p
}

func (pl *planner) explain(about, format string, args ...any) {
	pl.reasons = append(pl.reasons, Reason{about, fmt.Sprintf(format, args...)})
}

// unexplain takes back the reasons on one subject.
func (pl *planner) unexplain(about string) {
	pl.reasons = slices.DeleteFunc(pl.reasons, func(r Reason) bool { return r.About == about })
}

func (pl *planner) warn(format string, args ...any) {
	pl.notes = append(pl.notes, fmt.Sprintf(format, args...))
}

// starved reports whether the cards have too little room left for a mixture-of-experts model to run well.
func (pl *planner) starved(p Plan) bool {
	if len(pl.cards) == 0 || pl.n.ExpertBytes == 0 || p.Strategy == Whole || pl.o.CacheBytes > 0 {
		return false
	}
	if pl.unified() {
		return p.Strategy != ExpertsOnCPU
	}
	// With less than two layers' worth, a prompt's experts cannot be copied ahead.
	return p.Strategy != Tier || slices.ContainsFunc(p.Parts, func(part Part) bool {
		return part.CacheBytes < min(2*pl.n.LayerExpertBytes, pl.n.Span(part.FirstLayer, part.Layers).ExpertBytes)
	})
}

func (pl *planner) chooseContext(t trial) trial {
	n := pl.n
	if n.Embeds {
		return pl.chooseTextLimit(t)
	}
	if t.tokens = pl.o.ContextTokens; t.tokens > 0 {
		pl.explain("context", "The context is %s tokens, as you asked.", units.Count(t.tokens))
		pl.warnPastTraining(t.tokens)
		return t
	}
	why := "which is usual"
	for t.tokens = usualContext; t.tokens > leastContext && pl.growingKVBytes(t.tokens) > usualKVBytes; t.tokens /= 2 {
		why = "since this model's KV is large"
	}
	if n.TrainedTokens > 0 && n.TrainedTokens <= t.tokens {
		t.tokens, why = n.TrainedTokens, wholeWindow
	}
	shortest := t
	for shortest.tokens >= 2*leastContext {
		shortest.tokens /= 2
	}
	for best := pl.place(shortest); t.tokens > shortest.tokens; {
		if p := pl.place(t); p.Verdict != TooLarge && (!pl.starved(p) || withoutCache(p, best)) {
			break
		}
		t.tokens, why = t.tokens/2, "since memory is tight"
	}
	pl.explain("context", "The context is %s tokens, %s.", units.Count(t.tokens), why)
	return t
}

func (pl *planner) warnPastTraining(tokens int) {
	if trained := pl.n.TrainedTokens; trained > 0 && tokens > trained {
		pl.warn("The model was made for %s tokens of context; answers get worse past that.", units.Count(trained))
	}
}

// growingKVBytes is the part of one request's KV that a shorter context would save on.
func (pl *planner) growingKVBytes(tokens int) int64 {
	p := Plan{ContextTokens: tokens, Parallel: 1, Int8KV: pl.o.KV == options.KVInt8}
	return pl.n.shape.kvBytes(&p, pl.n.Span(0, pl.n.Layers).kv.growing())
}

// withoutCache reports whether both plans leave all experts to the CPU in the same way, so that a shorter context gains nothing.
func withoutCache(a, b Plan) bool {
	return a.Strategy == ExpertsOnCPU && b.Strategy == ExpertsOnCPU && a.Experts == b.Experts
}

// chooseKV moves the KV to RAM only if that saves the cache, because attention is then slow.
func (pl *planner) chooseKV(t trial) trial {
	here := pl.place(t)
	if here.Strategy == OnCPU && len(pl.cards) == 0 {
		return t
	}
	moved := t
	moved.kvInRAM = true
	size, there := units.Bytes(pl.kvBytes(&here, pl.n.Span(0, pl.n.Layers))), pl.place(moved)
	helps := pl.starved(here) && !pl.unified() && there.Verdict != TooLarge && there.Strategy == Tier && there.cacheBytes() >= 2*here.cacheBytes()
	switch {
	case pl.streams(&here):
		pl.explain("kv", "The KV is in RAM, as you asked, and the card keeps the part that attention selects.")
	case here.KVInRAM:
		pl.explain("kv", "The KV is in RAM, as you asked.")
		pl.warn("With the KV in RAM, long conversations are much slower.")
	case helps && pl.o.KVInRAM == options.Off:
		pl.explain("kv", "The KV stays on the card, as you asked.")
		pl.warn("The KV takes %s of the card and starves the expert cache. A shorter context or int8 KV would be faster.", size)
	case helps && pl.streams(&there):
		pl.explain("kv", "The KV is in RAM, because its %s would starve the expert cache. The card keeps the part that attention selects.", size)
		return moved
	case helps:
		pl.explain("kv", "The KV is in RAM, because its %s would starve the expert cache.", size)
		pl.warn("The KV of %s tokens is in RAM, which makes long conversations much slower. A shorter context or int8 KV may keep it on the card.", units.Count(t.tokens))
		return moved
	case here.Strategy != OnCPU:
		pl.explain("kv", "Each layer's KV is beside its weights, where attention is fastest.")
	}
	return t
}

// affords reports whether a larger trial keeps the strategy, the cards and the experts' home, and most of the cache.
func (pl *planner) affords(base Plan, larger trial) bool {
	p := pl.place(larger)
	switch {
	case p.Verdict == TooLarge || p.Strategy != base.Strategy || p.Experts != base.Experts || len(p.Parts) < len(base.Parts):
		return false
	case p.Strategy != Tier || pl.o.CacheBytes > 0 || p.cacheBytes() >= base.cacheBytes():
		return true
	}
	return !pl.starved(p) && p.cacheBytes() >= base.cacheBytes()*3/5
}

func (pl *planner) chooseDrafts(t trial) trial {
	base := pl.place(t)
	if pl.o.Drafts == options.DraftsOff || base.Verdict == TooLarge {
		return t
	}
	drafting := t
	if drafting.drafts = true; !pl.affords(base, drafting) {
		pl.warn("Memory is too tight for drafts, so the model runs without them.")
		return t
	}
	if !pl.n.Head.Exists() {
		pl.explain("drafts", "Drafts come from earlier text, since there is no draft head.")
		return drafting
	}
	// The head works on every token, so it is of use only beside all the dense weights.
	headed, size := drafting, units.Bytes(pl.n.Head.cardBytes(base.Strategy))
	if headed.head = true; base.Strategy == SomeLayers || !pl.affords(base, headed) {
		pl.warn("There is no room for the draft head's %s, so drafts come from earlier text only.", size)
		return drafting
	}
	pl.explain("drafts", "The draft head's %s can be spared, so it is loaded.", size)
	return headed
}

// firstEncoder is the encoder's place while the other choices are made: the user's, or else the CPU.
func (pl *planner) firstEncoder() Encoder {
	o := pl.o
	if pl.n.EncoderBytes == 0 || o.Vision == options.VisionOff {
		return Encoder{Place: options.VisionOff}
	}
	if o.Vision == options.VisionGPU || o.Vision == "" && o.VisionCard != "" {
		c, ok := pl.m.find(o.VisionCard, nil)
		if !ok && len(pl.cards) > 0 {
			if c, ok = pl.cards[0], true; o.VisionCard != "" {
				pl.warn("The card %s, which was chosen for pictures, is not there now or not usable.", o.VisionCard)
			}
		}
		if ok {
			return Encoder{options.VisionGPU, c.Key, pl.n.EncoderBytes}
		}
		pl.warn("No graphics card is in use, so the CPU reads pictures.")
	}
	return Encoder{Place: options.VisionCPU, Bytes: pl.n.EncoderBytes}
}

func (pl *planner) chooseEncoder(t trial) trial {
	size, base := units.Bytes(t.encoder.Bytes), pl.place(t)
	switch {
	case t.encoder.Place == options.VisionOff:
		return t
	case t.encoder.Place == options.VisionGPU:
		c := pl.card(t.encoder.Card)
		pl.explain("images", "The picture encoder (%s) runs on %s, as you asked.", size, c.Name)
		return t
	case pl.o.Vision == options.VisionCPU:
		pl.explain("images", "The picture encoder (%s) runs on the CPU, as you asked.", size)
		return t
	case len(base.Parts) == 0:
		pl.explain("images", "The picture encoder (%s) runs on the CPU, like the model.", size)
		return t
	}
	onCard, first := t, base.Parts[0]
	onCard.encoder.Place, onCard.encoder.Card = options.VisionGPU, first.Card
	if base.Strategy == SomeLayers || !pl.affords(base, onCard) {
		pl.explain("images", "The picture encoder (%s) runs on the CPU, since the model needs the card's memory more.", size)
		return t
	}
	pl.explain("images", "The picture encoder (%s) runs on %s, which has the memory to spare.", size, first.Name)
	return onCard
}
