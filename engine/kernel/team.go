package kernel

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// idleSpin outlasts the gap between two layers.
	idleSpin = 3 * time.Millisecond
	// stallSpin outlasts any task. A longer wait means that the task's thread has lost its core, and needs this one.
	stallSpin = 150 * time.Microsecond
)

// Team computes jobs on several threads. One goroutine at a time may call its methods.
type Team struct {
	methods []method
	threads int
	batch   batch
	caller  worker

	unclaimed  counter // tasks; a thread that takes it below zero has got none
	unfinished counter // down tasks

	part           func(int) // of Each
	parts, undone  counter   // as unclaimed and unfinished
	work, progress *signal
	closed         atomic.Bool
	workers        sync.WaitGroup
}

// NewTeam returns a team of that many threads, the caller of Wait included, but no more than can run at once.
// An idle team sleeps.
func NewTeam(threads int) *Team {
	return newTeam(max(min(threads, runtime.GOMAXPROCS(0), runtime.NumCPU()), 1), chosen())
}

func newTeam(threads int, methods []method) *Team {
	t := &Team{methods: methods, threads: threads, work: newSignal(idleSpin), progress: newSignal(stallSpin)}
	t.batch.inputs = map[input][]byte{}
	for range threads - 1 {
		t.workers.Go(t.serve)
	}
	return t
}

// Start begins the jobs, after finishing any earlier ones, and returns at once. It has read the jobs and their In by
// then; the weights, biases and Out belong to the team until Wait returns. A token's result depends neither on the
// number of threads nor on the other tokens. Start panics if a type is not supported or a job's parts disagree.
func (t *Team) Start(jobs []Job) {
	t.Wait()
	t.unfinished.Store(int64(t.batch.plan(jobs, t.methods, t.threads)))
	t.unclaimed.Store(int64(len(t.batch.tasks)))
	t.work.notify()
}

// Wait joins in the remaining work and returns when all is done.
func (t *Team) Wait() {
	t.caller.drain(t)
	t.awaitZero(&t.unfinished)
}

// Each finishes any jobs, and then shares out the calls of part for every number below count. It is for other work
// between two layers that is too short to wake a thread for. A nil Team makes the calls itself.
func (t *Team) Each(count int, part func(int)) {
	if t == nil {
		for i := range count {
			part(i)
		}
		return
	}
	t.Wait()
	t.part = part
	t.undone.Store(int64(count))
	t.parts.Store(int64(count))
	t.work.notify()
	t.drainParts()
	t.awaitZero(&t.undone)
}

func (t *Team) drainParts() {
	for t.parts.Load() > 0 {
		if i := t.parts.Add(-1); i >= 0 {
			t.part(int(i))
			t.finish(&t.undone)
		}
	}
}

// Close finishes any jobs and ends the team's threads.
func (t *Team) Close() {
	t.Wait()
	t.closed.Store(true)
	t.work.notify()
	t.workers.Wait()
}

func (t *Team) serve() {
	w := new(worker)
	for !t.closed.Load() {
		w.drain(t)
		t.drainParts()
		t.work.await(func() bool { return t.unclaimed.Load() > 0 || t.parts.Load() > 0 || t.closed.Load() })
	}
}

// claim takes the next task, or returns the zero task. The batch cannot change until the task is finished.
func (t *Team) claim() task {
	left := int(t.unclaimed.Add(-1))
	if left < 0 {
		return task{}
	}
	return t.batch.tasks[len(t.batch.tasks)-1-left]
}

func (t *Team) finish(c *counter) {
	if c.Add(-1) == 0 {
		t.progress.notify()
	}
}

func (t *Team) awaitZero(c *counter) {
	for c.Load() > 0 {
		t.progress.await(func() bool { return c.Load() == 0 })
	}
}
