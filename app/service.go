package app

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"sync"

	"shale/engine"
	"shale/engine/convert"
	"shale/installer"
	"shale/telemetry"
)

// starter is the catalog's small first model.
const starter = "starter"

// service is the one way in: the window, the tray, the command line and the API all call it.
type service struct {
	*engine.Engine
	store   *installer.Store
	options engine.Options
	monitor *telemetry.Monitor // nil until watch

	mu      sync.Mutex // guards lastRef
	lastRef string
}

func newService(options engine.Options) (*service, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	store, err := installer.Open()
	if err != nil {
		return nil, err
	}
	config := engine.Config{FreeRAM: freeRAM, ProfileDir: filepath.Join(store.Dir(), "profiles")}
	return &service{Engine: engine.New(config), store: store, options: options}, nil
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

// Load gets a model and the runtime if need be, and loads them. An empty ref is the one last asked for.
func (s *service) Load(ctx context.Context, ref string) error {
	s.mu.Lock()
	ref = cmp.Or(ref, s.lastRef, starter)
	s.lastRef = ref
	s.mu.Unlock()
	return s.Engine.Load(ctx, engine.Source{
		ID: displayID(ref),
		Fetch: func(ctx context.Context, p func(engine.Progress)) (engine.Files, error) {
			return fetch(ctx, s.store, ref, p)
		},
	}, s.options)
}

// fetch brings a model and the runtime to the disk. The model goes first, so that a mistyped name fails at once.
func fetch(ctx context.Context, store *installer.Store, ref string, progress func(engine.Progress)) (engine.Files, error) {
	local, err := fetchModel(ctx, store, ref, progress)
	if err != nil {
		return engine.Files{}, err
	}
	runtime, err := store.Runtime(ctx, steps(progress))
	return engine.Files{ID: displayID(local.ID), Runtime: runtime, Model: local.Path}, err
}

func fetchModel(ctx context.Context, store *installer.Store, ref string, progress func(engine.Progress)) (installer.Local, error) {
	converter := installer.Converter{Version: convert.Version, Check: convert.Check, Convert: convert.Convert}
	return store.Fetch(ctx, ref, converter, steps(progress))
}

func steps(progress func(engine.Progress)) installer.Progress {
	return func(step string, doneBytes, totalBytes int64) {
		progress(engine.Progress{Step: step, DoneBytes: doneBytes, TotalBytes: totalBytes})
	}
}

// displayID names a user's own file without its folders, which API clients have no business knowing.
func displayID(id string) string {
	ending := regexp.MustCompile(`(?i)(-\d{5}-of-\d{5})?\.gguf$`)
	if !filepath.IsAbs(id) && !ending.MatchString(id) {
		return id
	}
	return cmp.Or(ending.ReplaceAllString(filepath.Base(id), ""), id)
}

// Close stops everything and frees the model.
func (s *service) Close() {
	s.Engine.Close()
	if s.monitor != nil {
		s.monitor.Close()
	}
}
