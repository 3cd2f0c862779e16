package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"shale/app"
	"shale/app/terminal"
	"shale/installer/agents"
	"shale/installer/settings"
)

func connectCommand() *cobra.Command {
	flags := settings.Overrides{}
	var write, undo, check, asJSON bool
	cmd := &cobra.Command{
		Use:   "connect [claude|codex|opencode|qwen|other]",
		Short: "Show, write or try the settings that point a coding agent at Shale",
		Args:  cobra.MaximumNArgs(1),
		RunE: withApp(flags, func(cmd *cobra.Command, a *app.App, args []string) error {
			out, request := cmd.OutOrStdout(), agents.Request{Agent: strings.Join(args, ""), Write: write, Undo: undo, Check: check}
			if check && terminal.IsTerminal(cmd.ErrOrStderr()) {
				fmt.Fprintln(cmd.ErrOrStderr(), "Asking the model...")
			}
			got, err := a.Setup.ConnectAgents(cmd.Context(), request, 0)
			switch {
			case err != nil:
			case asJSON:
				err = printJSON(out, got)
			default:
				printConnection(out, got, request)
			}
			if err == nil && !got.Passed() {
				return exitCode(exitFailed)
			}
			return err
		}),
	}
	addClientFlag(cmd.Flags(), flags)
	cmd.Flags().BoolVar(&write, "write", false, "put the settings into the agent's own file, after making a backup")
	cmd.Flags().BoolVar(&undo, "undo", false, "take what --write has changed out of the agent's file")
	cmd.Flags().BoolVar(&check, "check", false, "try a prompt and a tool call as the agent would")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printConnection(w io.Writer, c agents.Connection, request agents.Request) {
	if c.Other != nil {
		printOther(w, *c.Other)
	}
	for _, a := range c.Agents {
		if !request.Write && !request.Undo && !request.Check {
			fmt.Fprintf(w, "%s, in %s:\n\n%s\n", a.Name, a.Path, a.Text)
		}
		switch {
		case a.Outcome != nil:
			fmt.Fprintln(w, a.Outcome.Summary)
		case a.Written:
			fmt.Fprintf(w, "%s has these settings.\n", a.Name)
		default:
			fmt.Fprintf(w, "%s does not have these settings yet: `shale connect %s --write` adds them.\n", a.Name, a.ID)
		}
		for _, step := range a.Steps {
			fmt.Fprintf(w, "%-4s  %s: %s\n", map[bool]string{true: "OK", false: "FAIL"}[step.Passed], step.Name, step.Detail)
		}
		for _, warning := range a.Warnings {
			fmt.Fprintln(w, "Warning:", warning)
		}
		if len(c.Agents) > 1 {
			fmt.Fprintln(w)
		}
	}
	for _, warning := range c.Server.Warnings {
		fmt.Fprintln(w, "Warning:", warning)
	}
}

func printOther(w io.Writer, o agents.Other) {
	fmt.Fprintf(w, "Address  %s\nKey      %s\nModel    %s\n", o.Address, cmp.Or(o.Key, "(none is needed)"), o.Model)
	for _, name := range o.Embedders {
		fmt.Fprintf(w, "         %s, for embeddings\n", name)
	}
	fmt.Fprintf(w, "\n%s\n", o.Curl)
}
