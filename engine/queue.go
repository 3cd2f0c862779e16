package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"shale/fault"
)

// historyLength is how many finished requests Stats lists.
const historyLength = 50

// Generate answers a request, and returns when the reply has ended. It calls emit, which may be nil, on the caller's
// goroutine; a slow emit delays nobody else. Ending ctx stops the reply within one pass of the model.
func (e *Engine) Generate(ctx context.Context, r Request, emit func(Event)) (Result, error) {
	if err := r.Validate(); err != nil {
		return Result{Finish: FinishFailed}, err
	}
	if err := e.admit(); err != nil {
		return Result{Finish: FinishFailed}, err
	}
	var (
		result Result
		err    error
	)
	box := &mailbox{wake: make(chan struct{}, 1)}
	go func() {
		defer close(box.wake)
		result, err = e.serve(ctx, r, box.put)
	}()
	box.deliver(emit)
	return result, err
}

// Count returns the PromptTokens that Generate would report, also past the context. It waits for a load, but not
// for other requests.
func (e *Engine) Count(ctx context.Context, r Request) (int, error) {
	if err := r.Validate(); err != nil {
		return 0, err
	}
	for {
		m, err := e.current(ctx, func() {})
		if err != nil {
			return 0, err
		}
		p, ok, err := m.encode(r)
		if long, is := errors.AsType[*TooLongError](err); is {
			return long.PromptTokens, nil
		}
		if ok {
			return len(p.tokens), err
		}
	}
}

// Validate reports what is wrong with a request, whichever model would answer it.
func (r Request) Validate() error {
	switch {
	case len(r.Messages) == 0:
		return fault.New(fault.Invalid, "The request has no messages.").Fix("Send at least one.")
	case r.ThinkingBudget < 0:
		return fault.New(fault.Invalid, "The budget of %d thinking tokens is negative.", r.ThinkingBudget).Fix("Give a positive one, or none.")
	case r.TopLogprobs < 0 || r.TopLogprobs > MostTopLogprobs:
		return fault.New(fault.Invalid, "%d top logprobs is out of range.", r.TopLogprobs).Fix("Ask for 0 to %d.", MostTopLogprobs)
	case r.MaxTokens < 0:
		return fault.New(fault.Invalid, "The limit of %d reply tokens is negative.", r.MaxTokens).Fix("Give a positive one, or none.")
	}
	return r.Sampling.Validate()
}

func (e *Engine) admit() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.admitted > e.config.Queue {
		return fault.New(fault.Busy, "Shale is busy: %d requests are waiting already.", e.config.Queue).Fix("Try again in a moment.")
	}
	e.admitted++
	return nil
}

// serve takes an admitted request through the queue and its turn, and into the history.
func (e *Engine) serve(ctx context.Context, r Request, emit func(Event)) (Result, error) {
	record := Record{Began: time.Now(), Client: r.Client}
	m, p, err := e.await(ctx, r, emit)
	record.QueueTime = time.Since(record.Began)
	var result Result
	if err == nil {
		result, err = m.reply(ctx, r, p, func(event Event) {
			e.mu.Lock()
			e.working, e.active = true, event.Usage
			e.mu.Unlock()
			if event.Kind != silent {
				emit(event)
			}
		})
	}
	switch {
	case err != nil && errors.Is(err, ctx.Err()):
		result.Finish = FinishCancelled
	case err != nil:
		result.Finish = FinishFailed
	}
	record.Finish, record.Usage = result.Finish, result.Usage
	e.retire(record, m != nil)
	return result, err
}

// await returns a model with the turn held, and the prompt for it. A prompt that does not fit fails before it queues.
func (e *Engine) await(ctx context.Context, r Request, emit func(Event)) (*model, prompt, error) {
	for {
		m, err := e.current(ctx, func() { emit(Event{Kind: Waiting}) })
		if err != nil {
			return nil, prompt{}, err
		}
		p, ok, err := m.encode(r)
		if err != nil {
			return nil, p, err
		}
		if !ok {
			continue
		}
		emit(Event{Kind: Accepted, Usage: m.usage(p)})
		select {
		case e.turn <- struct{}{}:
		case <-ctx.Done():
			return nil, p, ctx.Err()
		}
		if m.alive.Err() != nil {
			<-e.turn
			return nil, p, errUnloaded()
		}
		return m, p, nil
	}
}

func errUnloaded() error {
	return fault.New(fault.NoModel, "The model was unloaded before it had answered.").Fix("Send the request again once a model is loaded.")
}

func (e *Engine) retire(r Record, hasTurn bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.admitted--
	if hasTurn {
		e.working = false
		<-e.turn
	}
	e.history = slices.Insert(e.history[:min(len(e.history), historyLength-1)], 0, r)
	e.notify(RequestEnded, r)
	t := &e.totals
	t.Requests++
	if r.Finish == FinishFailed {
		t.Failures++
	}
	t.PromptTokens += int64(r.ReadTokens)
	t.CachedTokens += int64(r.CachedTokens)
	t.ReplyTokens += int64(r.ReplyTokens)
	t.ReadTime += r.ReadTime
	t.ReplyTime += r.ReplyTime
}

// mailbox carries events from the model's goroutine to the caller's. It never blocks the sender; the context's size
// bounds what it can hold.
type mailbox struct {
	wake chan struct{} // closed after the last put

	mu     sync.Mutex
	events []Event
}

func (b *mailbox) put(event Event) {
	b.mu.Lock()
	b.events = append(b.events, event)
	b.mu.Unlock()
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

func (b *mailbox) deliver(emit func(Event)) {
	var batch []Event
	for range b.wake {
		b.mu.Lock()
		batch, b.events = b.events, batch[:0]
		b.mu.Unlock()
		for _, event := range batch {
			if emit != nil {
				emit(event)
			}
		}
	}
}
