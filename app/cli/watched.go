package cli

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"shale/app"
	"shale/app/alert"
	"shale/app/terminal"
	"shale/app/watch"
	"shale/installer"
)

// exitCode ends Shale as its watched process ended, which has said why.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// watched runs a command that stays up in a process of its own, and makes this one its watcher. run gets a nil link
// if there is no watcher.
func watched(run func(*cobra.Command, *watch.Link) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) (err error) {
		// A process can start itself again only with its own command line and streams.
		if cmd.ErrOrStderr() != io.Writer(os.Stderr) || os.Getenv(watch.OffVariable) != "" {
			return run(cmd, nil)
		}
		defer func() { alertOfFailure(cmd, err) }()
		link, ctx := watch.Join(cmd.Context())
		if link != nil {
			cmd.SetContext(ctx)
			cmd.SetErr(os.Stdout)
			logTo(cmd, link)
			return run(cmd, link)
		}
		home, err := installer.Home()
		if err != nil {
			return err
		}
		code, err := watch.Run(ctx, watch.Options{Args: os.Args[1:], Home: home, Version: app.Version(), Stderr: os.Stderr})
		if err == nil && code != 0 {
			return exitCode(code)
		}
		return err
	}
}

func logTo(cmd *cobra.Command, link *watch.Link) {
	shown := slog.LevelWarn
	if verbose, _ := cmd.Flags().GetBool("verbose"); verbose {
		shown = slog.LevelDebug
	}
	slog.SetDefault(slog.New(slog.NewMultiHandler(
		slog.NewTextHandler(link, &slog.HandlerOptions{Level: slog.LevelDebug}),
		slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: shown}),
	)))
}

// alertOfFailure keeps a Shale that was started from a menu from ending without a word.
func alertOfFailure(cmd *cobra.Command, err error) {
	_, said := errors.AsType[exitCode](err)
	if err != nil && !said && !cmd.HasParent() && cmd.Context().Err() == nil && !terminal.IsTerminal(cmd.ErrOrStderr()) {
		alert.Show(err.Error())
	}
}
