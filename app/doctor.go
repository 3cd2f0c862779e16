package app

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"shale/app/doctor"
	"shale/engine/plan"
	"shale/internal/fault"
)

// Doctor examines the PC with the settings in effect, and calls emit with each check as it ends. It downloads nothing.
// It fails only when ctx ends.
func (s *service) Doctor(ctx context.Context, emit func(doctor.Check)) (doctor.Report, error) {
	now := s.InEffect()
	now.Model = cmp.Or(now.Model, starter)
	runtime, err := s.store.Runtimes.Present()
	if err == nil && !s.store.Runtimes.IsFixed() {
		err = s.checkSystem(runtime)
	}
	o := doctor.Options{PC: s.findCards(ctx, runtime), RuntimeErr: err, Model: displayID(now.Model)}
	o.SettingsErr, o.UnknownSettings = s.SettingsErr(), s.UnknownSettings()
	if ctx.Err() != nil {
		return doctor.Report{}, ctx.Err()
	}
	automatic := now
	automatic.Pack, automatic.Engine.CPUOnly = "", false
	o.BestPack, _ = s.bestPack(automatic, o.PC)
	o.Plan = func(ctx context.Context) (plan.Plan, error) { return s.Plan(ctx, now) }
	return doctor.Run(ctx, o, emit)
}

func doctorCommand() *cobra.Command {
	flags, asJSON := overrides{}, false
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Test the runtime, each graphics card and the CPU, and say what to change",
		Args:  cobra.NoArgs,
		RunE: withService(flags, func(cmd *cobra.Command, s *service, _ []string) error {
			out := cmd.OutOrStdout()
			emit := doctor.Printer(out)
			if asJSON {
				emit = func(doctor.Check) {}
			}
			found, err := s.Doctor(cmd.Context(), emit)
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
	flags.addModel(cmd.Flags())
	flags.addLoad(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the checks, the cards and the plan as JSON")
	return cmd
}
