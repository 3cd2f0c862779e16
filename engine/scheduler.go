package engine

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shale/engine/llama"
	"shale/engine/prefix"
	"shale/internal/fault"
)

// quietTime is how long the model must be idle before conversations are copied out of it in case of a crash.
const quietTime = 10 * time.Second

// scheduler is the goroutine that drives a model, with what it works on. docs/requests.md has the rules.
type scheduler struct {
	engine *Engine
	m      *model
	cache  *prefix.Cache
	queue  queue
	watch  watchdog

	wake    chan struct{} // the queue has changed, or an errand has ended
	calls   chan func()
	errands sync.WaitGroup
	done    chan struct{} // closed when the model is freed

	mustForget atomic.Bool // an idle slot may hold a forgotten conversation

	// Only that goroutine uses the fields below.
	slots    []*slot
	running  []*job        // oldest first
	changed  bool          // a waiting job may have a slot now
	drafting *job          // whose text the drafter has
	reader   int           // the slot that last read a prompt
	owed     time.Duration // to the replies, before a prompt is read on
	uses     int           // counts the jobs that have left a slot

	// The next pass of the replies. They are kept to be reused.
	writers   []*job
	sequences []*llama.Sequence
	tokens    []llama.Token

	snapshotBytes int64 // 0 until the first is taken
}

// start hands a loaded model to a goroutine of its own, which frees it once it is retired.
func (e *Engine) start(m *model) {
	s := &scheduler{
		engine: e, m: m, cache: e.openPrompts(m),
		wake: make(chan struct{}, 1), calls: make(chan func()), done: make(chan struct{}),
	}
	s.watch.stalled = make(chan struct{})
	for i := range m.runner.Sequences {
		s.slots = append(s.slots, &slot{index: i, sequence: m.runner.Slot(i)})
	}
	m.scheduler = s
	go s.run()
}

