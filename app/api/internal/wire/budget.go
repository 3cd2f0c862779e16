package wire

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"shale/internal/units"
)

const (
	// budgetBytes takes three of the largest bodies, and many small ones beside them.
	budgetBytes = 144 * units.MiB
	// largeBytes is a body that must keep coming, and that is parsed only while no other large one is.
	largeBytes = units.MiB
	// stallTimeout is how long a large body may pause, since it keeps others out.
	stallTimeout = 4 * time.Second
	// valueBytes is what a value of JSON counts beside its text.
	valueBytes = 32
)

// Budget bounds the memory that all of a server's requests take for their bodies. It is safe for concurrent use.
type Budget struct {
	inflating *semaphore.Weighted // a decompressor's window is in no share
	parsing   *semaphore.Weighted // parsing takes several times a body's size for a moment

	mu   sync.Mutex // guards free
	free int
}

// NewBudget returns a budget of which nothing is taken.
func NewBudget() *Budget {
	return &Budget{inflating: semaphore.NewWeighted(2), parsing: semaphore.NewWeighted(1), free: budgetBytes}
}

// Share is what one request holds of a budget. One goroutine uses it at a time.
type Share struct {
	budget *Budget
	bytes  int
}

// NewShare returns an empty share. Release it when its request has ended.
func (b *Budget) NewShare() *Share { return &Share{budget: b} }

// Release gives all of a share back.
func (s *Share) Release() { _ = s.resize(0) } // shrinking cannot fail

// Move returns a share with all that s holds, and leaves s empty.
func (s *Share) Move() *Share {
	moved := *s
	s.bytes = 0
	return &moved
}

const busyCode = "server_busy"

// resize lets a share grow only if as much as it then holds stays free. So large requests leave room for small ones.
func (s *Share) resize(bytes int) error {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	free := b.free + s.bytes - bytes
	if bytes > s.bytes && free < bytes {
		return Refuse(http.StatusTooManyRequests, busyCode, "Shale has no room for this request beside the others that it holds. Try again in a moment.")
	}
	b.free, s.bytes = free, bytes
	return nil
}

// IsBusy reports whether an error is a budget's refusal.
func IsBusy(err error) bool {
	p, ok := errors.AsType[*Problem](err)
	return ok && p.Code == busyCode
}

// ReadAll reads up to MaxBodyBytes, and grows the share before it takes the memory for them. Before each read of a large
// body it passes a deadline to hurry, which may be nil. With an error, it returns what it has read.
func (s *Share) ReadAll(r io.Reader, hurry func(deadline time.Time)) ([]byte, error) {
	const firstBytes = 4 * units.KiB
	var data []byte
	for {
		if len(data) == cap(data) {
			size := max(2*len(data), firstBytes)
			if size >= MaxBodyBytes {
				size = MaxBodyBytes + 1 // one more shows that the body is too large
			}
			if err := s.resize(s.bytes + size - len(data)); err != nil {
				return data, err
			}
			data = append(make([]byte, 0, size), data...)
		}
		if hurry != nil && len(data) > largeBytes {
			hurry(time.Now().Add(stallTimeout))
		}
		n, err := r.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		switch {
		case len(data) > MaxBodyBytes:
			return data, errTooLarge()
		case errors.Is(err, io.EOF):
			return data, nil
		case err != nil:
			return data, err
		}
	}
}

// Parse calls parse once a body is known to be within the limits, and the share holds what its values will take.
func (s *Share) Parse(ctx context.Context, body []byte, parse func() error) error {
	return s.parseBeside(ctx, 0, body, parse)
}

// parseBeside is Parse for a share that goes on holding some bytes for something else.
func (s *Share) parseBeside(ctx context.Context, heldBytes int, body []byte, parse func() error) error {
	values, err := countValues(body)
	if err != nil {
		return err
	}
	if err := s.resize(heldBytes + len(body) + values*valueBytes); err != nil {
		return err
	}
	if s.bytes > largeBytes {
		if err := s.budget.parsing.Acquire(ctx, 1); err != nil {
			return err
		}
		defer s.budget.parsing.Release(1)
	}
	return parse()
}

type shareKey struct{}

// WithShare returns the context of a request whose body counts against the share.
func WithShare(ctx context.Context, s *Share) context.Context {
	return context.WithValue(ctx, shareKey{}, s)
}

func shareOf(r *http.Request) *Share { return r.Context().Value(shareKey{}).(*Share) }
