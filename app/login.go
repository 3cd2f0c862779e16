package app

import (
	"context"
	"os"
	"time"

	"shale/app/autostart"
	"shale/installer/settings"
)

// followLogin makes the desktop's entry follow start_at_login. If the user has disabled the entry there, or it cannot
// be made, the setting goes off, so that it tells the truth.
func (s *service) followLogin() error {
	if s.SettingsErr() != nil {
		return nil //nolint:nilerr // a slip in the editor is no wish, and is reported elsewhere
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	wanted := s.Settings().StartAtLogin
	on, err := autostart.Entry{Home: s.store.Dir(), Usual: os.Getenv("SHALE_HOME") == "", Program: program}.Follow(wanted)
	if wanted && !on {
		_ = s.ChangeSettings(func(to *settings.Settings) { to.StartAtLogin = false }) // the entry is off either way
	}
	return err
}

// keepLogin calls followLogin now and for each change of the setting, until ctx ends.
func (s *service) keepLogin(ctx context.Context) {
	tick := time.NewTicker(followEvery)
	defer tick.Stop()
	for first, applied := true, false; ; first = false {
		if wanted := s.Settings().StartAtLogin; first || wanted != applied {
			if err := s.followLogin(); err != nil {
				s.warn(err.Error())
			}
			applied = wanted
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
	}
}
