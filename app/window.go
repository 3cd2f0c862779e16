package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"

	"shale/app/desktop"
	"shale/app/doctor"
	"shale/app/instance"
	"shale/app/watch"
	"shale/engine"
	"shale/gui/backend"
	"shale/installer"
	"shale/internal/fault"
)

func windowCommand() *cobra.Command {
	flags, hidden, home := overrides{}, false, ""
	cmd := &cobra.Command{
		Use:   "shale",
		Short: "Run mixture-of-experts models far larger than the graphics card",
		Long:  "Shale runs mixture-of-experts models far larger than the graphics card.\nWithout a command it opens its window and serves the API.",
		PreRunE: func(*cobra.Command, []string) error {
			if home == "" {
				return nil
			}
			return os.Setenv("SHALE_HOME", home)
		},
		RunE: watched(func(cmd *cobra.Command, link *watch.Link) error {
			if err := desktop.Available(); err != nil {
				cause, _ := fault.Explain(err)
				fmt.Fprintf(cmd.ErrOrStderr(), "%s Serving the API without a window.\n", cause)
				return serve(cmd.Context(), flags, link, cmd.ErrOrStderr())
			}
			return openWindow(cmd.Context(), flags, link, hidden, cmd.ErrOrStderr())
		}),
	}
	cmd.Flags().BoolVar(&hidden, "hidden", false, "start in the tray, as at login")
	cmd.Flags().StringVar(&home, "home", "", "the same as SHALE_HOME, for a shortcut that cannot set it")
	flags.addServing(cmd.Flags())
	return cmd
}

// openWindow runs the window until the user quits. A busy port or a failed load is shown there, and ends nothing.
func openWindow(ctx context.Context, flags overrides, link *watch.Link, hidden bool, stderr io.Writer) error {
	claim, err := claimWindow(ctx, flags, hidden, stderr)
	if claim == nil {
		return err
	}
	defer claim.Close()
	s, err := openResident(flags, link, stderr)
	if err != nil {
		return err
	}
	defer s.leave()
	hidden = hidden && len(s.resident.notices) == 0
	s.windowed, s.resident.driverLate = true, hidden
	s.watch()
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	context.AfterFunc(ctx, s.resident.quitting)
	if model := s.InEffect().Model; model != "" {
		load := s.startLoad(ctx, model)
		workers.Go(func() {
			if err := s.showLoad(stderr, load); err != nil && !errors.Is(err, context.Canceled) {
				report(stderr, err)
			}
		})
	}
	raise := make(chan struct{})
	workers.Go(func() { claim.Listen(ctx, raise) })
	workers.Go(func() { s.keepLogin(ctx) })
	options := desktop.Options{
		Version: version, ChatsDir: filepath.Join(s.store.Dir(), "chats"),
		OnQuit: quit, Hidden: hidden, Raise: raise, Notices: s.resident.notices, Report: s.reportForWindow,
	}
	if err := s.listen(); err != nil {
		report(stderr, err)
	} else {
		url, _ := s.API()
		fmt.Fprintf(stderr, "The API is at %s.\n", url)
	}
	workers.Go(func() { s.follow(ctx) })
	return desktop.Run(ctx, windowService{s}, options)
}

// claimWindow returns nil if the home has a window already, which it then raises.
func claimWindow(ctx context.Context, flags overrides, hidden bool, stderr io.Writer) (*instance.Claim, error) {
	home, err := installer.Home()
	if err != nil {
		return nil, err
	}
	claim, err := instance.Take(ctx, home, !hidden)
	if claim == nil && err == nil {
		fmt.Fprintln(stderr, "Shale is already running.")
		if len(flags) > 0 {
			fmt.Fprintln(stderr, "The flags have no effect on it. Quit it first, or set SHALE_HOME to another folder.")
		}
	}
	return claim, err
}

// windowService is the service in the window's terms, where those differ: gui may not import app's packages.
type windowService struct{ *service }

func (s windowService) Generate(ctx context.Context, r engine.Request, emit func(engine.Event)) (engine.Result, error) {
	defer s.listener.server.CatchUp()
	return s.service.Generate(ctx, r, emit)
}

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
