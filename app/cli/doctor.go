package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"shale/app"
	"shale/app/doctor"
	"shale/installer/settings"
	"shale/internal/fault"
)

func doctorCommand() *cobra.Command {
	flags, asJSON := settings.Overrides{}, false
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Test the runtime, each graphics card and the CPU, and say what to change",
		Args:  cobra.NoArgs,
		RunE: withApp(flags, func(cmd *cobra.Command, a *app.App, _ []string) error {
			out := cmd.OutOrStdout()
			emit := doctor.Printer(out)
			if asJSON {
				emit = func(doctor.Check) {}
			}
			found, err := a.Setup.Doctor(cmd.Context(), emit)
			if err == nil && asJSON {
				err = printJSON(out, found)
			}
			switch {
			case err != nil:
				return err
			case found.Status == doctor.Fail:
				return fault.New(fault.Runtime, "A check has failed.").Fix("Its verdict says what to change.")
			case !asJSON:
				fmt.Fprintln(out, "\nNo check has failed.")
			}
			return nil
		}),
	}
	addModelFlags(cmd.Flags(), flags)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the checks, the cards and the plan as JSON")
	return cmd
}
