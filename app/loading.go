package app

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"shale/engine"
	"shale/installer"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/options"
)

// loading is one load under way.
type loading struct {
	attempt
	service  *service
	settings settings.Settings // in effect for it
	stored   settings.Settings // when it began
	chosen   runtimeChoice     // by a setup
	model    installer.Files
	runtime  string
	notes    []string
}

func (s *service) newLoad(a attempt) *loading {
	now, stored := s.InEffect(), s.Settings()
	s.mu.Lock()
	if a.ref == "" {
		a = s.last
	}
	a.ref = cmp.Or(a.ref, now.Model, starter)
	s.last = a
	s.last.began = nil
	reserve := s.reserve
	s.mu.Unlock()
	if a.draft != nil {
		now = s.over(*a.draft)
	}
	if reserve != nil {
		now.Engine.ReserveBytes, now.Engine.Headroom = max(*reserve, 1), 0 // 0 would leave it to the planner
	}
	return &loading{attempt: a, service: s, settings: now.For(a.ref), stored: stored}
}

// fetch brings everything to the disk. The engine calls it again to wake a model that it has put to rest.
func (l *loading) fetch(ctx context.Context, progress func(engine.Progress)) (files engine.Files, err error) {
	s := l.service
	if l.draft != nil && l.chosen.dir == "" {
		if err := l.prepare(ctx, progress); err != nil {
			return files, err
		}
	}
	// The model goes first, so that a mistyped name fails at once.
	if l.model, err = fetchModel(ctx, s.models(), l.ref, s.track(progress)); err != nil {
		return files, err
	}
	files = engine.Files{ID: displayID(l.model.ID), Model: l.model.Path}
	if files.Runtime, err = l.fetchRuntime(ctx, progress); err != nil {
		return files, err
	}
	if files.Encoder, err = l.fetchEncoder(ctx, progress); err != nil {
		return files, err
	}
	if files.Head, err = l.fetchHead(ctx, progress); err != nil {
		return files, err
	}
	if l.draft != nil {
		l.saveDraft()
	}
	l.beforeDrivers(ctx, progress)
	l.putCardFirst(ctx)
	return files, nil
}

// prepare does what is quick to fail before a download of hours: the name, the runtime and its self-test.
func (l *loading) prepare(ctx context.Context, progress func(engine.Progress)) error {
	s := l.service
	l.save(func(to *settings.Settings) {
		early := l.stored.Clone()
		early.Downloads, early.ModelFolders = l.draft.Downloads, l.draft.ModelFolders
		to.Merge(l.stored, early)
	})
	d, err := s.models().Describe(ctx, l.ref)
	if err != nil {
		return err
	}
	if err := s.checkInstall(ctx, d, l.settings); err != nil {
		return err
	}
	if l.chosen, err = s.choosePack(ctx, d, l.settings, progress); err != nil {
		l.chosen.dir = ""
		return err
	}
	l.notes = append(l.notes, l.chosen.notes...)
	if len(l.chosen.notes) > 0 {
		l.draft = new(l.draft.Clone())
		l.draft.Pack, l.settings.Pack = "", "" // the pack that was asked for may be the one that failed
	}
	if e := &l.settings.Engine; len(l.chosen.pc.Machine().Cards) == 0 && (len(e.Cards) > 0 || e.Vision == options.VisionGPU) {
		l.draft = new(l.draft.Clone())
		e.LeaveCards()
		l.draft.Engine.LeaveCards()
		l.notes = append(l.notes, "The chosen cards cannot be used, so the model runs on the CPU.")
		return errNoCards
	}
	return nil
}

func (l *loading) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(l.notes, text) {
		l.notes = append(l.notes, text)
	}
}

// save lets a model load even if the settings cannot be written.
func (l *loading) save(change func(*settings.Settings)) {
	if err := l.service.ChangeSettings(change); err != nil {
		cause, _ := fault.Explain(err)
		l.note("Your choices are not saved. %s", cause)
	}
}

func (l *loading) saveDraft() {
	s := l.service
	draft := l.draft.Clone()
	draft.Model = l.model.ID
	s.leaveModel()
	l.save(func(to *settings.Settings) { to.Merge(l.stored, draft) })
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last.ref == l.ref {
		s.last = attempt{ref: l.model.ID}
	}
	l.draft = nil
}

func (l *loading) fetchRuntime(ctx context.Context, progress func(engine.Progress)) (dir string, err error) {
	s := l.service
	switch pack := l.settings.Pack; {
	case l.chosen.dir != "":
		dir = l.chosen.dir
	case pack != "" && pack != options.Auto && !s.store.Runtimes.IsFixed():
		dir, err = s.namedPack(ctx, l.settings, progress)
	default:
		dir, err = s.store.Runtimes.Get(ctx, s.track(progress))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// A process cannot unload llama.cpp's libraries.
	if err == nil && s.runtime != "" && s.runtime != dir {
		dir = s.runtime
		l.note("The new runtime takes over when Shale is started again.")
	}
	l.runtime = dir
	return dir, err
}

func (l *loading) fetchEncoder(ctx context.Context, progress func(engine.Progress)) (string, error) {
	switch {
	case l.settings.Engine.Vision == options.VisionOff:
		return "", nil
	case l.settings.MMProj != "":
		return installer.TypedPath(l.settings.MMProj), nil
	}
	path, err := l.service.store.InstallEncoder(ctx, l.model, l.service.track(progress))
	return path, l.doWithout(ctx, "images", err)
}

// fetchHead downloads a draft head only for a plan that has room for it.
func (l *loading) fetchHead(ctx context.Context, progress func(engine.Progress)) (string, error) {
	s := l.service
	if e := l.settings.Engine; e.Drafts == options.DraftsOff || e.DraftModel != "" {
		return "", nil
	}
	d, err := s.store.Describe(ctx, l.model.ID)
	if err != nil || d.Head != "" || d.Outline.HeadBytes == 0 {
		return d.Head, l.doWithout(ctx, "a draft head", err)
	}
	if p, err := planFor(d, l.settings, s.survey(ctx, surveyLife)); err != nil || !p.Head.Exists() {
		return "", nil //nolint:nilerr // the engine plans again, and reports what does not fit
	}
	path, err := s.store.InstallHead(ctx, l.model, s.track(progress))
	return path, l.doWithout(ctx, "a draft head", err)
}

// doWithout keeps an installed model usable when an extra cannot be downloaded.
func (l *loading) doWithout(ctx context.Context, what string, err error) error {
	if err != nil && ctx.Err() == nil {
		cause, _ := fault.Explain(err)
		l.note("The model runs without %s. %s", what, cause)
	}
	return ctx.Err()
}

// finish follows a load that has succeeded.
func (l *loading) finish() {
	s := l.service
	if l.remember {
		if l.ref != s.InEffect().Model {
			s.leaveModel()
		}
		l.save(func(to *settings.Settings) {
			if to.Model != l.ref {
				*to = to.For(l.model.ID)
			}
		})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runtime, s.notes = l.runtime, slices.Clone(l.notes)
}
