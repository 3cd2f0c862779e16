// Package sched drives a model: tokens in, tokens out. It has the slots, the queue, the use of the prompt cache and the
// drafts, and knows nothing of text or messages. docs/requests.md has its rules.
package sched

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"shale/engine/draft"
	"shale/engine/llama"
	"shale/engine/prefix"
	"shale/engine/runner"
	"shale/engine/watchdog"
	"shale/internal/fault"
)

// Config is the model that a scheduler drives.
type Config struct {
	Runner *runner.Runner
	// MostDrafts is how many drafts a pass can take back; 0 runs without drafts.
	MostDrafts int
	Clock      func() time.Duration // fine enough to time one pass

	Store   *prefix.Store // knows what must be forgotten
	Cache   *prefix.Cache // the model's own; the scheduler closes it
	FreeRAM func() (bytes int64, err error)

	// QuietTime is how long the model must be idle before conversations are copied out of it in case of a crash.
	QuietTime time.Duration
	// StallTime is how long one pass may take. After that, Stalled is closed.
	StallTime time.Duration
	// Free is the last thing that the scheduler's goroutine does with the model. used says that it has read a prompt.
	Free func(used bool)
}

// Scheduler is the one goroutine that drives a model. Its exported methods are safe for concurrent use.
type Scheduler struct {
	config Config
	runner *runner.Runner
	cache  *prefix.Cache
	queue  queue
	watch  watchdog.Watchdog

	alive   context.Context
	wake    chan struct{} // the queue has changed, or a task has ended
	calls   chan func()
	tasks   sync.WaitGroup
	done    chan struct{}
	stalled chan struct{}

	mustForget atomic.Bool // an idle slot may hold a forgotten conversation

	// Only that goroutine uses the fields below.
	slots         []*slot
	running       []*job         // oldest first
	mayAdmit      bool           // a waiting job may have a slot now
	drafter       *draft.Drafter // nil without drafts
	drafting      *job           // whose text the drafter has
	lastPrefill   int            // the slot that last had a prefill pass
	sizeNeededAt  time.Time      // when a smaller context last would not have served
	decodeCredit  time.Duration  // what the replies get before the next prefill pass
	vacated       int            // counts the jobs that have left a slot
	prefilled     bool
	snapshotBytes int64 // 0 until the first is taken

	// The next decode pass. They are kept to be reused.
	decoding  []*job
	sequences []*llama.Sequence
	tokens    []llama.Token
}

// Start hands a model to a goroutine of its own. When alive ends, that ends every job and frees the model.
func Start(alive context.Context, c Config) *Scheduler {
	s := &Scheduler{
		config: c, runner: c.Runner, cache: c.Cache, alive: alive,
		wake: make(chan struct{}, 1), calls: make(chan func()), done: make(chan struct{}), stalled: make(chan struct{}),
	}
	for i := range s.runner.Sequences {
		s.slots = append(s.slots, &slot{index: i, sequence: s.runner.Slot(i)})
	}
	if c.MostDrafts > 0 {
		var head draft.Head
		if s.runner.HasHead() {
			head = s.guess
		}
		s.drafter = draft.New(c.MostDrafts, head, c.Clock)
	}
	go s.run()
	return s
}

// ErrClosed is the error of what a scheduler cannot do because its model is being freed.
func ErrClosed() error {
	return fault.New(fault.NoModel, "The model was unloaded before it had answered.").Fix("Send the request again once a model is loaded.")
}

// Submit queues a job. Unless it fails, the job's Output gets its End. Ending ctx stops the job within one pass.
func (s *Scheduler) Submit(ctx context.Context, asked Job) error {
	j := &job{Job: asked, ctx: ctx, tokens: asked.Prompt.Tokens}
	if err := s.queue.add(j); err != nil {
		return err
	}
	s.signal()
	context.AfterFunc(ctx, func() { s.withdraw(j) })
	return nil
}

// Do runs f on the scheduler's goroutine, between two passes, and returns when it has.
func (s *Scheduler) Do(ctx context.Context, f func()) error {
	done := make(chan struct{})
	call := func() {
		f()
		close(done)
	}
	select {
	case s.calls <- call:
	case <-s.alive.Done():
		return ErrClosed()
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-done:
		return nil
	case <-s.stalled:
		return ErrClosed()
	}
}