func (s *scheduler) run() {
	// Drivers keep state for each thread that calls them.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(s.done)
	stopWatching := s.watchForStalls()
	for s.m.alive.Err() == nil {
		s.attend()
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

func (s *scheduler) submit(j *job) error {
	defer signal(s.wake)
	return s.queue.add(j)
}

// withdraw ends a cancelled job at once if it waits for a slot. Otherwise the scheduler ends it.
func (s *scheduler) withdraw(j *job) {
	if s.queue.withdraw(j) {
		j.end(j.close("", j.ctx.Err()))
	}
	signal(s.wake)
}

// do runs f on the goroutine that drives the model, between two passes, and returns when it has.
func (m *model) do(ctx context.Context, f func()) error {
	s, done := m.scheduler, make(chan struct{})
	select {
	case s.calls <- func() { f(); close(done) }:
	case <-m.alive.Done():
		return errUnloaded()
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-done:
		return nil
	case <-s.watch.stalled:
		return errUnloaded()
	}
}

// between is do for the loaded model. It does not count as use of the model, and loads none.
func (e *Engine) between(ctx context.Context, f func(*model)) error {
	e.mu.Lock()
	m := e.model
	e.mu.Unlock()
	if m == nil {
		return errNoModel()
	}
	return m.do(ctx, func() { f(m) })
}

// attend takes what other goroutines have sent, without waiting.
func (s *scheduler) attend() {
	s.watch.beat()
	select {
	case <-s.wake:
		s.changed = true
	case f := <-s.calls:
		f()
	default:
	}
}

// wait blocks until there may be something to do.
func (s *scheduler) wait() {
	if s.changed {
		return
	}
	var quiet <-chan time.Time
	unsaved := -1
	if s.cache.Budget().DiskBytes > 0 && len(s.running) == 0 {
		unsaved = slices.IndexFunc(s.slots, func(sl *slot) bool { return !sl.offered && s.cache.Unsaved(sl.Tokens) })
	}
	if unsaved >= 0 {
		quiet = time.After(max(time.Until(s.slots[unsaved].left.Add(quietTime)), 0))
	}
	s.watch.rest()
	select {
	case <-s.wake:
		s.changed = true
	case f := <-s.calls:
		s.watch.beat()
		f()
	case <-quiet:
		s.watch.beat()
		s.slots[unsaved].offered = true
		s.park(s.slots[unsaved])
	case <-s.m.alive.Done():
	}
	s.watch.beat()
}

// reap ends the jobs that were cancelled, and lets those go on whose errand has ended.
func (s *scheduler) reap() {
	for _, sl := range s.slots {
		j := sl.job
		switch {
		case j == nil:
		case j.ctx.Err() != nil:
			s.finish(j, "", j.ctx.Err())
		case len(j.errand) > 0:
			then := <-j.errand
			j.dropErrand()
			then()
		}
	}
}

// sendOff runs slow work for a job on another goroutine, so that the other jobs go on. What it returns runs on the
// scheduler's, unless the job has left its slot by then.
func (s *scheduler) sendOff(j *job, work func(context.Context) (then func())) {
	ctx, cancel := context.WithCancel(j.ctx)
	errand := make(chan func(), 1)
	j.errand, j.abandon = errand, cancel
	s.errands.Go(func() {
		errand <- work(ctx)
		signal(s.wake)
	})
}

func (j *job) dropErrand() {
	if j.errand != nil {
		j.abandon()
		j.errand, j.abandon = nil, nil
	}
}

// admit gives the free slots to waiting jobs, as far as the context has room for them to grow a little.
func (s *scheduler) admit() {
	for s.changed && len(s.running) < len(s.slots) {
		room := s.room(nil)
		j := s.queue.next(func(j *job) bool {
			return len(s.running) == 0 || len(j.tokens)+min(j.limit-j.ReplyTokens, s.m.runner.Size()/16) <= room
		})
		switch {
		case j == nil:
			s.changed = false
		case j.ctx.Err() != nil:
			j.end(j.close("", j.ctx.Err()))
		default:
			s.place(j)
		}
	}
	s.changed = false
}

// step runs one pass, and reports whether there was one to run. Prompts take turns, and while any is read, the
// replies get a third of the time.
func (s *scheduler) step() bool {
	if len(s.running) == 0 {
		return false
	}
	s.makeRoom(0)
	var reader *job
	s.writers = s.writers[:0]
	for _, sl := range s.slots {
		switch j := sl.job; {
		case j == nil || j.errand != nil:
		case j.phase == PhaseWriting:
			s.writers = append(s.writers, j)
		case reader == nil || reader.slot.index <= s.reader && sl.index > s.reader:
			reader = j
		}
	}
	switch {
	case reader == nil && len(s.writers) == 0:
		return false
	case reader == nil:
		s.write()
	case len(s.writers) > 0 && s.owed > 0:
		began := time.Now()
		s.write()
		s.owed -= max(time.Since(began), time.Microsecond)
	default:
		began := time.Now()
		s.reader = reader.slot.index
		s.read(reader)
		s.owed = time.Since(began)/2 + 1
	}
	return true
}

// vacate takes a job out of its slot, whose conversation stays.
func (s *scheduler) vacate(j *job) {
	if j.dropErrand(); j.unwatch != nil {
		j.unwatch()
		j.unwatch = nil
	}
	if s.forgotten(j.slot) {
		s.mustForget.Store(true)
	}
	s.uses++
	j.slot.job, j.slot.used, j.slot.left, j.slot.offered = nil, s.uses, time.Now(), false
	s.running = slices.DeleteFunc(s.running, func(other *job) bool { return other == j })
	if j.slot, j.origin, s.changed = nil, (prefix.Hit{}), true; s.drafting == j {
		s.drafting = nil
	}
}

func (s *scheduler) finish(j *job, finish Finish, err error) {
	s.vacate(j)
	j.end(j.close(finish, err))
}

// putBack has a running job wait again. It goes on from its last token, with its sampler and stream as they are.
func (s *scheduler) putBack(j *job) {
	s.vacate(j)
	j.pause()
	s.queue.putBack(j)
	if j.ctx.Err() != nil { // its own call of withdraw may have come too early
		s.withdraw(j)
	}
}

// fail ends jobs for a fault of the model. A failed pass empties the context and a NaN would spread through it, so
// the other jobs start again from the prompt cache.
func (s *scheduler) fail(err error, jobs ...*job) {
	if errors.Is(err, fault.Invalid) {
		s.finish(jobs[0], "", err)
		return
	}
	s.m.runner.Clear()
	for _, sl := range s.slots {
		sl.Cut(0)
	}
	s.hold()
	for _, j := range jobs {
		s.cache.Drop(j.origin)
		s.finish(j, "", err)
	}
	for len(s.running) > 0 {
		s.putBack(s.running[len(s.running)-1])
	}
}

// shutDown ends every job, keeps the conversations for the disk, and frees the model.
func (s *scheduler) shutDown() {
	for _, j := range s.queue.close(errUnloaded()) {
		j.end(j.close("", errUnloaded()))
	}
	for len(s.running) > 0 {
		s.finish(s.running[0], "", errUnloaded())
	}
	if s.cache.Budget().DiskBytes > 0 && !s.watch.hasStalled() {
		for _, sl := range s.slots {
			s.park(sl)
		}
	}
	s.cache.Flush() // now, in case the driver hangs while the model is freed
	s.errands.Wait()
	s.slots, s.writers = nil, nil
	s.engine.remember(s.m)
	s.m.close()
}
