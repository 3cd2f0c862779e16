package models

import (
	"context"
	"slices"

	"shale/engine"
)

// NoticeKind says what a Notice reports.
type NoticeKind string

// The kinds of notice.
const (
	StateChanged NoticeKind = "state"         // of the default model
	OtherChanged NoticeKind = "other_model"   // the same for another model
	RequestBegun NoticeKind = "request_begun" // it has a slot
	RequestEnded NoticeKind = "request_ended" // also one that never had a slot
)

// Notice is something that happened in the pool.
type Notice struct {
	Kind NoticeKind
	// Model is the default model's name while that is loading, loaded or suspended. With OtherChanged, it is the other's.
	Model   string
	State   engine.State  // Model's, at that moment
	Err     error         // why the last load failed, as in Stats
	Request engine.Record // for the notices of a request; Finish is empty at its beginning
	Missed  int           // how many notices before this one were dropped, since the subscriber was behind
}

// noticeBacklog is how far a subscriber may fall behind.
const noticeBacklog = 256

type subscriber struct {
	notices chan Notice
	missed  int
}

// Subscribe returns the notices from now on, and closes the channel when ctx ends. The pool never waits for a subscriber.
func (p *Pool) Subscribe(ctx context.Context) <-chan Notice {
	s := &subscriber{notices: make(chan Notice, noticeBacklog)}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.subscribers = append(p.subscribers, s)
	context.AfterFunc(ctx, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.subscribers = slices.DeleteFunc(p.subscribers, func(other *subscriber) bool { return other == s })
		close(s.notices)
	})
	return s.notices
}

// notifyState, like the functions below, needs p.mu held.
func (p *Pool) notifyState(e *entry) {
	if e == p.front() {
		p.notify(p.noticeOfDefault(StateChanged))
	} else {
		p.notify(Notice{Kind: OtherChanged, Model: e.Name, State: p.state(e)})
	}
}

func (p *Pool) notifyRequest(kind NoticeKind, record engine.Record) {
	n := p.noticeOfDefault(kind)
	n.Request = record
	p.notify(n)
}

func (p *Pool) noticeOfDefault(kind NoticeKind) Notice {
	e := p.front()
	n := Notice{Kind: kind, State: p.state(e), Err: p.failure.err}
	if e != nil && (e.model != nil || e.load != nil || p.wakes) {
		n.Model = e.Name
	}
	return n
}

func (p *Pool) notify(n Notice) {
	for _, s := range p.subscribers {
		n.Missed = s.missed
		select {
		case s.notices <- n:
			s.missed = 0
		default:
			s.missed++
		}
	}
}
