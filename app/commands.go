// Package app builds Shale's parts and joins them: the commands, and the service that every front end calls.
package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"shale/app/hardware"
	"shale/internal/fault"
)

// version is set by the Makefile.
var version = "dev"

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
	report(stderr, err)
	return exitFailed
}

// report prints an error as its cause and, below, its remedy.
func report(w io.Writer, err error) {
	cause, remedy := fault.ExplainWith(err, flagOf)
	fmt.Fprintln(w, cause)
	if remedy != "" {
		fmt.Fprintln(w, remedy)
	}
}

func rootCommand() *cobra.Command {
	root := windowCommand()
	root.Version = version
	root.SilenceErrors, root.SilenceUsage = true, true
	root.CompletionOptions.DisableDefaultCmd = true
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
	return root
}
