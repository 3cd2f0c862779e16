package app

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shale/installer/download"
	packs "shale/installer/runtime"

	"shale/app/api"
	"shale/app/hardware"
	"shale/engine"
	"shale/engine/ggml"
	"shale/installer"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/units"
	"shale/telemetry"
)

// starter is the catalog's small first model.
const starter = "starter"

// service is the one way in: the window, the tray, the command line and the API all call it.
type service struct {
	*engine.Engine
	*choices
	store    *installer.Store
	catalog  installer.Catalog
	monitor  *telemetry.Monitor // nil until watch
	resident *resident          // nil in a command that ends by itself
	windowed bool               // someone can see a paused download and resume it

	tracker  atomic.Pointer[download.Tracker] // of the latest download
	meter    *hardware.Meter
	listener listener
	saved    chan struct{} // wakes follow

	// The PC and the packs, for which tests have stand-ins.
	findCards   func(ctx context.Context, runtimeDir string) hardware.Survey
	selfTest    func(ctx context.Context, runtimeDir string, keys []string) error
	diskBytes   func() (free int64, err error)
	getPack     func(ctx context.Context, backend string, cards []packs.CUDACard, p *download.Tracker) (dir string, err error)
	checkSystem func(runtimeDir string) error

	surveying    sync.Mutex // guards the three fields below, and is held during a survey
	surveyed     hardware.Survey
	surveyedWith string // the pack that was present
	surveyedAt   time.Time

	mu      sync.Mutex // guards the fields below
	last    attempt
	reserve *units.Size // asked for over the API, until Shale exits
	runtime string      // the pack that this process has loaded
	notes   []string    // on the last load
}

// openService starts no goroutine and loads nothing. It tells warnings if the settings file has a mistake or an unknown key.
func openService(flags overrides, warnings io.Writer) (*service, error) {
	store, catalog, err := openHome()
	if err != nil {
		return nil, err
	}
	s := &service{
		choices: openChoices(store.Dir(), flags), store: store, catalog: catalog,
		findCards: hardware.Find, selfTest: hardware.SelfTest, diskBytes: store.FreeBytes, getPack: store.Runtimes.Pack,
		checkSystem: ggml.CheckSystem,
		saved:       make(chan struct{}, 1),
	}
	s.tracker.Store(download.NewTracker(nil))
	s.listener.server = api.NewServer(s)
	if err := s.SettingsErr(); err != nil {
		report(warnings, err)
	}
	reportUnknown(warnings, s.choices)
	now := s.InEffect()
	if err := checkSettings(now); err != nil {
		return nil, err
	}
	s.models()
	s.meter = hardware.NewMeter()
	s.Engine = engine.New(engine.Config{
		Machine:         s.meter.Machine,
		FreeRAM:         freeRAM,
		ProfileDir:      filepath.Join(store.Dir(), "profiles"),
		PromptDir:       filepath.Join(store.Dir(), "prompts"),
		PromptRAMBytes:  int64(now.PromptCache.RAMBytes),
		PromptDiskBytes: int64(now.PromptCache.DiskBytes),
		OnStall:         s.stalled,
		IdleTime:        idleTime(now),
	})
	return s, nil
}

func idleTime(s settings.Settings) time.Duration {
	return time.Duration(s.IdleUnloadMinutes) * time.Minute
}

func freeRAM() (int64, error) {
	_, free, err := telemetry.Memory()
	return free, err
}

// watch starts sampling the cards and the host. Call it before any front end runs.
func (s *service) watch() {
	s.monitor = telemetry.Start(telemetry.Options{Folder: s.store.Dir(), InUse: func() []string {
		var keys []string
		if stats := s.Stats(); !stats.Resting {
			for _, d := range stats.Model.Devices {
				keys = append(keys, d.Key)
			}
		}
		return keys
	}})
}

// Telemetry is the latest sample of the cards and the host.
func (s *service) Telemetry() telemetry.Snapshot { return s.monitor.Snapshot() }

// TelemetryHistory is the last minute's samples, oldest first.
func (s *service) TelemetryHistory() []telemetry.Snapshot { return s.monitor.History() }

// ChangeSettings saves a change, unless it is out of range. The engine's settings count from the next load.
func (s *service) ChangeSettings(change func(*settings.Settings)) error {
	return s.saveSettings(func(to *settings.Settings) error {
		change(to)
		return nil
	})
}

// SetSetting is ChangeSettings for one value as a person types it. settings.Keys lists the keys.
func (s *service) SetSetting(key, text string) error {
	return s.saveSettings(func(to *settings.Settings) error { return to.Set(key, text) })
}

func (s *service) saveSettings(change func(*settings.Settings) error) error {
	err := s.change(func(to *settings.Settings) error {
		old := to.Downloads.Folder
		err := change(to)
		// What was downloaded stays where it is, and stays listed.
		if old != "" && old != to.Downloads.Folder && !slices.Contains(to.ModelFolders, old) {
			to.ModelFolders = append(to.ModelFolders, old)
		}
		return err
	})
	if err == nil {
		s.models()
		err = s.applyPromptBudgets(s.InEffect())
		select {
		case s.saved <- struct{}{}:
		default:
		}
	}
	return err
}

// SetReserve leaves that much VRAM free from now on; less than 0 goes back to the setting. With a fault.Busy, nothing
// has changed.
func (s *service) SetReserve(ctx context.Context, bytes int64) error {
	now := s.InEffect().Engine
	var wanted *units.Size
	if bytes >= 0 {
		wanted = new(units.Size(bytes))
		now.ReserveBytes, now.Headroom = max(*wanted, 1), 0
	}
	before := s.swapReserve(wanted)
	err := s.Engine.SetReserve(ctx, now.ReserveBytes, now.Headroom)
	if errors.Is(err, fault.Busy) {
		s.swapReserve(before)
	}
	return err
}

func (s *service) swapReserve(to *units.Size) (before *units.Size) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, s.reserve = s.reserve, to
	return before
}

// Close stops everything and frees the model.
func (s *service) Close() {
	s.Engine.Close()
	s.meter.Close()
	if s.monitor != nil {
		s.monitor.Close()
	}
}
