package tier

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"shale/engine/ggml"
	"shale/engine/tier/cache"
)

// Tuning holds the choices that depend on the PC. None of them changes a result by more than rounding.
type Tuning struct {
	Costs   cache.Costs
	Threads int // for missed experts
	// LinkShare is the part of a layer's time for which the link copies ahead. Past 1 the card would wait.
	LinkShare float64
	// Guess is how many experts to guess for a token, as a share of those that it routes to; GuessMany is the same
	// for a pass of several tokens, which leaves the link less time for wrong guesses.
	Guess, GuessMany float64
	// Watch is how long to watch memory for a download before asking the driver.
	Watch time.Duration
	// Pieces are the numbers of operations to launch at once; the last repeats. None launches a layer whole.
	Pieces []int
	// OverlapTokens is the shortest pass that borrows a second chunk to copy a layer ahead. A shorter one computes too
	// briefly to hide much, and is better off with the experts that the chunk holds.
	OverlapTokens int
	// SideDemand sends the copies that a layer waits for down the second stream too: they then run beside the shared
	// expert, and the copies ahead cannot get in front of them.
	SideDemand bool
}

func (t Tuning) linkBytes(busy time.Duration) int64 {
	return int64(t.LinkShare * t.Costs.LinkBytesPerSecond * busy.Seconds())
}

func (t Tuning) guessRanks(tokens, used int) int {
	if tokens > 1 {
		return int(math.Round(t.GuessMany * float64(used)))
	}
	return int(math.Round(t.Guess * float64(used)))
}

// calibrate times the link and the CPU on the model's own experts, in the small numbers that a layer misses.
// The cache must be empty.
func (t *Tier) calibrate(mostThreads int) (Tuning, error) {
	tuning := Tuning{
		Costs:     cache.Costs{Lead: 20 * time.Microsecond, Detour: 35 * time.Microsecond},
		LinkShare: 0.8, Guess: 1, GuessMany: 0.8, Watch: 2 * time.Millisecond, OverlapTokens: 256, SideDemand: true,
	}
	switch {
	case t.device.Backend == ggml.Vulkan:
		tuning.Pieces, tuning.SideDemand = []int{10, 25}, false
		tuning.Costs.Lead, tuning.Costs.Detour = 60*time.Microsecond, 110*time.Microsecond
	case runtime.GOOS == "windows":
		tuning.Watch = 0 // its drivers may hold back queued work until someone waits for it
	}
	tuning.Costs.LinkBytesPerSecond, _ = t.medianRate(8, func(l *layer, misses []miss) error {
		t.uploadAny(l, misses)
		t.ahead.side.Synchronize()
		return nil
	})
	if overlaps, err := t.overlaps(tuning.Costs.LinkBytesPerSecond); err != nil {
		return tuning, err
	} else if !overlaps {
		// A trickle of admissions keeps the cache fresh even if the CPU gets every miss.
		tuning.LinkShare, tuning.Guess, tuning.GuessMany, tuning.OverlapTokens = 0.05, 0, 0, math.MaxInt
	}
	// Memory is full at a few threads on most PCs, and a thread that shares a core holds the others up.
	// The driver's threads need cores too, and a call that returns from the driver needs a free one of Go's.
	const worthwhile = 1.15
	mostThreads = max(min(mostThreads, 3*runtime.GOMAXPROCS(0)/4), 1)
	for _, threads := range slices.Compact([]int{(mostThreads + 2) / 3, (2*mostThreads + 2) / 3, mostThreads}) {
		rate, err := t.cpuRate(threads)
		if err != nil {
			return tuning, err
		}
		if rate > worthwhile*tuning.Costs.CPUBytesPerSecond {
			tuning.Threads, tuning.Costs.CPUBytesPerSecond = threads, rate
		}
	}
	return tuning, nil
}

// uploadAny copies experts to slots that the cache takes for empty.
func (t *Tier) uploadAny(l *layer, misses []miss) {
	for _, m := range misses {
		t.store.upload(t.ahead.side, l, m.expert, l.bank, m.expert%int32(l.bank.slots), 1)
	}
}

// overlaps reports whether the card goes on working during the side stream's copies. On Vulkan it does only where
// ggml gives copies a queue of their own, as it does on AMD cards; elsewhere they take turns with the kernels.
func (t *Tier) overlaps(linkBytesPerSecond float64) (bool, error) {
	if t.device.Backend != ggml.Vulkan {
		return true, nil
	}
	other, err := t.device.NewStream()
	if err != nil {
		return false, err
	}
	defer other.Close()
	const copyTime = 6 * time.Millisecond
	l := t.layers[0]
	misses := make([]miss, 1+int(linkBytesPerSecond*copyTime.Seconds())/int(l.expertBytes))
	for i := range misses {
		misses[i].expert = int32(i % l.experts) // the card would read a single one from its own cache
	}
	for range 3 {
		t.uploadAny(l, misses)
		if err := t.flush(t.ahead.side); err != nil {
			return false, err
		}
		began := t.lib.Clock()
		other.Download(t.board.views(1).hostIDs, t.board.raw) // downloads share the kernels' queue
		other.Synchronize()
		waited := t.lib.Clock() - began
		time.Sleep(2 * copyTime)
		began = t.lib.Clock()
		t.ahead.side.Synchronize()
		if waited+t.lib.Clock()-began < copyTime/4 {
			return true, nil
		}
	}
	return false, nil
}

func (t *Tier) cpuRate(threads int) (bytesPerSecond float64, err error) {
	cpu, err := newWorker(t, threads)
	if err != nil {
		return 0, err
	}
	defer cpu.close()
	x := make([]float32, t.layers[0].width)
	for i := range x {
		x[i] = float32(i%7) - 3
	}
	return t.medianRate(2, func(l *layer, misses []miss) error {
		cpu.start(l, misses, x)
		return cpu.wait()
	})
}

// medianRate gives run a few experts at a time, others each time so that none is in the CPU's caches.
func (t *Tier) medianRate(experts int, run func(*layer, []miss) error) (bytesPerSecond float64, err error) {
	const trials, longest = 101, 250 * time.Millisecond
	var rates []float64
	misses := make([]miss, experts)
	for start := time.Now(); len(rates) < trials && (len(rates) < 3 || time.Since(start) < longest); {
		l := t.layers[len(rates)%len(t.layers)]
		for i := range misses {
			misses[i] = miss{expert: rand.Int32N(int32(l.experts)), routes: []int{0}}
		}
		began := t.lib.Clock()
		if err := run(l, misses); err != nil {
			return 0, err
		}
		rates = append(rates, float64(int64(experts)*l.expertBytes)/max(t.lib.Clock()-began, time.Microsecond).Seconds())
	}
	slices.Sort(rates)
	return rates[len(rates)/2], nil
}
