package ws

import (
	"context"
	"time"

	"shale/app/api/compat"
	"shale/app/models"
)

// sampleInterval is how often telemetry takes a sample.
const sampleInterval = time.Second

// subscribe does nothing if the socket has the topic already. A topic's first message is the present state.
func (s *socket) subscribe(ctx context.Context, topic string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.jobs[job{topic: topic}] != nil {
		return
	}
	ctx, s.jobs[job{topic: topic}] = context.WithCancel(ctx)
	if topic == "telemetry" {
		s.running.Go(func() { s.sendSamples(ctx) })
	} else {
		notices := s.backend.Subscribe(ctx) // before the next command, so that no notice of its chat is missed
		s.running.Go(func() { s.sendNotices(ctx, notices) })
	}
}

// unsubscribe writes its answer, so a client that reads nothing cannot pile up subscriptions that wait to end.
func (s *socket) unsubscribe(topic string) {
	s.cancel(job{topic: topic})
	s.mu.Lock()
	delete(s.jobs, job{topic: topic})
	s.mu.Unlock()
	s.send(message{Type: "unsubscribed", Topic: topic})
}

// publish makes the message once it can be written, so that it is fresh and never follows "unsubscribed".
func (s *socket) publish(ctx context.Context, m func() message) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if ctx.Err() == nil {
		s.writeMessage(m())
	}
}

func (s *socket) sendSamples(ctx context.Context) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		s.publish(ctx, func() message { return message{Type: "telemetry", Sample: new(s.report.Sample())} })
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

func (s *socket) sendNotices(ctx context.Context, notices <-chan models.Notice) {
	send := func(n models.Notice) {
		s.publish(ctx, func() message { return message{Type: "engine", Notice: new(compat.NewNotice(n))} })
	}
	now := s.backend.Stats()
	send(models.Notice{Kind: models.StateChanged, State: now.State, Model: now.Model.ID, Err: now.Err})
	for n := range notices {
		send(n)
	}
}
