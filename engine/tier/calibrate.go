package tier

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"shale/engine/ggml"
	"shale/engine/tier/policy"
	"shale/engine/tier/transfer"
)

// worthwhile is how much faster more threads, or another way, must be to be chosen.
const worthwhile = 1.15

// calibrate times the link and the CPU on the model's own experts, in the small numbers that a layer misses.
// The cache must be empty.
func (t *Tier) calibrate(mostThreads int) (Tuning, error) {
	tuning := Tuning{
		Lead: 25 * time.Microsecond, Fallback: 25 * time.Microsecond, Watch: 2 * time.Millisecond,
		LinkShare: 0.9, Guess: 1, GuessMany: 0.8, TwoStageTokens: 2 * shareTokens, RefillShare: 0.6,
	}
	switch {
	case t.device.Backend == ggml.Vulkan:
		tuning.Pieces = []int{10, 25}
		tuning.Lead = 40 * time.Microsecond
		tuning.Fallback = 230 * time.Microsecond
	case runtime.GOOS == "windows":
		tuning.Watch = 0 // its drivers may hold back queued work until someone waits for it
	case t.device.Backend == ggml.CUDA:
		tuning.Direct = true
		tuning.Lead = 35 * time.Microsecond
		tuning.Fallback = 10 * time.Microsecond
		tuning.GuessMany = 1
		fallthrough
	default:
		tuning.AheadLayers = len(t.layers) / 6
	}
	// Memory is full at a few threads on most PCs, and a thread that shares a core holds the others up.
	// The driver's threads need cores too, and a call that returns from the driver needs a free one of Go's.
	mostThreads = max(min(mostThreads, 3*runtime.GOMAXPROCS(0)/4), 1)
	counts := slices.Compact([]int{(mostThreads + 2) / 3, (2*mostThreads + 2) / 3, mostThreads})
	if err := t.choosePaths(&tuning, counts); err != nil {
		return tuning, err
	}
	if err := t.timeCPU(&tuning, counts); err != nil {
		return tuning, err
	}
	var err error
	tuning.Forms, err = t.chooseForms()
	return tuning, err
}

func (t *Tier) layersWhere(keep func(*layer) bool) []*layer {
	return slices.DeleteFunc(slices.Clone(t.layers), func(l *layer) bool { return !keep(l) })
}

// choosePaths times the link. Threads carry the experts that are not pinned, since a stream would block on them. On
// Vulkan they also take the side stream's place where that would hold up the kernels.
func (t *Tier) choosePaths(tuning *Tuning, threadCounts []int) error {
	pinned := t.layersWhere(func(l *layer) bool { return l.pinned })
	unpinned := t.layersWhere(func(l *layer) bool { return !l.pinned })
	if len(pinned) > 0 {
		tuning.Pinned = Path{Demand: SideStream, Prefetch: SideStream, BytesPerSecond: t.linkRate(t.side, pinned, 8)}
	}
	if len(pinned) > 0 && t.device.Backend == ggml.Vulkan {
		tuning.Pinned.Demand = MainStream
		overlaps, err := t.overlaps(pinned[0], tuning.Pinned.BytesPerSecond)
		if err != nil {
			return err
		}
		if !overlaps {
			tuning.Pinned.Prefetch = Writers
		}
	}
	tuning.Unpinned = tuning.Pinned
	if len(unpinned) == 0 && tuning.Pinned.Prefetch == SideStream {
		return nil
	}

	sample := unpinned
	if len(sample) == 0 {
		sample = pinned
	}
	tuning.Unpinned = Path{Demand: Writers, Prefetch: Writers}
	for _, threads := range threadCounts {
		if err := t.useWriters(threads); err != nil {
			return err
		}
		if rate := t.linkRate(t.writers, sample, 16); rate > worthwhile*tuning.Unpinned.BytesPerSecond {
			tuning.Writers = threads
			tuning.Unpinned.BytesPerSecond = rate
		}
	}
	if tuning.Unpinned.BytesPerSecond > worthwhile*tuning.Pinned.BytesPerSecond {
		tuning.Pinned = tuning.Unpinned
	}
	return nil
}

func (t *Tier) linkRate(q transfer.Queue, layers []*layer, experts int) (bytesPerSecond float64) {
	rate, _ := t.medianRate(layers, experts, 101, func(l *layer, misses []policy.Miss) error {
		t.uploadAny(q, l, misses)
		q.Wait()
		return nil
	})
	return rate
}

