package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"shale/engine/prefix"
	"shale/internal/fault"
)

// historyLength is how many finished requests Stats lists.
const historyLength = 50

// job is a request from its admission to its end.
type job struct {
	engine *Engine
	ctx    context.Context
	abort  context.CancelCauseFunc // ends it as its caller could, but with that error
	caller string
	owner  string
	stamp  prefix.Stamp
	box    mailbox
	round  int // guarded by the queue's lock

	// The engine's lock guards these.
	model     *model // nil while it waits for a load
	status    Running
	queueTime time.Duration // 0 until it has a slot
	outcome   *outcome      // nil until it has ended

	// Only the goroutine that drives the model uses these, or whoever has taken the job out of the queue.
	prompt
	*reply
	slot    *slot
	phase   Phase
	placed  time.Time    // when it got its slot
	cuts    []prefix.Cut // those still ahead
	origin  prefix.Hit   // the parked conversation that it was restored from, if any
	errand  chan func()  // set while it waits for another goroutine, which sends what to do next
	abandon func()       // cancels the errand
	unwatch func()       // ends watchPictures
}

type outcome struct {
	finish   Finish
	stopText string
	err      error
}

// emit publishes a job's counts, and passes the event on unless it is silent.
func (j *job) emit(event Event) {
	e := j.engine
	e.mu.Lock()
	if j.outcome == nil {
		j.status.Phase, j.status.Usage = j.phase, event.Usage
	}
	e.mu.Unlock()
	if event.Kind != silent {
		j.box.put(event)
	}
}

// begin shows a job as running.
func (j *job) begin(slot int) {
	e := j.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if j.outcome != nil {
		return
	}
	j.status.Slot, j.status.Phase = slot, PhaseReading
	if e.running = append(e.running, j); len(e.running) == 1 {
		e.notify(StateChanged, Record{})
	}
	if j.queueTime == 0 {
		j.queueTime = max(time.Since(j.status.Began), 1)
		e.notify(RequestBegun, j.record())
	}
}

// pause shows a job as waiting again.
func (j *job) pause() {
	j.engine.mu.Lock()
	defer j.engine.mu.Unlock()
	j.leave()
}

// leave needs the engine's lock held.
func (j *job) leave() {
	e := j.engine
	if i := slices.Index(e.running, j); i >= 0 {
		if e.running = slices.Delete(e.running, i, i+1); len(e.running) == 0 {
			e.notify(StateChanged, Record{})
		}
	}
}

// record needs the engine's lock held.
func (j *job) record() Record {
	s := j.status
	return Record{ID: s.ID, Began: s.Began, Client: s.Client, QueueTime: j.queueTime, Usage: s.Usage}
}

// end takes a job into the history, and lets its Generate return. Any goroutine may call it; the first call counts.
func (j *job) end(o outcome) {
	if cause := context.Cause(j.ctx); o.err != nil && errors.Is(cause, fault.Unavailable) {
		o.err = cause
	}
	switch {
	case o.err != nil && errors.Is(o.err, j.ctx.Err()):
		o.finish = FinishCancelled
	case o.err != nil:
		o.finish = FinishFailed
	}
	e := j.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if j.outcome != nil {
		return
	}
	j.outcome = &o
	if j.queueTime == 0 {
		j.queueTime = time.Since(j.status.Began)
	}
	r := j.record()
	r.Finish = o.finish
	e.admitted = slices.DeleteFunc(e.admitted, func(other *job) bool { return other == j })
	e.history = slices.Insert(e.history[:min(len(e.history), historyLength-1)], 0, r)
	e.totals.add(r)
	e.notify(RequestEnded, r)
	j.leave()
	e.touch()
	j.box.close()
}

func (t *Totals) add(r Record) {
	t.Requests++
	if r.Finish == FinishFailed {
		t.Failures++
	}
	t.PromptTokens += int64(r.ReadTokens)
	t.CachedTokens += int64(r.CachedTokens)
	t.ReplyTokens += int64(r.ReplyTokens)
	t.DraftTokens += int64(r.DraftTokens)
	t.AcceptedTokens += int64(r.AcceptedTokens)
	t.ReadTime += r.ReadTime
	t.ReplyTime += r.ReplyTime
}

// mailbox carries events from the model's goroutine to the caller's. It never blocks the sender; the context's size
// bounds what it can hold.
type mailbox struct {
	wake chan struct{}

	mu     sync.Mutex
	events []Event
	closed bool
}

func (b *mailbox) put(event Event) {
	b.mu.Lock()
	if !b.closed {
		b.events = append(b.events, event)
	}
	b.mu.Unlock()
	signal(b.wake)
}

func (b *mailbox) close() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	signal(b.wake)
}

// deliver passes on the events until the box is closed.
func (b *mailbox) deliver(emit func(Event)) {
	var batch []Event
	for closed := false; !closed; {
		<-b.wake
		b.mu.Lock()
		batch, b.events, closed = b.events, batch[:0], b.closed
		b.mu.Unlock()
		for _, event := range batch {
			emit(event)
		}
	}
}

// signal wakes the reader of a channel with room for one, without waiting.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
