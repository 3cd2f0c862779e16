package hardware

import (
	"bytes"
	"math"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"shale/internal/units"
)

// SlotRate is the most bytes a second that the card's slot carries, or 0 if that is unknown.
func (c Card) SlotRate() float64 {
	slot := c.Link.Slot
	if !slot.Generation.Known || !slot.Width.Known {
		return 0
	}
	// A lane carries about 1 GB/s in the third generation, and twice as much in each next one.
	return math.Ldexp(0.985e9, slot.Generation.Value-3) * float64(slot.Width.Value)
}

// RAMRate times all cores reading RAM, in bytes a second. It needs no runtime, and takes about a tenth of a second.
func RAMRate() float64 {
	const (
		totalBytes = 256 * units.MiB // twice the largest cache of a gaming CPU
		rounds     = 3
	)
	defer debug.FreeOSMemory()
	threads := runtime.GOMAXPROCS(0)
	memory := make([]byte, totalBytes)
	onAllThreads := func(work func(share []byte)) time.Duration {
		var workers sync.WaitGroup
		began := time.Now()
		for i := range threads {
			workers.Go(func() { work(memory[i*(totalBytes/threads):][:totalBytes/threads]) })
		}
		workers.Wait()
		return time.Since(began)
	}
	onAllThreads(func(share []byte) {
		for at := 0; at < len(share); at += 4 * units.KiB {
			share[at] = 1 // pages that were never written are all one page
		}
	})
	took := onAllThreads(func(share []byte) {
		for range rounds {
			runtime.KeepAlive(bytes.IndexByte(share, 2)) // a vector loop over every byte
		}
	})
	return rounds * totalBytes / max(took, time.Millisecond).Seconds()
}
