package cli

import (
	"github.com/spf13/cobra"

	"shale/app"
	"shale/app/doctor"
	"shale/app/terminal"
	"shale/installer/settings"
	"shale/internal/fault"
)

func doctorCommand() *cobra.Command {
	flags, asJSON := settings.Overrides{}, false
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Test the graphics cards, the CPU and the runtime, and say what is wrong",
		Long: "Test the runtime, each graphics card and the CPU, and plan the model. What is wrong comes first, with the setting to change. " +
			"For a moment it fills each card, so close games first. It exits with 1 if a check fails.",
		Args: cobra.NoArgs,
		RunE: withApp(flags, func(cmd *cobra.Command, a *app.App, _ []string) error {
			line := terminal.NewLine(cmd.ErrOrStderr())
			progress := line.Tracker()
			found, err := a.Setup.Doctor(cmd.Context(), func(c doctor.Check) {
				if terminal.IsTerminal(cmd.ErrOrStderr()) {
					progress.Begin("Checking " + c.Section)
				}
			})
			line.Clear()
			switch {
			case err != nil:
			case asJSON:
				err = printJSON(cmd.OutOrStdout(), found)
			default:
				found.Print(cmd.OutOrStdout())
			}
			if err == nil && found.Status == doctor.Fail {
				return fault.New(fault.Runtime, "A check has failed.").Fix("Its verdict says what to change.")
			}
			return err
		}),
	}
	addModelFlags(cmd.Flags(), flags)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the checks, the cards and the plan as JSON")
	return cmd
}
