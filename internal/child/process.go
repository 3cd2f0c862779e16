package child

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
)

// errGone is the end of a child for which its job is not to blame.
var errGone = errors.New("its process has ended")

// process is a child, as its parent sees it. One goroutine uses it at a time.
type process[Job, Result any] struct {
	cmd     *exec.Cmd
	jobs    *gob.Encoder
	results *gob.Decoder
	stop    func()      // ends the process, and waits for it
	expiry  *time.Timer // calls stop, while it is idle
}

// start returns once the process is ready, so that a slow start does not count against a job.
func start[Job, Result any](ctx context.Context, flag string) (*process[Job, Result], error) {
	cmd, err := selfCommand(flag)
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
	c := &process[Job, Result]{cmd: cmd, jobs: gob.NewEncoder(input), results: gob.NewDecoder(output)}
	c.stop = sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // it may have ended by itself
		_ = cmd.Wait()         // run reads the exit code
	})
	var hello greeting
	err = c.talk(ctx, func() error { return c.results.Decode(&hello) })
	if err == nil && hello.Failure != "" {
		c.stop()
		err = errors.New(hello.Failure)
	}
	return c, err
}

// run leaves the process running only if it returns no error.
func (c *process[Job, Result]) run(ctx context.Context, job Job, patience time.Duration) (result Result, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		if waitAwake(ctx, patience) {
			cancel(ErrTime)
		}
	}()
	err = c.talk(ctx, func() error {
		_ = c.jobs.Encode(job) // if the process has ended, so has its output
		return c.results.Decode(&result)
	})
	if err != nil && errors.Is(context.Cause(ctx), ErrTime) {
		return result, ErrTime
	}
	if errors.Is(err, errGone) && c.cmd.ProcessState.ExitCode() > 1 { // Go's code for a full stack or heap is 2
		return result, ErrMemory
	}
	return result, err
}

// talk ends the process when ctx ends before the exchange does. After an error, the process has ended.
func (c *process[Job, Result]) talk(ctx context.Context, exchange func() error) error {
	spared := context.AfterFunc(ctx, c.stop)
	err := exchange()
	if spared() && err == nil {
		return nil
	}
	c.stop()
	return cmp.Or(ctx.Err(), fmt.Errorf("%w (%v)", errGone, c.cmd.ProcessState))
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
