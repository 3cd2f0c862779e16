package transfer

import (
	"sync"

	"shale/engine/ggml"
	"shale/internal/units"
)

const (
	// pieceBytes is small enough to share out a run of experts, and large enough to be worth a submission.
	pieceBytes = 2 * units.MiB
	// mostPieces is more than a layer has, so that the caller does not wait.
	mostPieces = 4096
)

// Writers is a Queue of threads that write to the card's memory. It needs no pinned experts, and neither holds up the
// caller nor waits for the card's kernels.
//
// On Vulkan, ggml writes through the card's BAR, or where the card has no large one, on the queue for transfers. Other
// drivers copy fast only from pinned memory, so there each thread first moves its piece to a pinned buffer of its own.
type Writers struct {
	lib     *ggml.Library
	pieces  chan piece
	bounce  ggml.Buffer
	threads sync.WaitGroup

	mu      sync.Mutex
	ended   sync.Cond // a piece has been written
	pending int
	fresh   int // pieces since the last Pace
}

type piece struct {
	to     *ggml.Tensor
	offset int64
	from   []byte
}

// NewWriters starts that many threads. The caller closes them.
func NewWriters(lib *ggml.Library, device ggml.Device, threads int) (*Writers, error) {
	w := &Writers{lib: lib, pieces: make(chan piece, mostPieces)}
	w.ended.L = &w.mu
	if device.Backend != ggml.Vulkan {
		var err error
		if w.bounce, err = device.AllocatePinned(int64(threads) * pieceBytes); err != nil {
			return nil, err
		}
	}
	for i := range threads {
		var bounce []byte
		if w.bounce.Size() > 0 {
			bounce = w.bounce.Bytes()[i*pieceBytes:][:pieceBytes]
		}
		w.threads.Go(func() { w.serve(bounce) })
	}
	return w, nil
}

func (w *Writers) serve(bounce []byte) {
	for p := range w.pieces {
		if bounce != nil {
			p.from = bounce[:copy(bounce, p.from)]
		}
		w.lib.Write(p.to, p.offset, p.from)
		w.mu.Lock()
		w.pending--
		w.mu.Unlock()
		w.ended.Signal()
	}
}

// Upload implements Link.
func (w *Writers) Upload(to *ggml.Tensor, offset int64, from []byte) {
	for done := 0; done < len(from); done += pieceBytes {
		w.mu.Lock()
		w.pending++
		w.fresh++
		w.mu.Unlock()
		w.pieces <- piece{to, offset + int64(done), from[done:min(done+pieceBytes, len(from))]}
	}
}

// UploadRows implements Link.
func (w *Writers) UploadRows(to *ggml.Tensor, offset int64, from []byte, r ggml.Rows) {
	for i := range r.Count {
		w.Upload(to, offset+i*r.TensorStride, from[i*r.HostStride:][:r.Bytes])
	}
}

// Submit implements Queue.
func (w *Writers) Submit() error { return nil }

// Pace implements Queue.
func (w *Writers) Pace() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.pending > w.fresh {
		w.ended.Wait()
	}
	w.fresh = 0
	return nil
}

// Before implements Queue.
func (w *Writers) Before(ggml.Stream) { w.Wait() }

// Wait implements Queue.
func (w *Writers) Wait() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.pending > 0 {
		w.ended.Wait()
	}
	w.fresh = 0
}

// Idle reports whether every copy has landed.
func (w *Writers) Idle() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.pending == 0
}

// Close implements Queue.
func (w *Writers) Close() {
	close(w.pieces)
	w.threads.Wait()
	w.bounce.Close()
}
