package gui

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"shale/engine"
	"shale/engine/chat"
	"shale/gui/chats"
	"shale/internal/fault"
)

// checkpointInterval is how much of a running reply a crash can take.
const checkpointInterval = 3 * time.Second

// reply carries a running request from the engine's goroutine to Fyne's. The engine never waits for the screen.
type reply struct {
	cancel context.CancelFunc
	begun  engine.Usage // of what was written before a Continue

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
	full   bool          // the context had no room for it, or for the rest of it
}

// generate answers the last turn of c, after what has been begun of its reply. The question is on the disk before the
// model sees it, and the reply before it shows as ended. The version before is as for answer.
func (p *chatPage) generate(c *conversation, begun replyState, before int) *reply {
	w, last, model := p.window, c.length()-1, p.modelOf(c)
	ctx, cancel := context.WithCancel(w.ctx)
	r := newReply(begun, cancel)
	var savedAt time.Time
	save := func(state replyState) {
		c.change(func(now *chats.Chat) { now.Turns[last].Reply = state.stored() })
		p.save(c)
		savedAt = time.Now()
	}
	w.work(func() {
		defer cancel()
		save(begun)
		var result engine.Result
		request, err := p.request(c.snapshot(), model)
		if err == nil {
			result, err = w.backend.Generate(ctx, request, func(event engine.Event) {
				r.hear(event)
				w.requestFrame()
				if event.Text != "" && time.Since(savedAt) >= checkpointInterval {
					save(r.state())
				}
			})
		}
		final := r.end(result, err, ctx.Err() != nil)
		save(final)
		if before >= 0 && final.cameToNothing() {
			p.post(func() {
				r.set(final)
				p.withdraw(c, before, final.err)
			})
		} else {
			r.set(final)
		}
		p.post(p.list.redraw)
	})
	return r
}

// request asks for the reply to a chat's last turn, or for the rest of it. It reads the disk.
func (p *chatPage) request(c chats.Chat, model chatModel) (engine.Request, error) {
	last := c.Turns[len(c.Turns)-1]
	messages, err := p.store.Prompt(c, len(c.Turns)-1, last.Message, model.blind())
	r := engine.Request{Messages: messages, Client: "chat", Owner: c.ID, Effort: effortOf(c.Options), MaxTokens: c.Options.MaxTokens}
	r.Model = model.requested()
	r.Sampling.Temperature = c.Options.Temperature
	if last.Reply.Answer != "" {
		r.Continue = true
		r.Messages = append(r.Messages, chat.Message{Role: chat.Assistant, Text: last.Reply.Answer, Thinking: last.Reply.Thinking})
	}
	return r, err
}

func newReply(begun replyState, cancel context.CancelFunc) *reply {
	r := &reply{cancel: cancel, begun: begun.usage, now: begun}
	r.thinking.WriteString(begun.thinking)
	r.answer.WriteString(begun.answer)
	return r
}

// total counts what was written before a Continue as a part of the reply, and not of the prompt.
func (r *reply) total(u engine.Usage) engine.Usage {
	if u.ContextTokens == 0 {
		return r.begun
	}
	u.PromptTokens = max(0, u.PromptTokens-r.begun.ReplyTokens)
	u.ReplyTokens += r.begun.ReplyTokens
	u.ReplyTime += r.begun.ReplyTime
	return u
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
	r.now = replyState{thinking: r.thinking.String(), answer: r.answer.String(), heard: true, phase: event.Kind, usage: r.total(event.Usage)}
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

// end returns the state in which a reply is left.
func (r *reply) end(result engine.Result, err error, stopped bool) replyState {
	s := r.state()
	s.ended, s.finish = true, cmp.Or(result.Finish, engine.FinishStop)
	if result.PromptTokens > 0 {
		s.usage = r.total(result.Usage)
	}
	switch long, tooLong := errors.AsType[*engine.TooLongError](err); {
	case err == nil:
		s.full = s.finish == engine.FinishLength && result.PromptTokens+result.ReplyTokens >= result.ContextTokens
	case stopped:
		s.finish = engine.FinishCancelled
	case tooLong:
		s.finish, s.full = engine.FinishFailed, true
		s.usage.PromptTokens, s.usage.ContextTokens = max(0, long.PromptTokens-r.begun.ReplyTokens), long.ContextTokens
	default:
		s.finish, s.err = engine.FinishFailed, err
	}
	return s
}

// cameToNothing reports that a reply was stopped or failed before any of its answer. A full context has its own ways on.
func (s replyState) cameToNothing() bool {
	return s.answer == "" && !s.full && (s.err != nil || s.finish == engine.FinishCancelled)
}

func (s replyState) stored() chats.Reply {
	u := s.usage
	r := chats.Reply{
		Thinking: s.thinking, Answer: s.answer, Finish: string(s.finish), Full: s.full, Model: u.Model,
		ContextTokens: u.ContextTokens, PromptTokens: u.PromptTokens, ReplyTokens: u.ReplyTokens, ReplyMillis: u.ReplyTime.Milliseconds(),
	}
	if s.err != nil {
		r.Cause, r.Remedy = plainWords(s.err)
	}
	return r
}

func storedState(r chats.Reply) replyState {
	s := replyState{thinking: r.Thinking, answer: r.Answer, ended: true, finish: engine.Finish(r.Finish), full: r.Full, usage: engine.Usage{
		Model: r.Model, ContextTokens: r.ContextTokens, PromptTokens: r.PromptTokens, ReplyTokens: r.ReplyTokens,
		ReplyTime: time.Duration(r.ReplyMillis) * time.Millisecond,
	}}
	if r.Cause != "" {
		s.err = &fault.Error{Kind: fault.Runtime, Cause: r.Cause, Remedy: r.Remedy}
	}
	return s
}
