package tier

import (
	"time"

	"shale/engine/ggml"
	"shale/engine/tier/cache"
)

// ahead copies experts on a second lane while the card computes a layer's dense part and the link would idle.
// The next layer starts only after those copies, so a slot is never used early, and no slot needs a lock or a flag.
type ahead struct {
	side         lane
	sent, scored ggml.Event // after a cut's ids and input; after its guess
	copying      bool       // since the last join
	used         bool       // since the last recycle

	wishes   []wish // experts that the CPU computed, oldest first
	launched time.Time
	busy     time.Duration // how long the card takes from one cut to the next, on average
	credit   int64         // bytes that may still be copied
	best     []int32       // each token's best guesses
}

type wish struct {
	layer  *layer
	expert int32
}

// mostWishes bounds the backlog on a slow link, where the newest wishes are the likeliest to be needed again.
const mostWishes = 256

func (a *ahead) open(device ggml.Device) (err error) {
	if a.sent, err = newEvent(device); err == nil {
		a.scored, err = newEvent(device)
	}
	return err
}

// useLane replaces the lane with that many writers, or if 0, with a stream.
func (t *Tier) useLane(writers int) (err error) {
	if t.ahead.side != nil {
		t.ahead.side.close()
	}
	if writers > 0 {
		t.ahead.side = newWriterLane(t.lib.Library, writers)
		return nil
	}
	t.ahead.side, err = newStreamLane(t)
	return err
}

func (a *ahead) close() {
	if a.side != nil {
		a.side.close()
	}
	a.sent.Close()
	a.scored.Close()
}

func (a *ahead) wish(l *layer, expert int32) {
	if len(a.wishes) == mostWishes {
		a.wishes = append(a.wishes[:0], a.wishes[mostWishes/4:]...)
	}
	a.wishes = append(a.wishes, wish{l, expert})
}

// measure notes that the card has reached the next cut.
func (a *ahead) measure() {
	if !a.launched.IsZero() {
		// The bound keeps one pause, such as compiling a kernel, from flooding the link afterwards.
		a.busy += (min(time.Since(a.launched), 2*a.busy+time.Millisecond) - a.busy) / 16
	}
}

// copyAhead spends the time until the next cut: first on the next layer's likely misses, then on the wishes.
func (t *Tier) copyAhead(c *cut, v *views) error {
	a := &t.ahead
	a.launched = time.Now()
	budget := t.tuning.linkBytes(a.busy)
	a.credit = min(a.credit+budget, budget+c.layer.expertBytes)
	if c.own.guessing {
		t.await(v.hostScores, a.scored.Synchronize)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.own.guessing {
		t.guess(t.after(c.layer), ggml.View[float32](v.hostScores), c.tokens)
	}
	granted := 0
	for ; granted < len(a.wishes) && a.credit >= a.wishes[granted].layer.expertBytes; granted++ {
		t.fetch(a.wishes[granted].layer, a.wishes[granted].expert, false)
	}
	a.wishes = append(a.wishes[:0], a.wishes[granted:]...)
	if !a.copying {
		return nil
	}
	return a.side.submit()
}

// guess fetches the experts that the next layer's router scores highest on this layer's input, the surest first.
func (t *Tier) guess(next *layer, scores []float32, tokens int) {
	a, ranks := &t.ahead, t.tuning.guessRanks(tokens, next.used)
	a.best = a.best[:0]
	for token := range tokens {
		a.best = cache.AppendBest(a.best, scores[token*next.experts:][:next.experts], ranks)
	}
	for rank := range ranks {
		for token := range tokens {
			if a.credit >= next.expertBytes && t.fetch(next, a.best[token*ranks+rank], true) {
				t.stats.Guesses++
			}
		}
	}
}

// fetch admits an expert on the side lane, and reports whether that took a copy.
func (t *Tier) fetch(l *layer, expert int32, guessed bool) bool {
	if t.cache.Slot(l.index, expert) != cache.None {
		return false
	}
	slot := t.cache.Admit(l.index, expert, guessed)
	if slot == cache.None {
		return false
	}
	l.prefetch(expert, 1)
	t.store.upload(t.ahead.side, l, expert, l.bank, slot, 1)
	t.ahead.credit -= l.expertBytes
	t.ahead.copying = true
	return true
}

// join holds back the main stream's further work until the side lane's copies have landed.
func (a *ahead) join(main ggml.Stream) {
	if a.copying {
		a.side.before(main)
		a.copying, a.used = false, true
	}
}

// recycle lets Vulkan reuse the commands and events of the last pass.
func (a *ahead) recycle() {
	a.launched = time.Time{}
	a.sent.Synchronize()
	a.scored.Synchronize()
	if a.used {
		a.side.settle()
		a.used = false
	}
}
