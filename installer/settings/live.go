package settings

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"shale/installer"
)

// Live are the settings of a running Shale: the file, read again whenever an editor or another Shale has changed it,
// under this run's flags and environment. It is safe for concurrent use. Its methods look at the file, so they may wait
// for the disk, but are otherwise cheap enough to poll.
type Live struct {
	file  File
	saved chan struct{}

	mu     sync.Mutex // guards the fields below, and is held while the file is read
	flags  Overrides
	stored Stored
	err    error       // what is wrong with the file
	read   os.FileInfo // the file when stored was read from it; nil if there was none
}

// Follow returns the settings of the Shale home. check judges what Validate cannot.
func Follow(home string, flags Overrides, check func(Settings) error) *Live {
	checkWithKey := func(s Settings) error {
		if s.API.LAN && s.API.Key == "" {
			s = s.WithEnvironment()
		}
		return check(s)
	}
	return &Live{file: In(home, checkWithKey), flags: maps.Clone(flags), saved: make(chan struct{}, 1)}
}

// current returns the file's contents, the flags and the file's mistake, all from one moment.
func (l *Live) current() (Stored, Overrides, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, _ := os.Stat(l.file.Path())
	same := now != nil && l.read != nil && os.SameFile(now, l.read) && now.ModTime().Equal(l.read.ModTime()) && now.Size() == l.read.Size()
	if !same || l.err != nil { // an error may pass with no change, as when an editor has held the file
		l.read = now
		l.stored, l.err = l.file.Read()
	}
	return l.stored, maps.Clone(l.flags), l.err
}

// Settings returns what is stored, as it holds for the stored model.
func (l *Live) Settings() Settings {
	stored, _, _ := l.current()
	return stored.For(stored.Model)
}

// SettingsErr says what is wrong with the file, which is not written until it is mended.
func (l *Live) SettingsErr() error {
	_, _, err := l.current()
	return err
}

// UnknownSettings has a sentence for each key of the file that Shale does not know, and so passes over.
func (l *Live) UnknownSettings() []string {
	stored, _, _ := l.current()
	return stored.Unknown
}

// SettingsPath is where the settings are stored.
func (l *Live) SettingsPath() string { return l.file.Path() }

// Flags returns those that the user has not overruled since the start.
func (l *Live) Flags() Overrides {
	_, flags, _ := l.current()
	return flags
}

// InEffect returns the settings that this run goes by, for its chosen model.
func (l *Live) InEffect() Settings {
	now, _ := l.Snapshot()
	return now.Settings
}

// Snapshot returns the settings in effect, what else is known of the file, and its mistake, all from one reading.
func (l *Live) Snapshot() (Stored, error) {
	now, flags, err := l.current()
	now.Settings = now.With("", flags).WithEnvironment()
	return now, err
}

// InEffectFor is InEffect for any model. A model has many names, so idOf must give the same one for all of them.
func (l *Live) InEffectFor(id string, idOf func(name string) string) Settings {
	stored, flags, _ := l.current()
	if name := strings.TrimSpace(flags["model"]); name != "" {
		flags["model"] = idOf(name)
	}
	return stored.Renamed(idOf).With(id, flags).WithEnvironment()
}

// Over returns the settings that would be in effect if a draft were saved.
func (l *Live) Over(draft Settings) Settings {
	stored, flags, _ := l.current()
	if chosen := cmp.Or(flags["model"], stored.Model); chosen != "" && !installer.SameModel(chosen, draft.Model) {
		flags = flags.forAnyModel()
	}
	base := stored.For(draft.Model)
	maps.DeleteFunc(flags, func(key, _ string) bool { return key == "model" || draft.Get(key) != base.Get(key) })
	return draft.With("", flags)
}

// Check judges settings as a save would.
func (l *Live) Check(s Settings) error { return l.file.check(s) }

// Change saves a change. It also ends the flags that would hide it, since it is the user's later choice.
func (l *Live) Change(change func(*Settings) error) error {
	var was Settings
	now, err := l.file.Change(func(s *Settings) error {
		was = s.Clone()
		if err := change(s); err != nil {
			return err
		}
		// What was downloaded stays where it is, and stays listed.
		if old := was.Downloads.Folder; old != "" && old != s.Downloads.Folder && !slices.Contains(s.ModelFolders, old) {
			s.ModelFolders = append(s.ModelFolders, old)
		}
		return nil
	})
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.read = nil
	if was.Model != now.Model && !installer.SameModel(cmp.Or(l.flags["model"], was.Model, now.Model), now.Model) {
		l.flags = l.flags.forAnyModel()
	}
	chosen := cmp.Or(l.flags["model"], now.Model)
	before, after := was.For(chosen), now.For(chosen)
	maps.DeleteFunc(l.flags, func(key, _ string) bool { return before.Get(key) != after.Get(key) })
	select {
	case l.saved <- struct{}{}:
	default:
	}
	return nil
}

// Saved has a value after this process has saved a change. It is for one reader.
func (l *Live) Saved() <-chan struct{} { return l.saved }

// LeaveFlagged ends --model and the flags that suit its model only, unless that is the given one.
func (l *Live) LeaveFlagged(model string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if flagged := l.flags["model"]; flagged != "" && !installer.SameModel(flagged, model) {
		l.flags = l.flags.forAnyModel()
	}
}
