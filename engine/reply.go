package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"shale/engine/sched"
	"shale/internal/fault"
)

// Reply is a request that a model has been given.
type Reply struct {
	model   *Model
	owner   string
	parent  context.Context // the caller's
	ctx     context.Context
	cancel  context.CancelCauseFunc // ends it as its caller could, but with that error
	box     mailbox
	started chan struct{}
	ended   chan struct{}

	// The model's lock guards these.
	status    Running
	queueTime time.Duration // 0 until it has a slot
	outcome   *outcome      // nil until it has ended
}

type outcome struct {
	finish   Finish
	stopText string
	err      error
}

func (m *Model) newReply(ctx context.Context, t Ticket, request Request) *Reply {
	r := &Reply{
		model: m, owner: request.Owner, parent: ctx, started: make(chan struct{}), ended: make(chan struct{}),
		status: Running{ID: t.ID, Began: t.Arrived, Client: request.Client},
	}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	r.box.wake = make(chan struct{}, 1)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.replies = append(m.replies, r)
	return r
}

// Started is closed when the reply first gets a slot, which one that fails or is cancelled may never do.
func (r *Reply) Started() <-chan struct{} { return r.started }

// Ended is closed when the model is done with the reply, however slowly Stream passes it on.
func (r *Reply) Ended() <-chan struct{} { return r.ended }

// Record is the reply so far, without its text.
func (r *Reply) Record() Record {
	r.model.mu.Lock()
	defer r.model.mu.Unlock()
	s := r.status
	record := Record{ID: s.ID, Began: s.Began, Client: s.Client, QueueTime: r.queueTime, Usage: s.Usage}
	if r.outcome != nil {
		record.Finish = r.outcome.finish
	}
	return record
}

// Stream calls emit, which may be nil, with each event, and returns when the reply has ended.
func (r *Reply) Stream(emit func(Event)) (Result, error) {
	defer r.cancel(nil)
	var c collector
	r.box.deliver(func(event Event) {
		c.add(event)
		if emit != nil {
			emit(event)
		}
	})
	result := c.Result
	result.Thinking = c.thinking.String()
	result.Answer = c.answer.String()
	result.Finish = r.outcome.finish
	result.StopText = r.outcome.stopText
	result.Usage = r.status.Usage
	// A file that changed during the reply may have turned the end of it into noise.
	if outage := r.model.checkFiles(); outage != nil && r.parent.Err() == nil {
		result.Finish = FinishFailed
		return result, outage
	}
	return result, r.outcome.err
}

// collector joins a request's events into its result.
type collector struct {
	Result
	thinking, answer strings.Builder
}

func (c *collector) add(event Event) {
	switch event.Kind {
	case Thinking:
		c.thinking.WriteString(event.Text)
	case Answer:
		c.answer.WriteString(event.Text)
	case CallEnded:
		c.Calls = append(c.Calls, event.Call)
	case Scored:
		c.Logprobs = append(c.Logprobs, *event.Logprob)
	default:
	}
}

// accept says that the prompt is valid and fits.
func (r *Reply) accept(maxTokens int, u Usage) {
	r.model.mu.Lock()
	r.status.MaxTokens = maxTokens
	r.model.mu.Unlock()
	r.emit("", Event{Kind: Accepted, Usage: u})
}

// emit publishes the reply's counts, and passes the event on unless it is silent.
func (r *Reply) emit(phase sched.Phase, event Event) {
	r.model.mu.Lock()
	if r.outcome == nil {
		r.status.Phase = phase
		r.status.Usage = event.Usage
	}
	r.model.mu.Unlock()
	if event.Kind != silent {
		r.box.put(event)
	}
}

// run shows the reply as running.
func (r *Reply) run(slot int) {
	m := r.model
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.outcome != nil {
		return
	}
	r.status.Slot = slot
	r.status.Phase = sched.Prefill
	m.running = append(m.running, r)
	if r.queueTime == 0 {
		r.queueTime = max(time.Since(r.status.Began), 1)
		close(r.started)
	}
}

// wait shows the reply as waiting again.
func (r *Reply) wait() {
	r.model.mu.Lock()
	defer r.model.mu.Unlock()
	r.model.running = without(r.model.running, r)
}

// end lets Stream return. Any goroutine may call it; the first call counts.
func (r *Reply) end(o outcome) {
	if cause := context.Cause(r.ctx); o.err != nil && errors.Is(cause, fault.Unavailable) {
		o.err = cause
	}
	switch {
	case o.err != nil && errors.Is(o.err, r.ctx.Err()):
		o.finish = FinishCancelled
	case o.err != nil:
		o.finish = FinishFailed
	}
	m := r.model
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.outcome != nil {
		return
	}
	r.outcome = &o
	if r.queueTime == 0 {
		r.queueTime = time.Since(r.status.Began)
	}
	m.replies = without(m.replies, r)
	m.running = without(m.running, r)
	close(r.ended)
	r.box.close()
}

func without(replies []*Reply, r *Reply) []*Reply {
	return slices.DeleteFunc(replies, func(other *Reply) bool { return other == r })
}
