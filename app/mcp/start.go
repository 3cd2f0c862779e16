package mcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"shale/installer/agents"
	"shale/internal/fault"
)

const pollEvery = 200 * time.Millisecond

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-time.After(pollEvery):
	}
	return ctx.Err()
}

type startArguments struct {
	Model       string `json:"model,omitempty" jsonschema:"an installed model; the stored one if left out"`
	WaitSeconds *int   `json:"wait_seconds,omitempty" jsonschema:"how long to wait for the load, from 0 to 600; 50 if left out"`
}

type serverResult struct {
	Summary string        `json:"summary"`
	Shale   agents.Server `json:"shale"`
}

func (t *tools) start(ctx context.Context, in startArguments, progress notify) (r serverResult, err error) {
	wait, err := within("wait_seconds", in.WaitSeconds, 0, 50, 600)
	if err != nil {
		return r, err
	}
	server, err := t.running(ctx, in.Model)
	if err != nil {
		return r, err
	}
	// The load goes on when its request is cut off.
	waiting, cancel := context.WithTimeout(ctx, max(time.Duration(wait)*time.Second, 2*pollEvery))
	defer cancel()
	loaded := make(chan error, 1)
	go func() {
		defer cancel()
		_, err := server.Post(waiting, "/load", "")
		loaded <- err
	}()
	for pause(waiting) == nil {
		now, _ := t.backend.Status(waiting) // the load's own request reports a failure
		progress(now.Work)
	}
	err = <-loaded
	r.Shale, _ = t.backend.Find(ctx) // an error leaves it not running
	if err != nil && !r.Shale.Running && t.readRecord(server.URL).PID != 0 {
		return r, endedEarly(t.lastWords())
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		r.Summary, err = "Shale is running, and still loading. Call start again to go on waiting.", nil
	case err == nil:
		r.Summary = fmt.Sprintf("%s is ready at %s/v1.", r.Shale.Model, r.Shale.URL)
	}
	return r, err
}

// running returns a Shale that offers the model, and starts one if need be.
func (t *tools) running(ctx context.Context, model string) (agents.Server, error) {
	t.changing.Lock()
	defer t.changing.Unlock()
	server, err := t.backend.Find(ctx)
	own := t.started(ctx, server.URL)
	if err != nil || server.Running && own == nil && model == "" {
		return server, err
	}
	launch, err := t.backend.Launch(ctx, model)
	switch {
	case server.Running && (model == server.Model || model == "" && err != nil || err == nil && launch.ID == server.Model):
		return server, nil
	case err != nil:
		return server, err
	case server.Running && own == nil:
		return server, fault.New(fault.Busy, "The user has started Shale with another model.").
			Fix("Ask them to choose this one in the window, or to quit Shale.")
	case own != nil:
		if err := t.end(ctx, own, server, false); err != nil {
			return server, err
		}
	}
	ended, err := t.detach(ctx, launch.Args, server.URL)
	for err == nil {
		select {
		case <-ended:
			return server, endedEarly(t.lastWords())
		default:
		}
		if server, _ = t.backend.Find(ctx); server.Running { // until it listens, any error may pass
			return server, nil
		}
		err = pause(ctx)
	}
	return server, err
}

func endedEarly(said string) error {
	return fault.New(fault.Runtime, "Shale has ended, with these words:\n%s", said)
}

type stopArguments struct {
	Force bool `json:"force,omitempty" jsonschema:"end a Shale that start began even while it answers requests"`
}

func (t *tools) stop(ctx context.Context, in stopArguments, _ notify) (r serverResult, err error) {
	t.changing.Lock()
	defer t.changing.Unlock()
	server, err := t.backend.Find(ctx)
	switch own := t.started(ctx, server.URL); {
	case own != nil && (err == nil || in.Force):
		r.Summary, err = "Shale has ended.", t.end(ctx, own, server, in.Force)
	case err != nil:
	case !server.Running:
		r.Summary = "Shale is not running."
	default:
		r.Summary = "The model's memory is free until the next request. Shale itself stays, since the user started it."
		_, err = server.Post(ctx, "/unload", "")
	}
	if err == nil {
		r.Shale, err = t.backend.Find(ctx)
		r.Shale.Warnings = nil
	}
	return r, err
}
