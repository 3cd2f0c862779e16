package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"shale/internal/fault"
)

// Generate answers a request, and returns when the reply has ended. It calls emit, which may be nil, on the caller's
// goroutine; a slow emit delays nobody else. Ending ctx stops the reply within one pass of the model.
func (e *Engine) Generate(ctx context.Context, r Request, emit func(Event)) (Result, error) {
	if emit == nil {
		emit = func(Event) {}
	}
	if err := r.Validate(); err != nil {
		return Result{Finish: FinishFailed}, err
	}
	j, err := e.admit(ctx, r)
	if err != nil {
		return Result{Finish: FinishFailed}, err
	}
	defer j.abort(nil)
	s, err := e.enqueue(j, r, emit)
	if err == nil {
		defer context.AfterFunc(j.ctx, func() { s.withdraw(j) })()
	}
	var c collector
	j.box.deliver(func(event Event) {
		c.add(event)
		emit(event)
	})
	c.Thinking, c.Answer = c.thinking.String(), c.answer.String()
	c.Finish, c.StopText, c.Usage = j.outcome.finish, j.outcome.stopText, j.status.Usage
	// A file that changed during the reply may have turned the end of it into noise.
	if j.model != nil {
		if outage := e.checkFiles(j.model); outage != nil && ctx.Err() == nil {
			c.Finish = FinishFailed
			return c.Result, outage
		}
	}
	return c.Result, j.outcome.err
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

// Count returns the PromptTokens that Generate would report, also past the context. For a prompt too long to be counted,
// it returns a TooLongError. It waits for a load, but not for other replies.
func (e *Engine) Count(ctx context.Context, r Request) (int, error) {
	if err := r.Validate(); err != nil {
		return 0, err
	}
	var p prompt
	var err error
	for again := true; again; {
		again = false
		err = e.withVocabulary(ctx, func() {}, func(m *model) (err error) {
			p, err = m.encode(ctx, r)
			again = err != nil && m.alive.Err() != nil // a count holds no place, so the model may be put to rest under it
			return err
		})
	}
	if long, ok := errors.AsType[*TooLongError](err); ok && !long.MoreThan {
		return long.PromptTokens, nil
	}
	return len(p.tokens), err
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

// admit gives a request a place. Past the queue's length, a quarter as many places again go to callers that have none,
// so that one caller cannot shut the others out.
func (e *Engine) admit(ctx context.Context, r Request) (*job, error) {
	caller := cmp.Or(r.Caller, r.Client)
	e.mu.Lock()
	defer e.mu.Unlock()
	places := e.config.Queue + e.slots
	if !slices.ContainsFunc(e.admitted, func(j *job) bool { return j.caller == caller }) {
		places += e.config.Queue / 4
	}
	if len(e.admitted) >= places {
		return nil, fault.New(fault.Busy, "Shale is busy: %d requests are waiting already.", len(e.admitted)-e.slots).Fix("Try again in a moment.")
	}
	e.lastID++
	j := &job{engine: e, caller: caller, status: Running{ID: e.lastID, Began: time.Now(), Client: r.Client}}
	j.ctx, j.abort = context.WithCancelCause(ctx)
	j.owner, j.stamp = r.Owner, e.prompts.Stamp(r.Owner)
	j.box.wake = make(chan struct{}, 1)
	e.admitted = append(e.admitted, j)
	return j, nil
}

// enqueue hands a job to the model's scheduler, or ends it. A prompt that does not fit fails before it queues.
func (e *Engine) enqueue(j *job, r Request, emit func(Event)) (s *scheduler, err error) {
	// A server recovers from a panic in emit or in a template, and the job's place must not stay taken then.
	err = fault.New(fault.Runtime, "The request could not be prepared.").Fix("Report this as a bug.")
	defer func() {
		if err != nil {
			j.end(outcome{err: err})
		}
	}()
	err = e.withVocabulary(j.ctx, func() { emit(Event{Kind: Waiting}) }, func(m *model) (err error) {
		if err := cmp.Or(e.checkFiles(m), e.assign(j, m)); err != nil {
			return err
		}
		if j.prompt, err = m.encode(j.ctx, r); err != nil {
			return err
		}
		if r.Replay != nil {
			r.Replay.replace(&j.prompt)
		}
		if j.reply, err = m.newReply(r, j.prompt, e.config.Script, j.emit); err != nil {
			return err
		}
		e.mu.Lock()
		j.status.MaxTokens = j.limit
		e.mu.Unlock()
		j.emit(Event{Kind: Accepted, Usage: j.Usage})
		s = m.scheduler
		return s.submit(j)
	})
	return s, err
}

// withVocabulary calls use with a model whose vocabulary stays until it returns.
func (e *Engine) withVocabulary(ctx context.Context, waiting func(), use func(*model) error) error {
	for {
		m, err := e.current(ctx, waiting)
		if err != nil {
			return err
		}
		if m.vocabulary.RLock(); m.alive.Err() == nil {
			defer m.vocabulary.RUnlock()
			return use(m)
		}
		m.vocabulary.RUnlock()
	}
}

func errUnloaded() error {
	return fault.New(fault.NoModel, "The model was unloaded before it had answered.").Fix("Send the request again once a model is loaded.")
}
