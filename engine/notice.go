package engine

import (
	"context"
	"slices"
)

// NoticeKind says what a Notice reports.
type NoticeKind string

// The kinds of notice.
const (
	StateChanged NoticeKind = "state"
	RequestBegun NoticeKind = "request_begun" // it has a slot
	RequestEnded NoticeKind = "request_ended" // also one that never had a slot
)

// Notice is something that happened in the engine.
type Notice struct {
	Kind    NoticeKind
	State   State  // the engine's, at that moment
	Model   string // the id of the model that is loading, loaded or resting
	Err     error  // why the last load failed, as in Stats
	Request Record // for the notices of a request; Finish is empty at its beginning
	Missed  int    // how many notices before this one were dropped, since the subscriber was behind
}

// noticeBacklog is how far a subscriber may fall behind.
const noticeBacklog = 256

type subscriber struct {
	notices chan Notice
	missed  int
}

// Subscribe returns the notices from now on, and closes the channel when ctx ends. The engine never waits for a
// subscriber. Every Load sends a StateChanged with Loading as soon as requests would wait for it.
func (e *Engine) Subscribe(ctx context.Context) <-chan Notice {
	s := &subscriber{notices: make(chan Notice, noticeBacklog)}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.subscribers = append(e.subscribers, s)
	context.AfterFunc(ctx, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.subscribers = slices.DeleteFunc(e.subscribers, func(other *subscriber) bool { return other == s })
		close(s.notices)
	})
	return s.notices
}

// notify sends a notice. The caller holds e.mu.
func (e *Engine) notify(kind NoticeKind, r Record) {
	state, model := e.state()
	n := Notice{Kind: kind, State: state, Model: model.ID, Err: e.loadErr, Request: r}
	for _, s := range e.subscribers {
		n.Missed = s.missed
		select {
		case s.notices <- n:
			s.missed = 0
		default:
			s.missed++
		}
	}
}
