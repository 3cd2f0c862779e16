package daemon

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"shale/app/terminal"
	"shale/internal/fault"
)

// Serve runs the API until ctx ends. It listens while it loads, so that a busy port fails at once and early clients
// wait rather than fail.
func Serve(ctx context.Context, o Options) error {
	d, err := open(o, false)
	if err != nil {
		return err
	}
	defer d.close()
	model := d.Settings.InEffect().Model
	if model == "" {
		return fault.New(fault.Invalid, "Without a window, Shale needs to be told which model to serve.").
			Fix("Run `shale setup`, or add --model; `--model starter` is a small one.")
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	running, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(running, d.quitting)
	load := d.start(running, model)
	if err := d.listen(); err != nil {
		stop()
		<-load
		return err
	}
	if _, problem := d.API(); problem != nil {
		terminal.Report(o.Stderr, problem)
	}
	d.tellWatcher()
	workers.Go(func() { d.followSettings(running) })
	if err := terminal.ShowLoad(o.Stderr, d.Pool, d.Store, load); err != nil && !errors.Is(err, context.Canceled) {
		return err
	}
	if url, _ := d.API(); ctx.Err() == nil {
		fmt.Fprintf(o.Stderr, "The API is at %s. Press Ctrl+C to stop.\n", url)
		for _, url := range d.listener.server.LANURLs() {
			fmt.Fprintf(o.Stderr, "Other computers reach it at %s, with the key.\n", url)
		}
	}
	<-ctx.Done()
	return nil
}
