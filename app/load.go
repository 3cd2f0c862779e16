package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"shale/engine"
	"shale/engine/convert"
	"shale/installer"
	"shale/installer/download"
	"shale/installer/settings"
)

// attempt is a load as it was asked for, kept so that it can be repeated.
type attempt struct {
	ref      string
	remember bool               // the model becomes the stored one once it has loaded
	draft    *settings.Settings // the choices of a setup that has not passed its self-test yet
	began    func()             // called once requests wait for the load; may be nil
}

// Load gets a model and the runtime if need be, loads them, and stores the choice. An empty ref repeats the last load
// or setup, or else takes the stored model.
func (s *service) Load(ctx context.Context, ref string) error {
	return s.load(ctx, attempt{ref: ref, remember: true})
}

// Install ends a setup: it chooses and tests a runtime, downloads the model, saves the draft and loads it. It is a
// Load: Stats has its progress and its failure, and Unload cancels it.
func (s *service) Install(ctx context.Context, draft settings.Settings) error {
	if err := checkSettings(draft); err != nil {
		return err
	}
	return s.load(ctx, attempt{ref: cmp.Or(draft.Model, starter), draft: new(draft.Clone())})
}

// errNoCards restarts a setup whose chosen cards work with no runtime. To the engine it is no failure.
var errNoCards = fmt.Errorf("the setup goes on without cards: %w", context.Canceled)

func (s *service) load(ctx context.Context, a attempt) error {
	l := s.newLoad(a)
	o, unknownCard := l.settings.Engine, error(nil)
	if slices.ContainsFunc(append([]string{o.VisionCard}, o.Cards...), isNickname) {
		o, unknownCard = resolveCards(o, s.survey(ctx, surveyLife))
	}
	source := engine.Source{ID: displayID(l.ref), Began: a.began, Fetch: func(ctx context.Context, p func(engine.Progress)) (engine.Files, error) {
		if unknownCard != nil {
			return engine.Files{}, unknownCard
		}
		return l.fetch(ctx, p)
	}}
	err := s.Engine.Load(ctx, source, o)
	if errors.Is(err, errNoCards) && ctx.Err() == nil {
		err = s.Engine.Load(ctx, source, l.settings.Engine)
	}
	if err == nil {
		l.finish()
	}
	return err
}

// isNickname reports whether a card is named by anything but its whole PCI address.
func isNickname(card string) bool {
	return card != "" && !regexp.MustCompile(`^[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.\d$`).MatchString(card)
}

// Stats adds what the service has to say of the load to the model's notes.
func (s *service) Stats() engine.Stats {
	stats := s.Engine.Stats()
	if stats.State == engine.Ready || stats.State == engine.Working {
		s.mu.Lock()
		defer s.mu.Unlock()
		stats.Model.Notes = slices.Concat(s.notes, stats.Model.Notes)
	}
	return stats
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
	local, err := fetchModel(ctx, store, ref, steps(progress))
	if err != nil {
		return engine.Files{}, err
	}
	runtime, err := store.Runtimes.Get(ctx, steps(progress))
	return engine.Files{ID: displayID(local.ID), Runtime: runtime, Model: local.Path}, err
}

func fetchModel(ctx context.Context, store *installer.Store, ref string, t *download.Tracker) (installer.Files, error) {
	converter := installer.Converter{
		Version: convert.Version, Check: convert.Check, Convert: convert.Convert,
		HasEncoder: convert.HasEncoder, Encoder: convert.Encoder,
	}
	return store.Install(ctx, ref, converter, t)
}

func steps(progress func(engine.Progress)) *download.Tracker {
	return download.NewTracker(func(step string, doneBytes, totalBytes int64) {
		progress(engine.Progress{Step: step, DoneBytes: doneBytes, TotalBytes: totalBytes})
	})
}

// displayID names a user's own file without its folders, which API clients have no business knowing.
func displayID(id string) string {
	ending := regexp.MustCompile(`(?i)(-\d{5}-of-\d{5})?\.gguf$`)
	if !filepath.IsAbs(id) && !ending.MatchString(id) {
		return id
	}
	return cmp.Or(ending.ReplaceAllString(filepath.Base(id), ""), id)
}

// track is steps for a download that the user can pause.
func (s *service) track(progress func(engine.Progress)) *download.Tracker {
	t := steps(progress)
	s.tracker.Store(t)
	return t
}
