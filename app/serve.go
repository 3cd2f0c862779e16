package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"shale/app/api"
	"shale/app/desktop"
	"shale/engine"
	"shale/fault"
)

// serving holds the flags that the window and `shale serve` share.
type serving struct {
	model   string
	port    int
	options engine.Options
}

func (f *serving) addTo(cmd *cobra.Command, model string) {
	cmd.Flags().StringVar(&f.model, "model", model, modelHelp)
	cmd.Flags().IntVar(&f.port, "port", defaultPort, "the API's port on 127.0.0.1; 0 takes a free one")
	addLoadFlags(cmd.Flags(), &f.options)
}

func windowCommand() *cobra.Command {
	var f serving
	cmd := &cobra.Command{
		Use:   "shale",
		Short: "Run mixture-of-experts models far larger than the graphics card",
		Long:  "Shale runs mixture-of-experts models far larger than the graphics card.\nWithout a command it opens its window and serves the API.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := desktop.Available(); err != nil {
				cause, _ := fault.Explain(err)
				fmt.Fprintf(cmd.ErrOrStderr(), "%s Serving the API without a window.\n", cause)
				return f.serve(cmd.Context(), cmd.ErrOrStderr())
			}
			return f.open(cmd.Context(), cmd.ErrOrStderr())
		},
	}
	f.addTo(cmd, "")
	return cmd
}

func serveCommand() *cobra.Command {
	var f serving
	cmd := &cobra.Command{
		Use:   "serve --model M",
		Short: "Serve the API without a window",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return f.serve(cmd.Context(), cmd.ErrOrStderr()) },
	}
	f.addTo(cmd, "")
	return cmd
}

func apiURL(l net.Listener) string { return "http://" + l.Addr().String() + "/v1" }

func serveAPI(ctx context.Context, l net.Listener, s *service) error {
	return api.Serve(ctx, l, api.Handler(s, api.Options{Key: strings.TrimSpace(os.Getenv("SHALE_API_KEY")), Version: version}))
}

// serve runs the API until ctx ends. It listens before it loads, so that a busy port fails at once and early clients
// wait rather than fail.
func (f *serving) serve(ctx context.Context, stderr io.Writer) error {
	if strings.TrimSpace(f.model) == "" {
		return fault.New(fault.Invalid, "Without a window, Shale needs to be told which model to serve.").
			Fix("Add --model; `--model starter` is a small one.")
	}
	s, err := newService(f.options)
	if err != nil {
		return err
	}
	defer s.Close()
	l, err := api.Listen(f.port)
	if err != nil {
		return err
	}
	s.watch()
	group, running := errgroup.WithContext(ctx)
	load := s.startLoad(running, f.model)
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

// open runs the window until the user quits. A busy port or a failed load is shown there, and ends nothing.
func (f *serving) open(ctx context.Context, stderr io.Writer) error {
	s, err := newService(f.options)
	if err != nil {
		return err
	}
	defer s.Close()
	s.watch()
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	var group errgroup.Group
	if f.model != "" {
		load := s.startLoad(ctx, f.model)
		group.Go(func() error {
			if err := s.showLoad(stderr, load); err != nil && !errors.Is(err, context.Canceled) {
				report(stderr, err)
			}
			return nil
		})
	}
	options := desktop.Options{Version: version}
	if l, err := api.Listen(f.port); err != nil {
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
