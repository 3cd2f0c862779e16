package download

import (
	"sync"
	"time"
)

// Transfer is the state of a job's download.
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

// Step is how far one step of a job has come.
type Step struct {
	Name       string
	DoneBytes  int64
	TotalBytes int64 // 0 for a step with no size
}

// Tracker is what people see of one job, and how they pause its download. It is safe for concurrent use. Work that is
// given a nil Tracker reports nothing.
type Tracker struct {
	onStep func(step string, doneBytes, totalBytes int64)

	mu       sync.Mutex // guards the fields below
	step     Step
	state    Transfer
	samples  []sample // oldest first
	heldFor  string   // why a connection waits for its next try
	heldTill time.Time
}

type sample struct {
	at        time.Time
	doneBytes int64
}

// NewTracker returns the tracker of one job. onStep, which may be nil, is called with each report, on the goroutine
// that does the work, and must not block.
func NewTracker(onStep func(step string, doneBytes, totalBytes int64)) *Tracker {
	return &Tracker{onStep: onStep}
}

// Report says how far a step, such as "Downloading starter", has come. totalBytes is 0 for a step with no size.
func (t *Tracker) Report(step string, doneBytes, totalBytes int64) {
	if t == nil {
		return
	}
	t.mu.Lock()
	t.step = Step{Name: step, DoneBytes: doneBytes, TotalBytes: totalBytes}
	t.mu.Unlock()
	if t.onStep != nil {
		t.onStep(step, doneBytes, totalBytes)
	}
}

// Begin reports a step that has no size.
func (t *Tracker) Begin(step string) { t.Report(step, 0, 0) }

// Step is the latest report.
func (t *Tracker) Step() Step {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.step
}

// Transfer says how the job's download is doing. It is cheap enough to poll.
func (t *Tracker) Transfer() Transfer {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.state
}

// Pause closes the connections of the job's download, which then waits for Resume.
func (t *Tracker) Pause() { t.pause(true, nil) }

// Resume continues a download that was paused, by the user or by a full disk.
func (t *Tracker) Resume() { t.pause(false, nil) }

func (t *Tracker) pause(paused bool, why error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.state.Name != "" {
		t.state.Paused, t.state.Err = paused, why
		t.state.BytesPerSecond, t.state.Left, t.samples = 0, 0, nil
	}
}

func (t *Tracker) note(name string, doneBytes, totalBytes int64, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	state := &t.state
	if name != state.Name || doneBytes < state.DoneBytes || state.Paused {
		t.samples = nil
	}
	state.Name, state.DoneBytes, state.TotalBytes, state.BytesPerSecond, state.Left = name, doneBytes, totalBytes, 0, 0
	t.samples = append(t.samples, sample{now, doneBytes})
	for now.Sub(t.samples[0].at) > speedWindow {
		t.samples = t.samples[1:]
	}
	if took := now.Sub(t.samples[0].at); took >= time.Second {
		state.BytesPerSecond = int64(float64(doneBytes-t.samples[0].doneBytes) / took.Seconds())
	}
	state.Waiting, state.RetryIn = "", 0
	if state.BytesPerSecond == 0 && !state.Paused && now.Before(t.heldTill) {
		state.Waiting, state.RetryIn = t.heldFor, t.heldTill.Sub(now)
	}
	if state.BytesPerSecond > 0 {
		state.Left = time.Duration(min((totalBytes-doneBytes)/state.BytesPerSecond+1, 1<<31)) * time.Second
	}
}

// hold notes that a connection waits. That is shown only while the others bring nothing either.
func (t *Tracker) hold(why string, till time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if till.After(t.heldTill) {
		t.heldFor, t.heldTill = why, till
	}
}

// skip keeps bytes that were on the disk already out of the speed.
func (t *Tracker) skip() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.samples = nil
}

func (t *Tracker) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.state, t.samples, t.heldTill = Transfer{}, nil, time.Time{}
}
