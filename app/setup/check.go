package setup

import (
	"context"

	"shale/installer"
	"shale/installer/runtime"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/units"
)

// CheckInstall says what the PC lacks for an Install of the draft. It downloads nothing. A fault.TooLarge means disk space.
func (s *Setup) CheckInstall(ctx context.Context, draft settings.Settings) error {
	d, err := s.library.Store().Describe(ctx, s.library.Resolve(draft.Model))
	if err != nil {
		return err
	}
	return s.checkInstall(ctx, d, s.settings.Over(draft))
}

func (s *Setup) checkInstall(ctx context.Context, d installer.Details, draft settings.Settings) error {
	var pack runtime.PackFit
	if !s.runtimes.IsFixed() {
		present, _ := s.runtimes.Present() // the setup reports a record that it cannot replace
		if err := s.CheckSystem(present); err != nil {
			return err
		}
		if _, pack = s.bestPack(draft, s.Survey(ctx)); pack.Err != nil {
			return pack.Err
		}
	}
	need := diskBytes(d, draft)
	if need > 0 && draft.Downloads.Folder == "" { // the pack goes to the same disk
		need += pack.DiskBytes
	}
	if free, err := s.DiskBytes(); err == nil && need > free {
		return fault.New(fault.TooLarge, "Installing %s needs %s of disk space, but %s is free.", d.Name, units.Bytes(need), units.Bytes(free)).
			Change("downloads.folder", "Free some space, choose a smaller model, or set %s to a folder on a larger drive.")
	}
	return nil
}

// diskBytes is the room that a model's download takes at its peak.
func diskBytes(d installer.Details, draft settings.Settings) int64 {
	if draft.Engine.Vision == options.VisionOff {
		return d.DiskBytes
	}
	return d.DiskBytes + d.EncoderBytes
}
