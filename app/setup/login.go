package setup

import (
	"os"

	"shale/app/autostart"
)

// FollowLogin makes the desktop's entry follow start_at_login. If the user has disabled the entry there, or it cannot
// be made, the setting goes off, so that it tells the truth.
func (s *Setup) FollowLogin() error {
	if s.settings.SettingsErr() != nil {
		return nil //nolint:nilerr // a slip in the editor is no choice, and is reported elsewhere
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	wanted := s.settings.Settings().StartAtLogin
	on, err := autostart.Entry{Home: s.library.Store().Dir(), Usual: os.Getenv("SHALE_HOME") == "", Program: program}.Follow(wanted)
	if wanted && !on {
		_ = s.SetSetting("start_at_login", "false") // the entry is off either way
	}
	return err
}
