package app

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"regexp"

	"shale/engine"
	"shale/engine/convert"
	"shale/installer"
	"shale/installer/settings"
)

// attempt is a load as it was asked for, kept so that it can be repeated.
type attempt struct {
	ref      string
	remember bool // the model becomes the stored one once it has loaded
}

// Load gets a model and the runtime if need be, loads them, and stores the choice. An empty ref is the one last asked
// for, or else the stored one.
func (s *service) Load(ctx context.Context, ref string) error {
	return s.load(ctx, attempt{ref: ref, remember: true})
}

func (s *service) load(ctx context.Context, a attempt) error {
	now := s.InEffect()
	s.mu.Lock()
	if a.ref == "" {
		a = s.last
	}
	a.ref = cmp.Or(a.ref, now.Model, starter)
	s.last = a
	if s.reserve != nil {
		now.Engine.ReserveBytes, now.Engine.Headroom = *s.reserve, 0
	}
	s.mu.Unlock()
	options := engineOptions(now.For(a.ref).Engine)
	if s.options != nil {
		options = *s.options
	}
	err := s.Engine.Load(ctx, engine.Source{
		ID: displayID(a.ref),
		Fetch: func(ctx context.Context, p func(engine.Progress)) (engine.Files, error) {
			return fetch(ctx, s.store, a.ref, p)
		},
	}, options)
	if err == nil && a.remember {
		if a.ref != now.Model {
			s.leaveModel()
		}
		if err := s.ChangeSettings(func(to *settings.Settings) { *to = to.For(a.ref) }); err != nil {
			slog.Warn("the choice of model is not stored", "error", err)
		}
	}
	return err
}

// Standby names the model that the next request would get, and its context if that is known.
func (s *service) Standby() (id string, contextTokens int) {
	now := s.InEffect()
	s.mu.Lock()
	defer s.mu.Unlock()
	return displayID(cmp.Or(s.last.ref, now.Model)), now.Engine.ContextTokens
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
