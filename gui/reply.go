package gui

import (
	"context"
	"strings"
	"sync"

	"shale/engine"
)

// reply carries a running request from the engine's goroutine to Fyne's. The engine never waits for the screen.
type reply struct {
	cancel context.CancelFunc

	mu               sync.Mutex // guards the rest
	thinking, answer strings.Builder
	state            replyState
}

// replyState is where a reply stands.
type replyState struct {
	heard bool // an event has come
	phase engine.EventKind
	usage engine.Usage

	ended  bool
	finish engine.Finish
	err    error // nil if the user stopped it
}

func (w *Window) generate(request engine.Request) *reply {
	ctx, cancel := context.WithCancel(w.ctx)
	r := &reply{cancel: cancel}
	w.work(func() {
		defer cancel()
		result, err := w.backend.Generate(ctx, request, func(event engine.Event) {
			r.hear(event)
			w.requestFrame()
		})
		if err != nil && ctx.Err() != nil {
			result.Finish, err = engine.FinishCancelled, nil
		}
		r.end(result, err)
	})
	return r
}

func (r *reply) hear(event engine.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state = replyState{heard: true, phase: event.Kind, usage: event.Usage}
	if event.Kind == engine.Thinking {
		r.thinking.WriteString(event.Text)
	} else {
		r.answer.WriteString(event.Text)
	}
}

func (r *reply) end(result engine.Result, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state.ended, r.state.finish, r.state.err = true, result.Finish, err
	if result.PromptTokens > 0 {
		r.state.usage = result.Usage
	}
}

// take returns the text that has come since the last call.
func (r *reply) take() (thinking, answer string, state replyState) {
	r.mu.Lock()
	defer r.mu.Unlock()
	thinking, answer = r.thinking.String(), r.answer.String()
	r.thinking.Reset()
	r.answer.Reset()
	return thinking, answer, r.state
}
