package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"shale/app/api"
	"shale/app/desktop"
	"shale/fault"
)

func windowCommand() *cobra.Command {
	f := overrides{}
	cmd := &cobra.Command{
		Use:   "shale",
		Short: "Run mixture-of-experts models far larger than the graphics card",
		Long:  "Shale runs mixture-of-experts models far larger than the graphics card.\nWithout a command it opens its window and serves the API.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := desktop.Available(); err != nil {
				cause, _ := fault.Explain(err)
				fmt.Fprintf(cmd.ErrOrStderr(), "%s Serving the API without a window.\n", cause)
				return serve(cmd.Context(), f, cmd.ErrOrStderr())
			}
			return openWindow(cmd.Context(), f, cmd.ErrOrStderr())
		},
	}
	f.addServing(cmd.Flags())
	return cmd
}

func serveCommand() *cobra.Command {
	f := overrides{}
	cmd := &cobra.Command{
		Use:   "serve [--model M]",
		Short: "Serve the API without a window",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return serve(cmd.Context(), f, cmd.ErrOrStderr()) },
	}
	f.addServing(cmd.Flags())
	return cmd
}

func apiURL(l net.Listener) string { return "http://" + l.Addr().String() + "/v1" }

func serveAPI(ctx context.Context, l net.Listener, s *service) error {
	return api.Serve(ctx, l, api.Handler(s, api.Options{Key: s.InEffect().API.Key, Version: version}))
}

// serve runs the API until ctx ends. It listens before it loads, so that a busy port fails at once and early clients
// wait rather than fail.
func serve(ctx context.Context, flags overrides, stderr io.Writer) error {
	s, err := openService(flags, stderr)
	if err != nil {
		return err
	}
	defer s.Close()
	now := s.InEffect()
	if now.Model == "" {
		return fault.New(fault.Invalid, "Without a window, Shale needs to be told which model to serve.").
			Fix("Run `shale setup`, or add --model; `--model starter` is a small one.")
	}
	l, err := api.Listen(now.API.Port)
	if err != nil {
		return err
	}
	s.watch()
	group, running := errgroup.WithContext(ctx)
	load := s.startLoad(running, now.Model)
	group.Go(func() error { return serveAPI(running, l, s) })
	group.Go(func() error {
		if err := s.showLoad(stderr, load); err != nil {
			return err
		}
		fmt.Fprintf(stderr, "The API is at %s. Press Ctrl+C to stop.\n", apiURL(l))
		return nil
	})
	if err := group.Wait(); err != nil && (ctx.Err() == nil || !errors.Is(err, context.Canceled)) {
		return err
	}
	return nil
}

// openWindow runs the window until the user quits. A busy port or a failed load is shown there, and ends nothing.
func openWindow(ctx context.Context, flags overrides, stderr io.Writer) error {
	s, err := openService(flags, stderr)
	if err != nil {
		return err
	}
	defer s.Close()
	s.watch()
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	var group errgroup.Group
	now := s.InEffect()
	if now.Model != "" {
		load := s.startLoad(ctx, now.Model)
		group.Go(func() error {
			if err := s.showLoad(stderr, load); err != nil && !errors.Is(err, context.Canceled) {
				report(stderr, err)
			}
			return nil
		})
	}
	options := desktop.Options{Version: version}
	if l, err := api.Listen(now.API.Port); err != nil {
		options.APIErr = err
		report(stderr, err)
	} else {
		options.APIURL = apiURL(l)
		fmt.Fprintf(stderr, "The API is at %s.\n", options.APIURL)
		group.Go(func() error { return serveAPI(ctx, l, s) })
	}
	err = desktop.Run(ctx, s, options)
	quit()
	return errors.Join(err, group.Wait())
}
