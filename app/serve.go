package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/spf13/cobra"

	"shale/app/watch"
	"shale/internal/fault"
)

func serveCommand() *cobra.Command {
	flags := overrides{}
	cmd := &cobra.Command{
		Use:   "serve [--model M]",
		Short: "Serve the API without a window",
		Args:  cobra.NoArgs,
		RunE: watched(func(cmd *cobra.Command, link *watch.Link) error {
			return serve(cmd.Context(), flags, link, cmd.ErrOrStderr())
		}),
	}
	flags.addServing(cmd.Flags())
	return cmd
}

// serve runs the API until ctx ends. It listens while it loads, so that a busy port fails at once and early clients
// wait rather than fail.
func serve(ctx context.Context, flags overrides, link *watch.Link, stderr io.Writer) error {
	s, err := openResident(flags, link, stderr)
	if err != nil {
		return err
	}
	defer s.leave()
	model := s.InEffect().Model
	if model == "" {
		return fault.New(fault.Invalid, "Without a window, Shale needs to be told which model to serve.").
			Fix("Run `shale setup`, or add --model; `--model starter` is a small one.")
	}
	s.watch()
	var workers sync.WaitGroup
	defer workers.Wait()
	running, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(running, s.resident.quitting)
	load := s.startLoad(running, model)
	if err := s.listen(); err != nil {
		stop()
		<-load
		return err
	}
	if _, problem := s.API(); problem != nil {
		report(stderr, problem)
	}
	s.tell()
	workers.Go(func() { s.follow(running) })
	if err := s.showLoad(stderr, load); err != nil && !errors.Is(err, context.Canceled) {
		return err
	}
	if url, _ := s.API(); ctx.Err() == nil {
		fmt.Fprintf(stderr, "The API is at %s. Press Ctrl+C to stop.\n", url)
		for _, url := range s.LANURLs() {
			fmt.Fprintf(stderr, "Other computers reach it at %s, with the key.\n", url)
		}
	}
	<-ctx.Done()
	return nil
}
