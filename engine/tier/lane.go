package tier

import (
	"sync"

	"shale/engine/ggml"
	"shale/fault"
	"shale/units"
)

// link carries bytes from the host to the card. Its calls may return before they have landed.
type link interface {
	Upload(to *ggml.Tensor, offset int64, from []byte)
	UploadRows(to *ggml.Tensor, offset int64, from []byte, r ggml.Rows)
}

// lane is a link that works beside the main stream.
type lane interface {
	link
	// submit starts the copies queued so far.
	submit() error
	// before holds back the main stream's further work until those copies have landed.
	before(main ggml.Stream)
	// settle waits for them.
	settle()
	close()
}

// streamLane is a second stream.
type streamLane struct {
	ggml.Stream
	landed ggml.Event
	flush  func(ggml.Stream) error
}

func newStreamLane(t *Tier) (lane, error) {
	s := &streamLane{flush: t.flush}
	var err error
	if s.landed, err = newEvent(t.device); err == nil {
		s.Stream, err = t.device.NewStream()
	}
	return s, err
}

func newEvent(device ggml.Device) (ggml.Event, error) {
	e, ok := device.NewEvent()
	if !ok {
		return e, fault.New(fault.Unsupported, "The expert tier needs events, which the %s backend lacks here.", device.Backend)
	}
	return e, nil
}

func (s *streamLane) submit() error { return s.flush(s.Stream) }

func (s *streamLane) before(main ggml.Stream) {
	s.Record(s.landed)
	main.After(s.landed)
}

func (s *streamLane) settle() {
	s.landed.Synchronize() // lets Vulkan reuse the event's earlier records
	s.Synchronize()
}

func (s *streamLane) close() {
	s.Close()
	s.landed.Close()
}

// writerLane has threads write to the card's memory. On Vulkan that needs no pinned memory and does not wait for the
// kernels: ggml writes through the card's BAR, or where the card has no large one, on the queue for transfers.
type writerLane struct {
	lib     *ggml.Library
	pieces  chan piece
	pending sync.WaitGroup
	writers sync.WaitGroup
}

type piece struct {
	to     *ggml.Tensor
	offset int64
	from   []byte
}

const (
	// pieceBytes is small enough to share out a run of experts, and large enough to be worth a submission.
	pieceBytes = 4 * units.MiB
	// inlineBytes are written sooner than a thread wakes.
	inlineBytes = 64 * units.KiB
	// mostPieces is more than a layer has, so that the caller does not wait.
	mostPieces = 4096
)

func newWriterLane(lib *ggml.Library, threads int) lane {
	w := &writerLane{lib: lib, pieces: make(chan piece, mostPieces)}
	for range threads {
		w.writers.Go(func() {
			for p := range w.pieces {
				lib.Write(p.to, p.offset, p.from)
				w.pending.Done()
			}
		})
	}
	return w
}

func (w *writerLane) Upload(to *ggml.Tensor, offset int64, from []byte) {
	if len(from) <= inlineBytes {
		w.lib.Write(to, offset, from)
		return
	}
	for done := 0; done < len(from); done += pieceBytes {
		w.pending.Add(1)
		w.pieces <- piece{to, offset + int64(done), from[done:min(done+pieceBytes, len(from))]}
	}
}

func (w *writerLane) UploadRows(to *ggml.Tensor, offset int64, from []byte, r ggml.Rows) {
	for i := range r.Count {
		w.Upload(to, offset+i*r.TensorStride, from[i*r.HostStride:][:r.Bytes])
	}
}

func (w *writerLane) submit() error      { return nil }
func (w *writerLane) before(ggml.Stream) { w.settle() }
func (w *writerLane) settle()            { w.pending.Wait() }

func (w *writerLane) close() {
	close(w.pieces)
	w.writers.Wait()
}
