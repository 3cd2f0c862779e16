// Package app builds Shale's parts and joins them. It has no logic of its own: app/cli and app/daemon use the parts.
package app

import (
	"path/filepath"

	"shale/app/api"
	"shale/app/hardware"
	"shale/app/models"
	"shale/app/setup"
	"shale/app/watch"
	"shale/assets"
	"shale/engine"
	"shale/installer"
	"shale/installer/settings"
)

// version is set by the Makefile.
var version = "dev"

// Version is that of this build.
func Version() string { return version }

// App is the parts of one Shale, which every front end shares.
type App struct {
	Settings *settings.Live
	Store    *installer.Store
	Library  *models.Library
	Drivers  *models.Drivers
	Pool     *models.Pool
	Setup    *setup.Setup
}

// Options are what a front end decides.
type Options struct {
	Flags   settings.Overrides
	Watcher *watch.Link // nil without a watcher
	// Attended says that someone can see a download that a full disk has paused, and resume it.
	Attended bool
}

// Open starts no goroutine and loads nothing. It fails for flags that are out of range, but not for a mistake in the
// settings file. The caller closes the app.
func Open(o Options) (*App, error) {
	catalog, err := installer.ParseCatalog(assets.Catalog)
	if err != nil {
		return nil, err
	}
	store, err := installer.Open()
	if err != nil {
		return nil, err
	}
	a := &App{Store: store, Settings: Settings(store.Dir(), o.Flags)}
	now := a.Settings.InEffect()
	if err := a.Settings.Check(now); err != nil {
		return nil, err
	}
	a.Library = models.NewLibrary(store, catalog, a.Settings, o.Attended)
	a.Drivers = &models.Drivers{FindCards: hardware.Find, Meter: hardware.NewMeter(), FixedRuntime: store.Runtimes.IsFixed(), Watcher: o.Watcher}
	a.Pool = models.New(models.Config{Source: a.Library, Drivers: a.Drivers, IdleTime: now.IdleTime(), Engine: engine.Config{
		Machine:    a.Drivers.Meter.Machine,
		FreeRAM:    hardware.FreeRAM,
		ProfileDir: filepath.Join(store.Dir(), "profiles"),
		Prompts:    engine.NewPrompts(filepath.Join(store.Dir(), "prompts"), int64(now.PromptCache.RAMBytes), int64(now.PromptCache.DiskBytes)),
		OnStall:    o.Watcher.Stalled,
	}})
	a.Setup = setup.New(a.Settings, catalog, a.Library, a.Pool)
	return a, nil
}

// Settings are those of a Shale home, for a command that needs no more. It creates nothing.
func Settings(home string, flags settings.Overrides) *settings.Live {
	return settings.Follow(home, flags, func(s settings.Settings) error { return APIOptions(s.API).Validate() })
}

// APIOptions are the settings in the API's terms.
func APIOptions(a settings.API) api.Options {
	return api.Options{Port: a.Port, LAN: a.LAN, Key: a.Key, Hosts: a.Hosts, Origins: a.Origins, Version: version}
}

// Close frees the models.
func (a *App) Close() {
	a.Pool.Close()
	a.Drivers.Meter.Close()
}
