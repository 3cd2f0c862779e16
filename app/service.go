package app

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"sync"
	"time"

	"shale/engine"
	"shale/installer"
	"shale/installer/settings"
	"shale/telemetry"
)

// starter is the catalog's small first model.
const starter = "starter"

// service is the one way in: the window, the tray, the command line and the API all call it.
type service struct {
	*engine.Engine
	*choices
	store   *installer.Store
	options *engine.Options
	monitor *telemetry.Monitor // nil until watch

	mu      sync.Mutex // guards the fields below
	last    attempt
	reserve *settings.Size // asked for over the API, until Shale exits
}

// openService starts no goroutine and loads nothing. It tells warnings if the settings file has a mistake.
func openService(flags overrides, warnings io.Writer) (*service, error) {
	store, err := installer.Open()
	if err != nil {
		return nil, err
	}
	s := &service{choices: openChoices(store.Dir(), flags), store: store}
	if err := s.SettingsErr(); err != nil {
		report(warnings, err)
	}
	now := s.InEffect()
	if err := cmp.Or(now.Validate(), checkSettings(now)); err != nil {
		return nil, err
	}
	s.Engine = engine.New(engine.Config{
		FreeRAM:         freeRAM,
		ProfileDir:      filepath.Join(store.Dir(), "profiles"),
		PromptDir:       filepath.Join(store.Dir(), "prompts"),
		PromptRAMBytes:  int64(now.PromptCache.RAMBytes),
		PromptDiskBytes: int64(now.PromptCache.DiskBytes),
		IdleTime:        time.Duration(now.IdleUnloadMinutes) * time.Minute,
	})
	return s, nil
}

func newService(options engine.Options) (*service, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	s, err := openService(nil, io.Discard)
	if err == nil {
		s.options = &options
	}
	return s, err
}

func freeRAM() (int64, error) {
	_, free, err := telemetry.Memory()
	return free, err
}

// watch starts sampling the cards and the host. Call it before any front end runs.
func (s *service) watch() {
	s.monitor = telemetry.Start(telemetry.Options{Folder: s.store.Dir(), InUse: func() []string {
		if d := s.Stats().Model.Device; d.Name != "" {
			return []string{cmp.Or(d.PCI, d.Name)}
		}
		return nil
	}})
}

// Telemetry is the latest sample of the cards and the host.
func (s *service) Telemetry() telemetry.Snapshot { return s.monitor.Snapshot() }

// TelemetryHistory is the last minute's samples, oldest first.
func (s *service) TelemetryHistory() []telemetry.Snapshot { return s.monitor.History() }

// Models lists the catalog and what was downloaded before.
func (s *service) Models() []installer.Model { return s.store.Models() }

// ChangeSettings saves a change, unless it is out of range. The engine's settings count from the next load.
func (s *service) ChangeSettings(change func(*settings.Settings)) error {
	return s.change(func(to *settings.Settings) error {
		change(to)
		return nil
	})
}

// SetSetting is ChangeSettings for one value as a person types it. settings.Keys lists the keys.
func (s *service) SetSetting(key, text string) error {
	return s.change(func(to *settings.Settings) error { return to.Set(key, text) })
}

// SetReserve leaves that much VRAM free from now on; less than 0 goes back to the setting.
func (s *service) SetReserve(ctx context.Context, bytes int64) error {
	s.mu.Lock()
	if s.reserve = nil; bytes >= 0 {
		s.reserve = new(settings.Size(bytes))
	}
	s.mu.Unlock()
	if state := s.Stats(); state.State == engine.Unloaded || state.State == engine.Failed {
		return nil
	}
	return s.Load(ctx, "")
}

// Close stops everything and frees the model.
func (s *service) Close() {
	s.Engine.Close()
	if s.monitor != nil {
		s.monitor.Close()
	}
}
