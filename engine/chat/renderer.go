package chat

import (
	"context"
	"errors"
	"time"

	"shale/internal/child"
	"shale/internal/fault"
	"shale/internal/units"
)

const (
	mostRenderers  = 2
	mostRenderTime = 30 * time.Second
)

// renderers are the child processes that run templates. A template comes with a downloaded file, and is a program,
// which the library can neither limit nor stop. One pool serves every template, since its limits are for the whole machine.
var renderers = child.NewPool[renderJob, renderResult](child.Kind{
	Flag: "--template-renderer", Most: mostRenderers, MemoryBytes: rendererBytes, IdleTime: time.Minute, MostJobTime: mostRenderTime,
})

// overrun says which limit a template has reached.
type overrun string

func (o overrun) Error() string { return string(o) }

// runRenderJob runs a job until ctx ends. A renderer that cannot be had is a fault.Runtime.
func runRenderJob(ctx context.Context, job renderJob) (renderResult, error) {
	result, err := renderers.Run(ctx, job, job.patience())
	switch {
	case errors.Is(err, child.ErrTime):
		err = overrun("it does not come to an end")
	case errors.Is(err, child.ErrMemory):
		err = overrun("it takes far more memory than the conversation needs")
	case errors.Is(err, child.ErrUnavailable):
		err = fault.New(fault.Runtime, "Shale cannot run the model's chat template: %w.", err).
			Fix("Try again. If it goes on, let your virus scanner allow Shale to start itself, and restart Shale.")
	}
	return result, err
}

// patience grows with the conversation: some templates look through all messages for each, or copy the whole prompt.
func (j renderJob) patience() time.Duration {
	forMessages := time.Duration(len(j.Names.Get("messages").List())) * 20 * time.Millisecond
	forText := time.Duration(j.InputBytes) * 4 * time.Second / units.MiB
	return min(3*time.Second+forMessages+forText, mostRenderTime)
}
