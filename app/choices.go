package app

import (
	"cmp"
	"log/slog"
	"maps"
	"os"
	"sync"

	"shale/installer"
	"shale/installer/settings"
)

// choices are the stored settings, and the flags that override them for this run.
type choices struct {
	file settings.File

	mu     sync.Mutex // guards the fields below
	flags  overrides
	stored settings.Stored
	err    error       // what is wrong with the file
	read   os.FileInfo // the file when stored was read from it; nil if there was none
}

func openChoices(home string, flags overrides) *choices {
	return &choices{file: settings.In(home, checkSettings), flags: maps.Clone(flags)}
}

func checkSettings(s settings.Settings) error {
	if s.API.LAN && s.API.Key == "" {
		s = withEnvironment(s)
	}
	return cmp.Or(s.Validate(), s.Engine.Validate(), apiOptions(s.API).Validate())
}

// refresh reads the file again if an editor or another Shale has changed it. The caller holds mu.
func (c *choices) refresh() {
	now, _ := os.Stat(c.file.Path())
	same := now != nil && c.read != nil && os.SameFile(now, c.read) && now.ModTime().Equal(c.read.ModTime()) && now.Size() == c.read.Size()
	if same && c.err == nil { // an error may pass with no change, as when an editor has held the file
		return
	}
	c.read = now
	c.stored, c.err = c.file.Read()
}

// Settings returns the stored settings. It is cheap enough to poll.
func (c *choices) Settings() settings.Settings {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refresh()
	return c.stored.Clone()
}

// SettingsErr says what is wrong with the settings file, which is not written until it is mended.
func (c *choices) SettingsErr() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refresh()
	return c.err
}

// UnknownSettings has a sentence for each key of the file that Shale does not know, and so passes over.
func (c *choices) UnknownSettings() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refresh()
	return c.stored.Unknown
}

// SettingsPath is where the settings are stored.
func (c *choices) SettingsPath() string { return c.file.Path() }

// InEffect returns the settings that this run goes by: the stored ones, under the flags and the environment.
func (c *choices) InEffect() settings.Settings {
	now, _ := c.snapshot()
	return now.Settings
}

// snapshot returns the settings in effect, what else is known of the file, and its mistake, all from one reading.
func (c *choices) snapshot() (settings.Stored, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refresh()
	now := c.stored
	now.Settings = withEnvironment(c.flags.onto(now.Settings))
	return now, c.err
}

// over returns the settings that would be in effect if a draft were saved.
func (c *choices) over(draft settings.Settings) settings.Settings {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refresh()
	flags := maps.Clone(c.flags)
	with := flags.onto(c.stored.Settings)
	other := with.For(draft.Model)
	maps.DeleteFunc(flags, func(key, _ string) bool {
		return key == "model" || draft.Get(key) != c.stored.Get(key) || with.Get(key) != other.Get(key)
	})
	return flags.onto(draft)
}

// change saves a change. It also ends the flags that would hide it, since it is the user's later wish.
func (c *choices) change(change func(*settings.Settings) error) error {
	var was settings.Settings
	now, err := c.file.Change(func(s *settings.Settings) error {
		was = s.Clone()
		return change(s)
	})
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.flags, func(key, _ string) bool { return was.Get(key) != now.Get(key) })
	c.read, _ = os.Stat(c.file.Path())
	c.stored, c.err = c.file.Read()
	return nil
}

// leaveModel ends --model and the flags that belong to that model alone.
func (c *choices) leaveModel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	with := c.flags.onto(c.stored.Settings)
	without := with.For("")
	maps.DeleteFunc(c.flags, func(key, _ string) bool { return with.Get(key) != without.Get(key) })
}

// storedAPI says how to reach the running Shale, for the commands that are its clients. It creates nothing.
func storedAPI() settings.API {
	home, err := installer.Home()
	if err != nil {
		slog.Debug("no settings", "error", err)
		return withEnvironment(settings.Default()).API
	}
	return openChoices(home, nil).InEffect().API
}
