package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"shale/app/daemon"
	"shale/app/desktop"
	"shale/app/watch"
	"shale/installer/settings"
	"shale/internal/fault"
)

func serveCommand() *cobra.Command {
	flags := settings.Overrides{}
	cmd := &cobra.Command{
		Use:   "serve [--model M]",
		Short: "Serve the API without a window",
		Args:  cobra.NoArgs,
		RunE: watched(func(cmd *cobra.Command, link *watch.Link) error {
			return daemon.Serve(cmd.Context(), daemon.Options{Flags: flags, Watcher: link, Stderr: cmd.ErrOrStderr()})
		}),
	}
	addServingFlags(cmd.Flags(), flags)
	return cmd
}

func windowCommand() *cobra.Command {
	flags, hidden, home := settings.Overrides{}, false, ""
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
			o := daemon.Options{Flags: flags, Watcher: link, Stderr: cmd.ErrOrStderr()}
			if err := desktop.Available(); err != nil {
				cause, _ := fault.Explain(err)
				fmt.Fprintf(cmd.ErrOrStderr(), "%s Serving the API without a window.\n", cause)
				return daemon.Serve(cmd.Context(), o)
			}
			return daemon.Window(cmd.Context(), daemon.WindowOptions{Options: o, Hidden: hidden, Report: reportForWindow})
		}),
	}
	cmd.Flags().BoolVar(&hidden, "hidden", false, "start in the tray, as at login")
	cmd.Flags().StringVar(&home, "home", "", "the same as SHALE_HOME, for a shortcut that cannot set it")
	addServingFlags(cmd.Flags(), flags)
	return cmd
}