// Done is closed once the model is freed.
func (s *Scheduler) Done() <-chan struct{} { return s.done }

// Stalled is closed once a pass has taken StallTime. Nothing can end that pass, so the jobs may never get their End.
func (s *Scheduler) Stalled() <-chan struct{} { return s.stalled }

// Late reports whether the pass under way has taken far longer than any should.
func (s *Scheduler) Late() bool { return s.watch.Late() }

func (s *Scheduler) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// withdraw ends a cancelled job at once if it waits for a slot. Otherwise the scheduler's goroutine ends it.
func (s *Scheduler) withdraw(j *job) {
	if s.queue.withdraw(j) {
		j.end(j.ctx.Err())
	}
	s.signal()
}

func (s *Scheduler) run() {
	// Drivers keep state for each thread that calls them.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(s.done)
	stopWatching := s.watch.Start(s.config.StallTime, func() { close(s.stalled) })
	for s.alive.Err() == nil {
		s.poll()
		s.reap()
		s.forget()
		s.admit()
		if !s.step() {
			s.wait()
		}
	}
	s.shutDown()
	stopWatching()
	s.cache.Close()
}

// poll takes what other goroutines have sent, without waiting.
func (s *Scheduler) poll() {
	s.watch.Beat()
	select {
	case <-s.wake:
		s.mayAdmit = true
	case f := <-s.calls:
		f()
	default:
	}
}

// wait blocks until there may be something to do.
func (s *Scheduler) wait() {
	if s.mayAdmit {
		return
	}
	var quiet <-chan time.Time
	unsaved := s.unsavedSlot()
	if unsaved != nil {
		quiet = time.After(max(time.Until(unsaved.vacatedAt.Add(s.config.QuietTime)), 0))
	}
	s.watch.Idle()
	select {
	case <-s.wake:
		s.mayAdmit = true
	case f := <-s.calls:
		s.watch.Beat()
		f()
	case <-quiet:
		s.watch.Beat()
		unsaved.offered = true
		s.park(unsaved)
	case <-s.alive.Done():
	}
	s.watch.Beat()
}

// reap ends the jobs that were cancelled, and lets those go on whose task has ended.
func (s *Scheduler) reap() {
	for _, sl := range s.slots {
		j := sl.job
		switch {
		case j == nil:
		case j.ctx.Err() != nil:
			s.finish(j, j.ctx.Err())
		case j.task != nil && len(j.task.then) > 0:
			then := <-j.task.then
			j.dropTask()
			then()
		}
	}
}

// admit gives the free slots to waiting jobs, as far as the context has room for them to grow a little.
func (s *Scheduler) admit() {
	for s.mayAdmit && len(s.running) < len(s.slots) {
		room := s.room(nil)
		j := s.queue.next(func(j *job) bool {
			return len(s.running) == 0 || len(j.tokens)+min(j.Limit-j.replied, s.runner.Size()/16) <= room
		})
		switch {
		case j == nil:
			s.mayAdmit = false
		case j.ctx.Err() != nil:
			j.end(j.ctx.Err())
		default:
			s.place(j)
		}
	}
	s.mayAdmit = false
}

// step runs one pass, and reports whether there was one to run. Prompts take turns, and while any is being prefilled,
// the replies get a third of the time.
func (s *Scheduler) step() bool {
	if len(s.running) == 0 {
		return false
	}
	s.makeRoom(0)
	s.shrinkContext()
	var prompt *job
	s.decoding = s.decoding[:0]
	for _, sl := range s.slots {
		switch j := sl.job; {
		case j == nil || j.task != nil:
		case j.phase == Decode:
			s.decoding = append(s.decoding, j)
		case prompt == nil || prompt.slot.index <= s.lastPrefill && sl.index > s.lastPrefill:
			prompt = j
		}
	}
	switch {
	case prompt == nil && len(s.decoding) == 0:
		return false
	case prompt == nil:
		s.decode()
	case len(s.decoding) > 0 && s.decodeCredit > 0:
		began := time.Now()
		s.decode()
		s.decodeCredit -= max(time.Since(began), time.Microsecond)
	default:
		began := time.Now()
		s.lastPrefill = prompt.slot.index
		s.prefill(prompt)
		s.decodeCredit = time.Since(began)/2 + 1
	}
	return true
}