// uploadAny copies experts to slots that the cache takes for empty.
func (t *Tier) uploadAny(q transfer.Queue, l *layer, misses []policy.Miss) {
	for i, m := range misses {
		t.store.upload(q, l, m.Expert, l.bank, int32(i%l.bank.slots), 1)
	}
}

// overlaps reports whether the card goes on working during a second Vulkan stream's copies. It does only where
// ggml gives copies a queue of their own, as it does on AMD cards; elsewhere they take turns with the kernels.
func (t *Tier) overlaps(l *layer, linkBytesPerSecond float64) (bool, error) {
	other, err := t.device.NewStream()
	if err != nil {
		return false, err
	}
	defer other.Close()
	const copyTime = 6 * time.Millisecond
	misses := make([]policy.Miss, 1+int(linkBytesPerSecond*copyTime.Seconds())/int(l.expertBytes))
	for i := range misses {
		misses[i].Expert = int32(i % l.experts) // the card would read a single one from its own cache
	}
	for range 3 {
		t.uploadAny(t.side, l, misses)
		if err := t.side.Submit(); err != nil {
			return false, err
		}
		began := t.lib.Clock()
		t.staging.Mark(other, 0) // downloads share the kernels' queue
		other.Synchronize()
		waited := t.lib.Clock() - began
		time.Sleep(2 * copyTime)
		began = t.lib.Clock()
		t.side.Wait()
		if waited+t.lib.Clock()-began < copyTime/4 {
			return true, nil
		}
	}
	return false, nil
}

// timeCPU chooses the number of threads, and then times each class of layers, since kernels differ by type.
func (t *Tier) timeCPU(tuning *Tuning, threadCounts []int) error {
	layers := t.layersWhere(func(l *layer) bool { return l.expert != nil })
	if len(layers) == 0 {
		return nil
	}
	for _, threads := range threadCounts {
		rate, err := t.cpuRate(threads, layers, 101)
		if err != nil {
			return err
		}
		if rate > worthwhile*tuning.CPUBytesPerSecond {
			tuning.Threads = threads
			tuning.CPUBytesPerSecond = rate
		}
	}
	for class := 0; ; class++ {
		members := t.layersWhere(func(l *layer) bool { return l.class == class })
		if len(members) == 0 {
			return nil
		}
		speed := 1.0
		if members[0].expert != nil && len(members) < len(layers) {
			rate, err := t.cpuRate(tuning.Threads, members[:1], 41)
			if err != nil {
				return err
			}
			speed = rate / tuning.CPUBytesPerSecond
		}
		tuning.ClassSpeeds = append(tuning.ClassSpeeds, speed)
	}
}

func (t *Tier) cpuRate(threads int, layers []*layer, trials int) (bytesPerSecond float64, err error) {
	cpu, err := newCPU(t, threads)
	if err != nil {
		return 0, err
	}
	defer cpu.close()
	x := make([]float32, layers[0].width)
	for i := range x {
		x[i] = float32(i%7) - 3
	}
	return t.medianRate(layers, 3, trials, func(l *layer, misses []policy.Miss) error {
		cpu.start(l, misses, x)
		return cpu.wait()
	})
}

// mappedSample is how many layers, and how many experts in each, are timed in a mapped file: few enough to be in RAM
// after the first trials, so that the disk is no part of the median.
const mappedSample = 12

// medianRate gives run a few experts at a time, others each time so that none is in the CPU's caches.
func (t *Tier) medianRate(layers []*layer, experts, trials int, run func(*layer, []policy.Miss) error) (bytesPerSecond float64, err error) {
	longest := time.Duration(trials) * 2500 * time.Microsecond
	sampled := layers[0].experts
	if layers[0].mapped {
		layers = layers[:min(len(layers), mappedSample)]
		sampled = min(sampled, mappedSample)
		for _, l := range layers {
			l.readAhead(0, sampled)
		}
	}
	var rates []float64
	misses := make([]policy.Miss, experts)
	for start := t.lib.Clock(); len(rates) < trials && (len(rates) < 3 || t.lib.Clock()-start < longest); {
		l := layers[len(rates)%len(layers)]
		for i := range misses {
			misses[i] = policy.Miss{Expert: rand.Int32N(int32(sampled)), Routes: []int{0}}
		}
		began := t.lib.Clock()
		if err := run(l, misses); err != nil {
			return 0, err
		}
		took := max(t.lib.Clock()-began, time.Microsecond)
		rates = append(rates, float64(int64(experts)*l.expertBytes)/took.Seconds())
	}
	slices.Sort(rates)
	return rates[len(rates)/2], nil
}
