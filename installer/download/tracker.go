package installer

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Transfer is the state of the download under way.
type Transfer struct {
	Name           string // of the model or pack; empty while nothing is being downloaded
	DoneBytes      int64
	TotalBytes     int64
	BytesPerSecond int64         // 0 until it is known
	Left           time.Duration // 0 until it is known
	Waiting        string        // what the download waits for, such as "the server's rate limit"
	RetryIn        time.Duration // with Waiting
	Paused         bool
	Err            error // why it paused by itself, as on a full disk; nil if the user paused it
}

const (
	blockBytes  = 128 << 10        // the most of one read
	speedWindow = 10 * time.Second // over which the speed is taken
)

// valve is what people see of a store's downloads, and how they slow or pause them.
type valve struct {
	limiter *rate.Limiter

	mu       sync.Mutex // guards the fields below
	state    Transfer
	samples  []sample // oldest first
	heldFor  string   // why a connection waits for its next try
	heldTill time.Time
}

type sample struct {
	at        time.Time
	doneBytes int64
}

func newValve() *valve { return &valve{limiter: rate.NewLimiter(rate.Inf, blockBytes)} }

// Transfer says how the download under way is doing. It is cheap enough to poll.
func (s *Store) Transfer() Transfer {
	s.valve.mu.Lock()
	defer s.valve.mu.Unlock()
	return s.valve.state
}

// Pause closes the connections of the download under way, whose Fetch then waits for Resume.
func (s *Store) Pause() { s.valve.pause(true, nil) }

// Resume continues a download that was paused, by the user or by a full disk.
func (s *Store) Resume() { s.valve.pause(false, nil) }

func (v *valve) pause(paused bool, why error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.state.Name != "" {
		v.state.Paused, v.state.Err = paused, why
		v.state.BytesPerSecond, v.state.Left, v.samples = 0, 0, nil
	}
}

func (v *valve) note(name string, doneBytes, totalBytes int64, now time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	t := &v.state
	if name != t.Name || doneBytes < t.DoneBytes || t.Paused {
		v.samples = nil
	}
	t.Name, t.DoneBytes, t.TotalBytes, t.BytesPerSecond, t.Left = name, doneBytes, totalBytes, 0, 0
	v.samples = append(v.samples, sample{now, doneBytes})
	for now.Sub(v.samples[0].at) > speedWindow {
		v.samples = v.samples[1:]
	}
	if took := now.Sub(v.samples[0].at); took >= time.Second {
		t.BytesPerSecond = int64(float64(doneBytes-v.samples[0].doneBytes) / took.Seconds())
	}
	t.Waiting, t.RetryIn = "", 0
	if t.BytesPerSecond == 0 && !t.Paused && now.Before(v.heldTill) {
		t.Waiting, t.RetryIn = v.heldFor, v.heldTill.Sub(now)
	}
	if t.BytesPerSecond > 0 {
		t.Left = time.Duration(min((totalBytes-doneBytes)/t.BytesPerSecond+1, 1<<31)) * time.Second
	}
}

// hold notes that a connection waits. That is shown only while the others bring nothing either.
func (v *valve) hold(why string, till time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if till.After(v.heldTill) {
		v.heldFor, v.heldTill = why, till
	}
}

// skip keeps bytes that were on the disk already out of the speed.
func (v *valve) skip() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.samples = nil
}

func (v *valve) end() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.state, v.samples, v.heldTill = Transfer{}, nil, time.Time{}
}

func (v *valve) limit(bytesPerSecond int64) {
	limit := rate.Inf
	if bytesPerSecond > 0 {
		limit = rate.Limit(bytesPerSecond)
	}
	v.limiter.SetLimit(limit)
}

// pace waits until the cap allows n more bytes.
func (v *valve) pace(ctx context.Context, n int) error {
	if v.limiter.WaitN(ctx, n) != nil { // also if the wait would outlast ctx
		<-ctx.Done()
	}
	return ctx.Err()
}
