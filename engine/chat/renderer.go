package chat

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"shale/internal/fault"
	"shale/internal/units"
)

// A template comes with a downloaded file, and is a program. The library can neither limit nor stop it, and Go cannot
// recover from a full stack or heap. So templates run in renderers: child processes whose memory the OS limits, and
// that are killed when they take too long, or when nobody wants their text any more.
const (
	mostRenderers    = 2
	mostRenderTime   = 30 * time.Second
	rendererIdleTime = 5 * time.Minute
)

// renderers serves every template, since its limits are for the whole machine.
var renderers = rendererPool{places: semaphore.NewWeighted(mostRenderers)}

type rendererPool struct {
	places *semaphore.Weighted

	mu   sync.Mutex // guards idle
	idle []*renderer
}

// overrun says which limit a template has reached.
type overrun string

func (o overrun) Error() string { return string(o) }

// errRendererGone is the end of a renderer for which its template is not to blame.
var errRendererGone = errors.New("its process has ended")

// render runs a job until ctx ends. A renderer that cannot be had is a fault.Runtime.
func (p *rendererPool) render(ctx context.Context, job renderJob) (renderResult, error) {
	if err := p.places.Acquire(ctx, 1); err != nil {
		return renderResult{}, err
	}
	defer p.places.Release(1)
	for {
		r, fresh, err := p.take(ctx)
		if err != nil {
			return renderResult{}, cmp.Or(ctx.Err(), noRenderer(err))
		}
		result, err := r.render(ctx, job)
		switch {
		case err == nil:
			p.keep(r)
			return result, nil
		case !errors.Is(err, errRendererGone):
			return result, err
		case fresh:
			return result, noRenderer(err)
		}
		// It had ended while it was idle.
	}
}

func noRenderer(err error) error {
	return fault.New(fault.Runtime, "Shale cannot run the model's chat template: %w.", err).
		Fix("Try again. If it goes on, let your virus scanner allow Shale to start itself, and restart Shale.")
}

func (p *rendererPool) take(ctx context.Context) (r *renderer, fresh bool, err error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		r = p.idle[last]
		p.idle = p.idle[:last]
	}
	p.mu.Unlock()
	if r != nil {
		r.expiry.Stop()
		return r, false, nil
	}
	r, err = startRenderer(ctx)
	return r, true, err
}

func (p *rendererPool) keep(r *renderer) {
	r.expiry = time.AfterFunc(rendererIdleTime, r.stop)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, r)
}

// renderer is a child process, as its parent sees it. One goroutine uses it at a time.
type renderer struct {
	cmd     *exec.Cmd
	jobs    *gob.Encoder
	results *gob.Decoder
	stop    func()      // ends the process, and waits for it
	expiry  *time.Timer // calls stop, while it is idle
}

// startRenderer returns once the process is ready, so that a slow start does not count against a template.
func startRenderer(ctx context.Context) (*renderer, error) {
	cmd, err := selfCommand(rendererFlag)
	if err != nil {
		return nil, err
	}
	cmd.Env = append(os.Environ(), "GOTRACEBACK=none", "GOMAXPROCS=2", "MALLOC_ARENA_MAX=1") // a C arena takes 64 MiB of addresses
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	r := &renderer{cmd: cmd, jobs: gob.NewEncoder(input), results: gob.NewDecoder(output)}
	r.stop = sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // it may have ended by itself
		_ = cmd.Wait()         // render reads the exit code
	})
	ready, err := r.exchange(ctx, nil)
	if err == nil && ready.Failure != "" {
		r.stop()
		err = errors.New(ready.Failure)
	}
	return r, err
}

// render leaves the process running only if it returns no error.
func (r *renderer) render(ctx context.Context, job renderJob) (renderResult, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		if waitAwake(ctx, job.patience()) {
			cancel(overrun("it does not come to an end"))
		}
	}()
	result, err := r.exchange(ctx, &job)
	if slow, ok := errors.AsType[overrun](context.Cause(ctx)); ok && err != nil {
		return result, slow
	}
	if errors.Is(err, errRendererGone) && r.cmd.ProcessState.ExitCode() > 1 { // Go's code for a full stack or heap is 2
		return result, overrun("it takes far more memory than the conversation needs")
	}
	return result, err
}

// exchange sends a job, if there is one, and waits for a result. After an error, the process has ended.
func (r *renderer) exchange(ctx context.Context, job *renderJob) (result renderResult, err error) {
	spared := context.AfterFunc(ctx, r.stop)
	if job != nil {
		_ = r.jobs.Encode(job) // if the process has ended, so has its output
	}
	err = r.results.Decode(&result)
	if spared() && err == nil {
		return result, nil
	}
	r.stop()
	return result, cmp.Or(ctx.Err(), fmt.Errorf("%w (%v)", errRendererGone, r.cmd.ProcessState))
}

// patience grows with the conversation: some templates look through all messages for each, or copy the whole prompt.
func (j renderJob) patience() time.Duration {
	forMessages := time.Duration(len(j.Names.Get("messages").List())) * 20 * time.Millisecond
	forText := time.Duration(j.InputBytes) * 4 * time.Second / units.MiB
	return min(3*time.Second+forMessages+forText, mostRenderTime)
}

// waitAwake reports whether so much time has passed before ctx ends. It counts ticks, so a PC that sleeps uses none.
func waitAwake(ctx context.Context, wait time.Duration) bool {
	const step = 100 * time.Millisecond
	tick := time.NewTicker(step)
	defer tick.Stop()
	for range wait / step {
		select {
		case <-ctx.Done():
			return false
		case <-tick.C:
		}
	}
	return true
}
