// Package cli is the command line: the commands, their flags, and what they print.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"shale/app"
	"shale/app/hardware"
	"shale/app/terminal"
	"shale/installer/settings"
)

// Exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// Main runs a command line and returns its exit code. Call it on the main goroutine, which the window needs.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	if code, isChild := hardware.RunChild(args); isChild {
		return code
	}
	hardware.ShowAllCards()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl+C ends the process at once

	root := rootCommand()
	root.SetArgs(append([]string{}, args...))
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	started := false
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		started = cmd.ValidateFlagGroups() == nil // cobra checks these only after this hook
		if verbose, _ := cmd.Flags().GetBool("verbose"); verbose {
			slog.SetDefault(slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: slog.LevelDebug})))
		}
	}
	cmd, err := root.ExecuteContextC(ctx)
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	switch {
	case err == nil:
		return 0
	case !started:
		fmt.Fprintf(stderr, "shale: %v\nRun `%s --help` for usage.\n", err, cmd.CommandPath())
		return exitUsage
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	}
	terminal.Report(stderr, err)
	return exitFailed
}

func rootCommand() *cobra.Command {
	root := windowCommand()
	root.Version = app.Version()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentFlags().Bool("verbose", false, "print the runtime's log")
	cobra.MousetrapHelpText = "" // a double click on Windows opens the window
	root.AddCommand(
		serveCommand(),
		runCommand(),
		setupCommand(),
		modelsCommand(),
		settingsCommand(),
		planCommand(),
		doctorCommand(),
		reportCommand(),
		pathCommand(),
		benchCommand(),
		gpusCommand(),
		statusCommand(),
		connectCommand(),
		mcpCommand(),
	)
	addCompletions(root)
	return root
}

// withApp runs a command on the stored settings, as the flags change them. It tells of a mistake in their file.
func withApp(flags settings.Overrides, run func(*cobra.Command, *app.App, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		a, err := app.Open(app.Options{Flags: flags})
		if err != nil {
			return err
		}
		defer a.Close()
		terminal.ReportSettings(cmd.ErrOrStderr(), a.Settings)
		return run(cmd, a, args)
	}
}

func printJSON[T any](w io.Writer, value T) error {
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return out.Encode(value)
}
