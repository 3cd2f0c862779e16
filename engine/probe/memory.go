package probe

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"shale/engine/ggml"
	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/internal/fault"
	"shale/internal/units"
)

const (
	littleBytes = 32 * units.MiB
	chunkBytes  = units.GiB // as the expert cache takes its memory
	markBytes   = 64 * units.KiB
	copyBytes   = 128 * units.MiB // more than a CPU's caches
	copyRounds  = 5
)

// allocate takes memory in chunks, marks both ends of each, and reads the marks back once all are taken.
func (p prober) allocate(r *Result) error {
	r.AskedBytes = max(p.AllocateBytes, littleBytes) / littleBytes * littleBytes
	heap := p.lib.NewHeap()
	defer heap.Close()
	host, err := p.lib.AllocateHost(markBytes)
	if err != nil {
		return err
	}
	defer host.Close()
	staged := host.Bytes()[:markBytes]
	var marks []*ggml.Tensor
	for size := int64(chunkBytes); r.GivenBytes < r.AskedBytes && size >= littleBytes; {
		size = min(size, r.AskedBytes-r.GivenBytes)
		chunk, err := p.device.Allocate(size)
		if err != nil {
			size = size / 2 / littleBytes * littleBytes
			continue
		}
		defer chunk.Close()
		for _, offset := range []int64{0, size - markBytes} {
			mark := heap.Tensor().Define(gguf.F32, markBytes/4, 1, 1).Place(chunk, offset)
			p.stream.Upload(mark, 0, pattern(staged, len(marks)))
			p.stream.Synchronize()
			marks = append(marks, mark)
		}
		r.GivenBytes += size
		p.Alive()
	}
	for i, mark := range marks {
		p.stream.Download(staged, mark)
		p.stream.Synchronize()
		if !bytes.Equal(staged, pattern(make([]byte, markBytes), i)) {
			return fault.New(fault.Runtime, "Its memory does not give back what was written to it.")
		}
	}
	if r.GivenBytes == 0 {
		return fault.New(fault.TooLarge, "It does not give even %s of memory.", units.Bytes(littleBytes))
	}
	return nil
}

func pattern(b []byte, seed int) []byte {
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(b) // never fails
	return b
}

// timeCopies measures the way of an expert to the device, from pinned and from ordinary memory.
func (p prober) timeCopies(r *Result) error {
	plain, err := p.lib.AllocateHost(copyBytes)
	if err != nil {
		return err
	}
	defer plain.Close()
	if p.device.Kind == ggml.CPU {
		r.PlainBytesPerS = p.fastest(func() { scan(plain.Bytes()) })
		return nil
	}
	target, err := p.device.Allocate(copyBytes)
	if err != nil {
		return err
	}
	defer target.Close()
	heap := p.lib.NewHeap()
	defer heap.Close()
	tensor := heap.Tensor().Define(gguf.F32, copyBytes/4, 1, 1).Place(target, 0)
	from := func(b ggml.Buffer) float64 {
		return p.fastest(func() {
			p.stream.Upload(tensor, 0, b.Bytes()[:copyBytes]) // a backend may give more than was asked for
			p.stream.Synchronize()
		})
	}
	r.PlainBytesPerS = from(plain)
	if pinned, err := p.device.AllocatePinned(copyBytes); err == nil {
		defer pinned.Close()
		r.PinnedBytesPerS = from(pinned)
	}
	return nil
}

// fastest returns the best rate of some rounds that each move copyBytes. The first ones wake a link that saves power.
func (p prober) fastest(move func()) float64 {
	var times []time.Duration
	for range copyRounds {
		start := p.lib.Clock()
		move()
		times = append(times, max(p.lib.Clock()-start, time.Microsecond))
	}
	return copyBytes / slices.Min(times).Seconds()
}

// scan reads memory on every core.
func scan(b []byte) {
	var cores sync.WaitGroup
	for part := range slices.Chunk(b, len(b)/max(llama.Cores(), 1)+1) {
		cores.Go(func() { bytes.Count(part, []byte{1}) })
	}
	cores.Wait()
}
