package runner

import (
	"errors"
	"log/slog"
	"runtime/debug"
	"time"

	"shale/engine/llama"
	"shale/engine/plan"
	"shale/internal/fault"
	"shale/internal/units"
)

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
	r.beginMove(step)
	defer r.endMove()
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
	resized := r.refitCaches(givenUp, r.step > from)
	if !r.carries() {
		go debug.FreeOSMemory() // the saved states may be gigabytes, and a reply is waiting
	}
	slog.Info("the context was made anew", "tokens", r.Extent().Tokens, "kv", r.Extent().KV, "held", r.held(),
		"took", time.Since(began), "saving", saving, "remaking", remaking, "prepared", r.carries())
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
	return r.checkFreeRAM(step)
}

func (r *Runner) checkFreeRAM(step int) error {
	needed := max(r.steps[step].RAMBytes-r.steps[r.step].RAMBytes, 0) + r.savedBytes()
	if r.stock != nil && r.stock.step == step {
		needed -= r.stock.Bytes()
	}
	if r.freeRAM == nil {
		return nil
	}
	if free, err := r.freeRAM(); err == nil && free < needed {
		return fault.New(fault.TooLarge, "That takes %s of RAM, but %s is free.", units.Bytes(needed), units.Bytes(free))
	}
	return nil
}

func (r *Runner) savedBytes() (bytes int64) {
	for _, s := range r.Sequences {
		if s.Len() > 0 {
			bytes += s.SavedBytes()
		}
	}
	return bytes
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

// saveAll returns each sequence's state, or nil for an empty one.
func (r *Runner) saveAll() ([][]byte, error) {
	saved := make([][]byte, len(r.Sequences))
	for i, s := range r.Sequences {
		if s.Len() == 0 {
			continue
		}
		if saved[i] = r.save(s); saved[i] == nil {
			return nil, fault.New(fault.Runtime, "llama.cpp did not hand over the context's state.")
		}
	}
	return saved, nil
}

func (r *Runner) save(s *llama.Sequence) []byte {
	if !r.carries() {
		return s.Save()
	}
	end := r.carry()
	defer end()
	return s.SaveIn(r.stock.Room)
}

// remake replaces the model's context. After an error it holds nothing, and the next pass tries again.
func (r *Runner) remake(step int, saved [][]byte) (err error) {
	defer func() {
		if err != nil {
			r.Release()
		}
	}()
	r.step = step
	if err := r.remakeContext(r.steps[step]); err != nil {
		return err
	}
	if !r.carries() {
		return r.restoreAll(saved)
	}
	end := r.carry()
	defer end()
	return r.stock.Unload(func() error { return r.restoreAll(saved) })
}

func (r *Runner) restoreAll(saved [][]byte) error {
	for i, state := range saved {
		if state == nil {
			continue
		}
		if err := r.Sequences[i].Restore(state); err != nil {
			return err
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
func (r *Runner) refitCaches(givenUp []int64, grown bool) (err error) {
	r.noteExtent()
	if r.Tier == nil {
		return nil
	}
	for i, t := range r.Tier {
		resize := t.Resize
		if grown { // a prefill would take the cache again, and a reply fills it without a pause
			resize = t.ResizeEmpty
		}
		err = errors.Join(err, resize(r.Extent().FullCacheBytes[i]-givenUp[i]))
	}
	r.noteCaches()
	return err
}
