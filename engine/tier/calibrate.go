package tier

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"shale/engine/ggml"
	"shale/engine/tier/cache"
)

// worthwhile is how much faster more threads, or another way, must be to be chosen.
const worthwhile = 1.15

// calibrate times the link and the CPU on the model's own experts, in the small numbers that a layer misses.
// The cache must be empty.
func (t *Tier) calibrate(mostThreads int) (Tuning, error) {
	tuning := Tuning{
		Costs:     cache.Costs{Lead: 20 * time.Microsecond, Detour: 35 * time.Microsecond},
		LinkShare: 0.8, Guess: 1, GuessMany: 0.8, Watch: 2 * time.Millisecond, OverlapTokens: spillTokens, SideDemand: true,
	}
	switch {
	case t.device.Backend == ggml.Vulkan:
		tuning.Pieces, tuning.SideDemand = []int{10, 25}, false
		tuning.Costs.Lead, tuning.Costs.Detour = 60*time.Microsecond, 230*time.Microsecond
	case runtime.GOOS == "windows":
		tuning.Watch = 0 // its drivers may hold back queued work until someone waits for it
	}
	// Memory is full at a few threads on most PCs, and a thread that shares a core holds the others up.
	// The driver's threads need cores too, and a call that returns from the driver needs a free one of Go's.
	mostThreads = max(min(mostThreads, 3*runtime.GOMAXPROCS(0)/4), 1)
	counts := slices.Compact([]int{(mostThreads + 2) / 3, (2*mostThreads + 2) / 3, mostThreads})
	if err := t.chooseLane(&tuning, counts); err != nil {
		return tuning, err
	}
	for _, threads := range counts {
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

// chooseLane times the link. On Vulkan, threads that write to the card take the second stream's place where that
// would hold up the kernels, and carry every copy where the experts are not pinned for this card.
func (t *Tier) chooseLane(tuning *Tuning, threadCounts []int) error {
	streamRate, err := t.laneRate(0, 8)
	tuning.Costs.LinkBytesPerSecond, tuning.SideBytesPerSecond = streamRate, streamRate
	if err != nil || t.device.Backend != ggml.Vulkan {
		return err
	}
	overlaps, err := t.overlaps(streamRate)
	if err != nil {
		return err
	}
	var writers int
	var writerRate float64
	for _, threads := range threadCounts {
		rate, err := t.laneRate(threads, 16)
		if err != nil {
			return err
		}
		if rate > worthwhile*writerRate {
			writers, writerRate = threads, rate
		}
	}
	switch {
	case writerRate > worthwhile*streamRate:
		tuning.SideDemand, tuning.Costs.LinkBytesPerSecond = true, writerRate
	case overlaps:
		return nil
	}
	// In a short pass the writers cost more than they hide. A trickle keeps the cache fresh even if the CPU gets every miss.
	tuning.Writers, tuning.SideBytesPerSecond, tuning.LinkShare, tuning.Guess, tuning.GuessMany = writers, writerRate, 0.05, 0, 0
	return nil
}

func (t *Tier) laneRate(writers, experts int) (bytesPerSecond float64, err error) {
	if err := t.useLane(writers); err != nil {
		return 0, err
	}
	return t.medianRate(experts, func(l *layer, misses []miss) error {
		t.uploadAny(l, misses)
		t.ahead.side.settle()
		return nil
	})
}

// uploadAny copies experts to slots that the cache takes for empty.
func (t *Tier) uploadAny(l *layer, misses []miss) {
	for _, m := range misses {
		t.store.upload(t.ahead.side, l, m.expert, l.bank, m.expert%int32(l.bank.slots), 1)
	}
}

// overlaps reports whether the card goes on working during a second Vulkan stream's copies. It does only where
// ggml gives copies a queue of their own, as it does on AMD cards; elsewhere they take turns with the kernels.
func (t *Tier) overlaps(linkBytesPerSecond float64) (bool, error) {
	other, err := t.device.NewStream()
	if err != nil {
		return false, err
	}
	defer other.Close()
	const copyTime = 6 * time.Millisecond
	l := t.layers[0]
	misses := make([]miss, 1+int(linkBytesPerSecond*copyTime.Seconds())/int(l.expertBytes))
	for i := range misses {
		misses[i].expert = int32(i % l.sampled()) // the card would read a single one from its own cache
	}
	for range 3 {
		t.uploadAny(l, misses)
		if err := t.ahead.side.submit(); err != nil {
			return false, err
		}
		began := t.lib.Clock()
		other.Download(t.board.views(1).hostIDs, t.board.raw) // downloads share the kernels' queue
		other.Synchronize()
		waited := t.lib.Clock() - began
		time.Sleep(2 * copyTime)
		began = t.lib.Clock()
		t.ahead.side.settle()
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

// mappedSample is how many layers, and how many experts in each, are timed in a mapped file: few enough to be in RAM
// after the first trials, so that the disk is no part of the median.
const mappedSample = 12

// sampled is how many of the layer's experts are timed.
func (l *layer) sampled() int {
	if l.mapped {
		return min(l.experts, mappedSample)
	}
	return l.experts
}

// medianRate gives run a few experts at a time, others each time so that none is in the CPU's caches.
func (t *Tier) medianRate(experts int, run func(*layer, []miss) error) (bytesPerSecond float64, err error) {
	const trials, longest = 101, 250 * time.Millisecond
	var rates []float64
	misses := make([]miss, experts)
	layers := t.layers
	if layers[0].mapped {
		layers = layers[:min(len(layers), mappedSample)]
		for _, l := range layers {
			l.prefetch(0, l.sampled())
		}
	}
	for start := time.Now(); len(rates) < trials && (len(rates) < 3 || time.Since(start) < longest); {
		l := layers[len(rates)%len(layers)]
		for i := range misses {
			misses[i] = miss{expert: rand.Int32N(int32(l.sampled())), routes: []int{0}}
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
