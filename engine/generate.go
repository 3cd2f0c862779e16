package engine

import (
	"cmp"
	"context"
	"errors"

	"shale/engine/sched"
	"shale/internal/fault"
)

// Generate answers a request, and returns when the reply has ended. It calls emit, which may be nil, on the caller's
// goroutine; a slow emit delays nobody else. Ending ctx stops the reply within one pass of the model.
func (m *Model) Generate(ctx context.Context, r Request, emit func(Event)) (Result, error) {
	if err := r.Validate(); err != nil {
		return Result{Finish: FinishFailed}, err
	}
	return m.Submit(ctx, m.config.Prompts.Ticket(0, r), r).Stream(emit)
}

// Submit is the first half of Generate, for a valid request: it makes the prompt and queues it. If that fails, as for
// a prompt that does not fit, the reply has ended already. The caller calls its Stream.
func (m *Model) Submit(ctx context.Context, t Ticket, r Request) *Reply {
	reply := m.newReply(ctx, t, r)
	// A server recovers from a panic in a template, and the reply must not count as waiting then.
	err := fault.New(fault.Runtime, "The request could not be prepared.").Fix("Report this as a bug.")
	defer func() {
		if err != nil {
			reply.end(outcome{err: err})
		}
	}()
	err = m.withVocabulary(func() error { return m.enqueue(reply, t, r) })
	return reply
}

func (m *Model) enqueue(reply *Reply, t Ticket, r Request) error {
	if err := cmp.Or(m.checkFiles(), m.trouble()); err != nil {
		return err
	}
	p, err := m.encode(reply.ctx, r)
	if err != nil {
		return err
	}
	if r.Replay != nil {
		r.Replay.replace(&p)
	}
	out, err := m.newOutput(r, p, reply)
	if err != nil {
		return err
	}
	reply.accept(out.limit, out.Usage)
	return m.sched.Submit(reply.ctx, sched.Job{
		Prompt: p.forScheduler(), Limit: out.limit, Caller: r.CallerName(), Stamp: t.stamp, Drafts: r.Replay.drafts(), Output: out,
	})
}

// trouble says why the model takes no request now.
func (m *Model) trouble() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return cmp.Or(m.lost, m.outage)
}

// Count returns the PromptTokens that Generate would report, also past the context. For a prompt too long to be counted,
// it returns a TooLongError. It does not wait for other replies.
func (m *Model) Count(ctx context.Context, r Request) (int, error) {
	if err := r.Validate(); err != nil {
		return 0, err
	}
	var p prompt
	err := m.withVocabulary(func() (err error) {
		p, err = m.encode(ctx, r)
		return err
	})
	if long, ok := errors.AsType[*TooLongError](err); ok && !long.MoreThan {
		return long.PromptTokens, nil
	}
	return len(p.tokens), err
}

// withVocabulary is holdVocabulary for what needs a model that writes.
func (m *Model) withVocabulary(use func() error) error {
	if m.embedder != nil {
		return ErrOnlyEmbeds(m.info.ID)
	}
	return m.holdVocabulary(use)
}

// holdVocabulary keeps the model's vocabulary from being freed while use runs.
func (m *Model) holdVocabulary(use func() error) error {
	m.vocabulary.RLock()
	defer m.vocabulary.RUnlock()
	if m.alive.Err() != nil {
		return sched.ErrClosed()
	}
	return use()
}

func (m *Model) cancelRepliesOf(owner string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.replies {
		if r.owner == owner {
			r.cancel(context.Canceled)
		}
	}
}
