// Package transfer moves bytes and launches between the host and a card for the expert tier. It hides how the
// backends differ in that.
package transfer

import (
	"shale/engine/ggml"
	"shale/internal/fault"
)

// Link carries bytes from the host to the card. Its calls may return before they have landed.
type Link interface {
	Upload(to *ggml.Tensor, offset int64, from []byte)
	UploadRows(to *ggml.Tensor, offset int64, from []byte, r ggml.Rows)
}

// Queue is a Link that works beside the stream that computes.
type Queue interface {
	Link
	// Submit starts the copies queued so far.
	Submit() error
	// Pace starts them too, and waits for those that were queued before its last call. So the link never idles, and
	// never has much to do that could not be given up.
	Pace() error
	// Before holds back a stream's further work until the copies queued so far have landed.
	Before(s ggml.Stream)
	// Wait returns when they have.
	Wait()
	Close()
}

// StreamQueue is a second stream.
type StreamQueue struct {
	stream   ggml.Stream
	launcher *Launcher
	landed   ggml.Event
	paces    [2]ggml.Event // the last Pace's, and the one before
	unjoined bool          // there are copies since the last Before
	used     bool          // there are copies since the last Wait
}

// NewStreamQueue opens a stream beside that of a launcher. The caller closes it, also after an error.
func NewStreamQueue(l *Launcher) (*StreamQueue, error) {
	q := &StreamQueue{launcher: l}
	var err error
	for _, event := range []*ggml.Event{&q.landed, &q.paces[0], &q.paces[1]} {
		if *event, err = NewEvent(l.device); err != nil {
			return q, err
		}
	}
	q.stream, err = l.device.NewStream()
	return q, err
}

// NewEvent returns an event, which the caller closes.
func NewEvent(device ggml.Device) (ggml.Event, error) {
	e, ok := device.NewEvent()
	if !ok {
		return e, fault.New(fault.Unsupported, "The expert tier needs events, which the %s backend lacks here.", device.Backend)
	}
	return e, nil
}

// Upload implements Link.
func (q *StreamQueue) Upload(to *ggml.Tensor, offset int64, from []byte) {
	q.noteCopy()
	q.stream.Upload(to, offset, from)
}

// UploadRows implements Link.
func (q *StreamQueue) UploadRows(to *ggml.Tensor, offset int64, from []byte, r ggml.Rows) {
	q.noteCopy()
	q.stream.UploadRows(to, offset, from, r)
}

func (q *StreamQueue) noteCopy() {
	q.unjoined = true
	q.used = true
}

// Submit implements Queue.
func (q *StreamQueue) Submit() error {
	if !q.unjoined {
		return nil
	}
	return q.launcher.flush(q.stream)
}

// Pace implements Queue.
func (q *StreamQueue) Pace() error {
	if err := q.Submit(); err != nil {
		return err
	}
	q.paces[0], q.paces[1] = q.paces[1], q.paces[0]
	q.stream.Record(q.paces[0])
	q.paces[1].Synchronize()
	return nil
}

// Before implements Queue.
func (q *StreamQueue) Before(s ggml.Stream) {
	if q.unjoined {
		q.stream.Record(q.landed)
		s.After(q.landed)
		q.unjoined = false
	}
}

// After holds back further copies until another stream has reached an event.
func (q *StreamQueue) After(e ggml.Event) { q.stream.After(e) }

// Wait implements Queue. It also lets Vulkan reuse the commands and the events' earlier records.
func (q *StreamQueue) Wait() {
	if q.used {
		q.landed.Synchronize()
		q.paces[0].Synchronize()
		q.stream.Synchronize()
		q.used = false
		q.unjoined = false
	}
}

// Close implements Queue.
func (q *StreamQueue) Close() {
	q.stream.Close()
	q.landed.Close()
	q.paces[0].Close()
	q.paces[1].Close()
}
