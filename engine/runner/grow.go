package runner

import (
	"errors"
	"math"
	"slices"

	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/tier"
)

// ErrCannotGrow is in the error of a pass that needed a larger context, for which there was no memory. Unlike any other
// error of a pass, it leaves the sequences as they were.
var ErrCannotGrow = errors.New("this conversation needs a larger context")

// A context grows before a reply rather than during it if less than one part in so many of it is left. The tier waits
// longer, since its cache pays for the room.
const replyShare, tierReplyShare = 8, 64

// Extent is the present size of a context that grows.
type Extent struct {
	Tokens         int
	KV             plan.KVPlace
	FullCacheBytes []int64 // by card: what the cache has beside this context, unless other programs need the memory
	GrownRAMBytes  int64   // what it has of RAM beyond the first step's
	GrowthBytes    []int64 // by card: the free memory that its later steps would take
}

// Extent is safe for concurrent use. It returns another pointer whenever the context has been made anew.
func (r *Runner) Extent() *Extent { return r.extent.Load() }

// Size is the most tokens that the context can grow to.
func (r *Runner) Size() int {
	if len(r.steps) == 1 {
		return r.Extent().Tokens
	}
	return r.steps[len(r.steps)-1].Tokens
}

// Room is how many more tokens the sequences can take together, if the context grows.
func (r *Runner) Room() int { return r.Size() - r.held() }

func (r *Runner) held() int { return r.Context.Size() - r.Context.Room() }

// stepFor returns the first step that holds that many tokens, or else the last.
func (r *Runner) stepFor(tokens int) int {
	if i := slices.IndexFunc(r.steps, func(s plan.Step) bool { return s.Tokens >= tokens }); i >= 0 {
		return i
	}
	return len(r.steps) - 1
}

// fit grows the context, if need be, for that many more tokens.
func (r *Runner) fit(tokens int) error {
	if tokens <= r.Context.Room() || tokens > r.Room() {
		return nil
	}
	return r.moveTo(r.stepFor(r.held() + tokens))
}

// ReplyRoom is the least room that a prompt leaves its reply, unless the context cannot grow.
func (r *Runner) ReplyRoom() int {
	if r.Tier != nil {
		return r.Context.Size() / tierReplyShare
	}
	return r.Context.Size() / replyShare
}

// fitReply is fit for the end of a prompt.
func (r *Runner) fitReply(tokens int) error {
	err := r.fit(min(tokens+r.ReplyRoom(), r.Room()))
	if errors.Is(err, ErrCannotGrow) && tokens <= r.Context.Room() {
		return nil
	}
	return err
}

// Oversized reports whether a smaller step would hold that many tokens, with room to spare.
func (r *Runner) Oversized(tokens int) bool { return r.stepFor(tokens+tokens/4) < r.step }

// Shrink moves to that step. After an error the context is empty.
func (r *Runner) Shrink(tokens int) error {
	tokens = max(tokens, r.held())
	if !r.Oversized(tokens) {
		return nil
	}
	if err := r.moveTo(r.stepFor(tokens + tokens/4)); !errors.Is(err, ErrCannotGrow) {
		return r.explain(err)
	}
	return nil
}

func (r *Runner) noteExtent() {
	now, last := r.steps[r.step], r.steps[len(r.steps)-1]
	extent := &Extent{Tokens: r.Context.Size(), KV: now.KV, GrownRAMBytes: now.RAMBytes - r.steps[0].RAMBytes}
	extent.GrowthBytes = make([]int64, len(r.weights.Cards))
	if r.Tier == nil { // a tier's come out of its caches
		for i, bytes := range last.CardBytes {
			extent.GrowthBytes[i] = bytes - now.CardBytes[i]
		}
	}
	for i, t := range r.Tier {
		memory := r.Memory(i)
		extent.FullCacheBytes = append(extent.FullCacheBytes, t.SizeFor(r.budgetBytes[i]-memory.Total()+memory.CacheBytes))
	}
	r.extent.Store(extent)
}

// contextOptions are those of a step.
func (r *Runner) contextOptions(step plan.Step) llama.ContextOptions {
	o := r.options
	o.Tokens = step.Tokens
	o.ChunkTokens = step.ChunkTokens
	o.KVInRAM = step.KV == plan.KVInRAM
	o.StreamedKV = step.KV == plan.KVStreamed
	if r.Strategy != plan.Tier || !r.weights.lib.Reserves() {
		o.ChunkTokens = step.BaseChunkTokens
	}
	return o
}

// openTiered has open make a step's context with a tier behind each card.
func (r *Runner) openTiered(step plan.Step, open func(llama.ContextOptions) error) error {
	options := r.contextOptions(step)
	r.grown = options.ChunkTokens > step.BaseChunkTokens
	for i, t := range r.Tier {
		kv := tier.StreamedKV{HotCells: step.HotCells, PassTokens: options.ChunkTokens}
		if step.PinsKV && !r.weights.Cards[i].CannotPin {
			kv.PinLimitBytes = math.MaxInt64
		}
		t.Attach(kv)
		if r.grown {
			r.weights.proxies[i].BeginStandIn()
		}
		r.weights.proxies[i].Rough(options.States) // see blankPass
	}
	err := open(options)
	for _, proxy := range r.weights.proxies {
		proxy.Rough(false)
	}
	if err != nil {
		return err
	}
	return r.measureCompute(step)
}
