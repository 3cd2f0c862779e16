package gui

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"shale/engine"
	"shale/gui/chats"
	"shale/internal/fault"
)

// checkpointInterval is how much of a running reply a crash can take.
const checkpointInterval = 3 * time.Second

// reply carries a running request from the engine's goroutine to Fyne's. The engine never waits for the screen.
type reply struct {
	cancel context.CancelFunc

	mu               sync.Mutex // guards the rest
	thinking, answer strings.Builder
	now              replyState
}

// replyState is where a reply stands.
type replyState struct {
	thinking, answer string // all so far

	heard bool // an event has come
	phase engine.EventKind
	usage engine.Usage

	ended  bool
	finish engine.Finish // empty for a reply that a crash cut off
	err    error         // nil if the user stopped it
}

// generate answers the last turn of c. The question is on the disk before the model sees it, and the reply before it
// shows as ended.
func (p *chatPage) generate(c *conversation) *reply {
	w, last := p.window, c.length()-1
	ctx, cancel := context.WithCancel(w.ctx)
	r := &reply{cancel: cancel}
	var savedAt time.Time
	save := func(state replyState) {
		c.change(func(now *chats.Chat) { now.Turns[last].Reply = state.stored() })
		p.save(c)
		savedAt = time.Now()
	}
	w.work(func() {
		defer cancel()
		save(replyState{})
		var result engine.Result
		messages, err := c.messages(blind(w.backend.Stats()))
		if err == nil {
			result, err = w.backend.Generate(ctx, engine.Request{Messages: messages, Client: "chat", Owner: c.id}, func(event engine.Event) {
				r.hear(event)
				w.requestFrame()
				if event.Text != "" && time.Since(savedAt) >= checkpointInterval {
					save(r.state())
				}
			})
		}
		final := r.state().end(result, err, ctx.Err() != nil)
		if !c.accept(final, w.ctx.Err() != nil) {
			p.post(func() { p.restore(c, final.err) })
			return
		}
		save(final)
		r.set(final)
		p.post(p.list.redraw)
	})
	return r
}

func (r *reply) hear(event engine.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch event.Kind {
	case engine.Thinking:
		r.thinking.WriteString(event.Text)
	case engine.Answer:
		r.answer.WriteString(event.Text)
	default:
	}
	r.now = replyState{thinking: r.thinking.String(), answer: r.answer.String(), heard: true, phase: event.Kind, usage: event.Usage}
}

func (r *reply) set(state replyState) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.now = state
}

func (r *reply) state() replyState {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.now
}

func (s replyState) end(result engine.Result, err error, stopped bool) replyState {
	s.ended, s.finish = true, cmp.Or(result.Finish, engine.FinishStop)
	switch {
	case err != nil && stopped:
		s.finish = engine.FinishCancelled
	case err != nil:
		s.finish, s.err = engine.FinishFailed, err
	}
	if result.PromptTokens > 0 {
		s.usage = result.Usage
	}
	return s
}

func (s replyState) stored() chats.Reply {
	u := s.usage
	r := chats.Reply{
		Thinking: s.thinking, Answer: s.answer, Finish: string(s.finish), Model: u.Model,
		ContextTokens: u.ContextTokens, PromptTokens: u.PromptTokens, ReplyTokens: u.ReplyTokens, ReplyMillis: u.ReplyTime.Milliseconds(),
	}
	if s.err != nil {
		r.Cause, r.Remedy = fault.Explain(s.err)
	}
	return r
}

func storedState(r chats.Reply) replyState {
	s := replyState{thinking: r.Thinking, answer: r.Answer, ended: true, finish: engine.Finish(r.Finish), usage: engine.Usage{
		Model: r.Model, ContextTokens: r.ContextTokens, PromptTokens: r.PromptTokens, ReplyTokens: r.ReplyTokens,
		ReplyTime: time.Duration(r.ReplyMillis) * time.Millisecond,
	}}
	if r.Cause != "" {
		s.err = &fault.Error{Kind: fault.Runtime, Cause: r.Cause, Remedy: r.Remedy}
	}
	return s
}
