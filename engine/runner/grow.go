package runner

import (
	"errors"
	"log/slog"
	"math"
	"runtime/debug"
	"slices"
	"time"

	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/tier"
	"shale/internal/fault"
	"shale/internal/units"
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

// fitReply is fit for the end of a prompt.
func (r *Runner) fitReply(tokens int) error {
	share := replyShare
	if r.Tier != nil {
		share = tierReplyShare
	}
	err := r.fit(min(tokens+r.Context.Size()/share, r.Room()))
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

// savedSequence is a sequence on its way to another context.
type savedSequence struct{ state, head []byte }

// moveTo puts the sequences into a new context of another step's size, and gives any caches what that leaves.
// llama.cpp cannot resize a context, and a card has no room for two, so they go by way of RAM.
func (r *Runner) moveTo(step int) error {
	r.Wait()
	began := time.Now()
	givenUp := make([]int64, len(r.Tier))
	for i, full := range r.Extent().FullCacheBytes {
		givenUp[i] = max(full-r.cacheBytes[i], 0)
	}
	if err := r.checkRoom(step, givenUp); err != nil {
		return cannotGrow(err)
	}
	saved, err := r.saveAll()
	if err != nil {
		return cannotGrow(err)
	}
	saving := time.Since(began)
	from := r.step
	if err = r.remake(step, saved); err != nil {
		err = cannotGrow(err)
		if lost := r.remake(from, saved); lost != nil {
			err = lost
		}
	}
	remaking := time.Since(began) - saving
	resized := r.refitCaches(givenUp)
	go debug.FreeOSMemory() // the saved states may be gigabytes, and a reply is waiting
	slog.Info("the context was made anew", "tokens", r.Extent().Tokens, "kv", r.Extent().KV, "held", r.held(),
		"took", time.Since(began), "saving", saving, "remaking", remaking)
	if r.Moved != nil {
		r.Moved()
	}
	if resized != nil {
		return resized
	}
	return err
}

func cannotGrow(why error) error {
	cause, _ := fault.Explain(why)
	return fault.New(fault.Unavailable, "There is no memory for this request now: %w. %s", ErrCannotGrow, cause).
		Fix("Close other programs and send it again, or shorten the conversation.")
}

// checkRoom refuses a step whose memory other programs have taken since the load. givenUp is what each cache has lost to them.
func (r *Runner) checkRoom(step int, givenUp []int64) error {
	to := r.steps[step]
	for i, t := range r.Tier {
		if step > r.step && givenUp[i] > 0 && to.CacheBytes[i]-givenUp[i] < t.SmallestBytes() {
			return fault.New(fault.TooLarge, "Other programs have taken %s of %s.", units.Bytes(givenUp[i]), r.weights.Cards[i].Name)
		}
	}
	if err := r.checkFreeVRAM(to); err != nil {
		return err
	}
	needed := max(to.RAMBytes-r.steps[r.step].RAMBytes, 0)
	for _, s := range r.Sequences {
		if s.Len() > 0 {
			needed += s.SavedBytes()
		}
	}
	if r.freeRAM == nil {
		return nil
	}
	if free, err := r.freeRAM(); err == nil && free < needed {
		return fault.New(fault.TooLarge, "That takes %s of RAM, but %s is free.", units.Bytes(needed), units.Bytes(free))
	}
	return nil
}

// checkFreeVRAM is for a context that has no cache to take its memory from. Many drivers would grant too much, and then
// move the model or a game to RAM.
func (r *Runner) checkFreeVRAM(to plan.Step) error {
	if r.Tier != nil {
		return nil
	}
	for i, bytes := range to.CardBytes {
		needed := bytes - r.steps[r.step].CardBytes[i]
		spare := max(r.freeVRAM(i)-leastFreeBytes(r.parts[i].ReserveBytes), 0)
		if needed > spare {
			return fault.New(fault.TooLarge, "That takes %s of %s, but other programs have left %s.",
				units.Bytes(needed), r.weights.Cards[i].Name, units.Bytes(spare))
		}
	}
	return nil
}

func (r *Runner) saveAll() ([]savedSequence, error) {
	saved := make([]savedSequence, len(r.Sequences))
	for i, s := range r.Sequences {
		if s.Len() == 0 {
			continue
		}
		if saved[i].state, saved[i].head = r.Slot(i).Save(); saved[i].state == nil {
			return nil, fault.New(fault.Runtime, "llama.cpp did not hand over the context's state.")
		}
	}
	return saved, nil
}

// remake replaces the model's context and the head's. After an error they hold nothing, and the next pass tries again.
func (r *Runner) remake(step int, saved []savedSequence) (err error) {
	defer func() {
		if err != nil {
			r.Release()
		}
	}()
	r.step = step
	if err := r.remakeContext(r.steps[step]); err != nil {
		return err
	}
	if r.head != nil {
		if err := r.head.remake(r.contextOptions(r.steps[step])); err != nil {
			return err
		}
	}
	for i, s := range saved {
		if s.state == nil {
			continue
		}
		if err := r.Sequences[i].Restore(s.state); err != nil {
			return err
		}
		if s.head != nil {
			r.head.Restore(r.Sequences[i], s.head)
		}
	}
	return nil
}

func (r *Runner) remakeContext(step plan.Step) error {
	if r.Tier == nil {
		return r.Remake(r.contextOptions(step))
	}
	for _, t := range r.Tier {
		t.Suspend()
	}
	if err := r.openTiered(step, r.Remake); err != nil {
		return err
	}
	for _, t := range r.Tier {
		if err := t.Resume(); err != nil {
			return err
		}
	}
	return nil
}

// refitCaches gives each cache what the context leaves of its card's budget, less what other programs have taken.
func (r *Runner) refitCaches(givenUp []int64) (err error) {
	r.noteExtent()
	if r.Tier == nil {
		return nil
	}
	for i, t := range r.Tier {
		err = errors.Join(err, t.Resize(r.Extent().FullCacheBytes[i]-givenUp[i]))
	}
	r.noteCaches()
	return err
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
	attempt := func() error {
		kv := tier.StreamedKV{HotCells: step.HotCells, PassTokens: options.ChunkTokens}
		for i, t := range r.Tier {
			kv.PinLimitBytes = 0
			if step.PinsKV && !r.weights.Cards[i].CannotPin {
				kv.PinLimitBytes = math.MaxInt64
			}
			t.Attach(kv)
		}
		return open(options)
	}
	err := attempt()
	if errors.Is(err, fault.TooLarge) && options.ChunkTokens > step.BaseChunkTokens { // the plan had only an estimate
		options.ChunkTokens = step.BaseChunkTokens
		err = attempt()
	}
	if err != nil {
		return err
	}
	return r.measureCompute(step.BaseChunkTokens)
}
