package models

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"shale/engine"
	"shale/internal/fault"
)

// historyLength is how many finished requests Stats lists.
const historyLength = 50

// request is a request from its admission to its end. The pool's lock guards it.
type request struct {
	engine.Ticket
	entry  *entry // nil if there is no default to take it
	client string
	caller string
	owner  string
	cancel context.CancelFunc
	ended  bool
}

// Generate answers a request with the model that it names, or else the default, and returns when the reply has ended.
// It calls emit, which may be nil, on the caller's goroutine; a slow emit delays nobody else, not even another model.
func (p *Pool) Generate(ctx context.Context, r engine.Request, emit func(engine.Event)) (engine.Result, error) {
	if emit == nil {
		emit = func(engine.Event) {}
	}
	failed := engine.Result{Finish: engine.FinishFailed}
	if err := r.Validate(); err != nil {
		return failed, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	named, err := p.resolveWriter(r.Model)
	if err != nil {
		return failed, err
	}
	q, err := p.admit(r, named, cancel)
	if err != nil {
		return failed, err
	}
	// A server recovers from a panic in emit or in a template, and neither the place nor the lease may stay taken then.
	defer func() { p.end(q, q.unanswered(failed.Finish), nil) }()
	lease, err := p.acquire(ctx, named, func() { emit(engine.Event{Kind: engine.Waiting}) })
	if err != nil {
		if ctx.Err() != nil {
			failed.Finish = engine.FinishCancelled
		}
		return failed, err
	}
	defer lease.release()

	reply := lease.model.Submit(ctx, q.Ticket, r)
	var follower sync.WaitGroup
	follower.Go(func() { p.follow(q, lease, reply) })
	defer follower.Wait()
	return reply.Stream(emit)
}

// Count returns the length of a request's prompt. Like Generate, it loads the model if need be.
func (p *Pool) Count(ctx context.Context, r engine.Request) (int, error) {
	if err := r.Validate(); err != nil {
		return 0, err
	}
	model, release, err := p.Acquire(ctx, r.Model)
	if err != nil {
		return 0, err
	}
	defer release()
	return model.Count(ctx, r)
}

// Forget ends the requests of a Request.Owner, and removes all that they have left in the prompt cache of any model,
// loaded or not. It waits for the disk, but never for a model.
func (p *Pool) Forget(owner string) error {
	p.mu.Lock()
	for _, q := range p.requests {
		if q.owner == owner {
			q.cancel()
		}
	}
	p.mu.Unlock()
	return p.Prompts().Forget(owner)
}

// admit gives a request a place. Each loaded model has its own places, and all others share one queue. Past the queue's
// length, a quarter as many places again go to callers that have none, so that one caller cannot shut the others out.
func (p *Pool) admit(r engine.Request, named *entry, cancel context.CancelFunc) (*request, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	q := &request{entry: cmp.Or(named, p.front()), client: r.Client, caller: r.CallerName(), owner: r.Owner, cancel: cancel}
	slots := 1
	if q.entry != nil {
		slots = max(q.entry.info.Parallel, 1)
	}
	taken, isNew := 0, true
	for _, other := range p.requests {
		if other.entry == q.entry || !other.hasModel() && !q.hasModel() {
			taken++
			isNew = isNew && other.caller != q.caller
		}
	}
	places := p.config.Queue + slots
	if isNew {
		places += p.config.Queue / 4
	}
	if taken >= places {
		return nil, fault.New(fault.Busy, "Shale is busy: %d requests are waiting already.", taken-slots).Fix("Try again in a moment.")
	}
	p.lastID++
	q.Ticket = p.Prompts().Ticket(p.lastID, r)
	p.requests = append(p.requests, q)
	return q, nil
}

func (q *request) hasModel() bool { return q.entry != nil && q.entry.model != nil }

// unanswered is the record of a request that no model has seen.
func (q *request) unanswered(finish engine.Finish) engine.Record {
	return engine.Record{ID: q.ID, Began: q.Arrived, Client: q.client, Finish: finish, QueueTime: time.Since(q.Arrived)}
}

// follow tells the subscribers of a reply, and frees its place and its lease as soon as the model is done with it.
func (p *Pool) follow(q *request, lease lease, reply *engine.Reply) {
	e := lease.entry
	p.mu.Lock()
	q.entry = e
	p.mu.Unlock()
	select {
	case <-reply.Started():
	case <-reply.Ended():
	}
	var ranOn *entry
	select {
	case <-reply.Started():
		ranOn = e
		p.begin(e, reply.Record())
	default:
	}
	<-reply.Ended()
	lease.release()
	p.end(q, reply.Record(), ranOn)
}

func (p *Pool) begin(e *entry, record engine.Record) {
	record.Finish = ""
	p.mu.Lock()
	defer p.mu.Unlock()
	e.running++
	if e.running == 1 {
		p.notifyState(e)
	}
	p.notifyRequest(RequestBegun, record)
}

// end takes a request into the history. The first call counts. ranOn is nil for one that never had a slot.
func (p *Pool) end(q *request, record engine.Record, ranOn *entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if q.ended {
		return
	}
	q.ended = true
	p.requests = slices.DeleteFunc(p.requests, func(other *request) bool { return other == q })
	p.history = slices.Insert(p.history[:min(len(p.history), historyLength-1)], 0, record)
	p.totals.Add(record)
	p.notifyRequest(RequestEnded, record)
	if ranOn == nil {
		return
	}
	ranOn.running--
	if ranOn.running == 0 {
		p.notifyState(ranOn)
	}
}
