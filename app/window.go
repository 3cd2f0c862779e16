package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"

	"shale/app/desktop"
	"shale/app/doctor"
	"shale/fault"
	"shale/gui/backend"
)

func windowCommand() *cobra.Command {
	flags := overrides{}
	cmd := &cobra.Command{
		Use:   "shale",
		Short: "Run mixture-of-experts models far larger than the graphics card",
		Long:  "Shale runs mixture-of-experts models far larger than the graphics card.\nWithout a command it opens its window and serves the API.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := desktop.Available(); err != nil {
				cause, _ := fault.Explain(err)
				fmt.Fprintf(cmd.ErrOrStderr(), "%s Serving the API without a window.\n", cause)
				return serve(cmd.Context(), flags, cmd.ErrOrStderr())
			}
			return openWindow(cmd.Context(), flags, cmd.ErrOrStderr())
		},
	}
	flags.addServing(cmd.Flags())
	return cmd
}

// openWindow runs the window until the user quits. A busy port or a failed load is shown there, and ends nothing.
func openWindow(ctx context.Context, flags overrides, stderr io.Writer) error {
	s, err := openService(flags, stderr)
	if err != nil {
		return err
	}
	defer s.Close()
	s.windowed = true
	s.watch()
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	if model := s.InEffect().Model; model != "" {
		load := s.startLoad(ctx, model)
		workers.Go(func() {
			if err := s.showLoad(stderr, load); err != nil && !errors.Is(err, context.Canceled) {
				report(stderr, err)
			}
		})
	}
	options := desktop.Options{Version: version, ChatsDir: filepath.Join(s.store.Dir(), "chats")}
	if err := s.listen(); err != nil {
		report(stderr, err)
	} else {
		url, _ := s.API()
		fmt.Fprintf(stderr, "The API is at %s.\n", url)
	}
	workers.Go(func() { s.follow(ctx) })
	return desktop.Run(ctx, windowService{s}, options)
}

// windowService is the service in the window's terms, where those differ: gui may not import app's packages.
type windowService struct{ *service }

func (s windowService) FoundCards(ctx context.Context) (cards []backend.Card, err error) {
	found, err := s.Cards(ctx)
	for _, c := range found {
		cards = append(cards, backend.Card{Card: c.Card, Usable: c.Usable, Problem: c.Problem})
	}
	return cards, err
}

func (s windowService) Examine(ctx context.Context, found func(backend.Check)) error {
	_, err := s.Doctor(ctx, func(c doctor.Check) {
		found(backend.Check{
			Section: c.Section, Name: c.Name, Warns: c.Status == doctor.Warn, Failed: c.Status == doctor.Fail,
			Detail: c.Detail, Verdict: c.Verdict,
		})
	})
	return err
}
