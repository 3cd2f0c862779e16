package setup

import (
	"cmp"
	"context"

	"shale/app/doctor"
	"shale/app/models"
	"shale/engine/plan"
	"shale/installer"
)

// Doctor examines the PC with the settings in effect, and calls emit with each check as it ends. It downloads nothing.
// It fails only when ctx ends.
func (s *Setup) Doctor(ctx context.Context, emit func(doctor.Check)) (doctor.Report, error) {
	now := s.settings.InEffect()
	now.Model = cmp.Or(now.Model, Starter)
	runtimeDir, err := s.runtimes.Present()
	if err == nil && !s.runtimes.IsFixed() {
		err = s.CheckSystem(runtimeDir)
	}
	o := doctor.Options{PC: s.FindCards(ctx, runtimeDir), RuntimeErr: err, Model: models.ShortName(now.Model)}
	o.SettingsErr, o.UnknownSettings = s.settings.SettingsErr(), s.settings.UnknownSettings()
	if ctx.Err() != nil {
		return doctor.Report{}, ctx.Err()
	}
	automatic := now
	automatic.Pack, automatic.Engine.CPUOnly = "", false
	o.BestPack, _ = s.bestPack(automatic, o.PC)
	if offer, err := s.Inspect(ctx, now); err == nil {
		o.Guessed = offer.Basis == installer.BySize
	}
	o.Plan = func(ctx context.Context) (plan.Plan, error) { return s.Plan(ctx, now) }
	return doctor.Run(ctx, o, emit)
}
