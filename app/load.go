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
	"shale/fault"
	"shale/installer"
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
	return s.load(ctx, attempt{ref: cmp.Or(draft.Model, starter), draft: &draft})
}

// errNoCards restarts a setup whose chosen cards work with no runtime. To the engine it is no failure.
var errNoCards = fmt.Errorf("the setup goes on without cards: %w", context.Canceled)

func (s *service) load(ctx context.Context, a attempt) error {
	l := s.newLoad(a)
	options, unknownCard := engineOptions(l.settings.Engine), error(nil)
	if slices.ContainsFunc(append([]string{options.VisionCard}, options.Cards...), isNickname) {
		options, unknownCard = resolveCards(options, s.survey(ctx, surveyLife))
	}
	source := engine.Source{ID: displayID(l.ref), Fetch: func(ctx context.Context, p func(engine.Progress)) (engine.Files, error) {
		if unknownCard != nil {
			return engine.Files{}, unknownCard
		}
		return l.fetch(ctx, p)
	}}
	err := s.Engine.Load(ctx, source, options)
	if errors.Is(err, errNoCards) && ctx.Err() == nil {
		err = s.Engine.Load(ctx, source, engineOptions(l.settings.Engine))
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

// loading is one load under way.
type loading struct {
	attempt
	service  *service
	settings settings.Settings // in effect for it
	stored   settings.Settings // when it began
	chosen   runtimeChoice     // by a setup
	model    installer.Local
	runtime  string
	notes    []string
}

func (s *service) newLoad(a attempt) *loading {
	now, stored := s.InEffect(), s.Settings()
	s.mu.Lock()
	if began := a.began; a.ref == "" {
		a, a.began = s.last, began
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
	if l.model, err = fetchModel(ctx, s.models(), l.ref, progress); err != nil {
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
	if l.chosen, err = s.choosePack(ctx, d, l.settings, progress); err != nil {
		l.chosen.dir = ""
		return err
	}
	l.notes = append(l.notes, l.chosen.notes...)
	if len(l.chosen.notes) > 0 {
		l.draft = new(l.draft.Clone())
		l.draft.Pack, l.settings.Pack = "", "" // the pack that was asked for may be the one that failed
	}
	if e := &l.settings.Engine; len(l.chosen.pc.Machine().Cards) == 0 && (len(e.Cards) > 0 || e.Vision == engine.VisionGPU) {
		l.draft = new(l.draft.Clone())
		leaveCards(e)
		leaveCards(&l.draft.Engine)
		l.notes = append(l.notes, "The chosen cards cannot be used, so the model runs on the CPU.")
		return errNoCards
	}
	return nil
}

// leaveCards drops the choices that need a card.
func leaveCards(e *settings.Engine) {
	e.Cards, e.Split, e.VisionCard = nil, nil, ""
	if e.Vision == engine.VisionGPU {
		e.Vision = engine.VisionCPU
	}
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
	case pack != "" && pack != engine.Auto && !s.store.RuntimeIsFixed():
		dir, err = s.getPack(ctx, pack, steps(progress))
	default:
		dir, err = s.store.Runtime(ctx, steps(progress))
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
	case l.settings.Engine.Vision == engine.VisionOff:
		return "", nil
	case l.settings.MMProj != "":
		return installer.TypedPath(l.settings.MMProj), nil
	}
	path, err := l.service.store.FetchEncoder(ctx, l.model, steps(progress))
	return path, l.doWithout(ctx, "images", err)
}

// fetchHead downloads a draft head only for a plan that has room for it.
func (l *loading) fetchHead(ctx context.Context, progress func(engine.Progress)) (string, error) {
	s := l.service
	if e := l.settings.Engine; e.Drafts == engine.DraftsOff || e.DraftModel != "" {
		return "", nil
	}
	d, err := s.store.Describe(ctx, l.model.ID)
	if err != nil || d.Head != "" || d.Outline.HeadBytes == 0 {
		return d.Head, err
	}
	if p, err := planFor(d, l.settings, s.survey(ctx, surveyLife)); err != nil || !p.Head.Exists() {
		return "", nil //nolint:nilerr // the engine plans again, and reports what does not fit
	}
	path, err := s.store.FetchHead(ctx, l.model, steps(progress))
	return path, l.doWithout(ctx, "its draft head", err)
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
	local, err := fetchModel(ctx, store, ref, progress)
	if err != nil {
		return engine.Files{}, err
	}
	runtime, err := store.Runtime(ctx, steps(progress))
	return engine.Files{ID: displayID(local.ID), Runtime: runtime, Model: local.Path}, err
}

func fetchModel(ctx context.Context, store *installer.Store, ref string, progress func(engine.Progress)) (installer.Local, error) {
	converter := installer.Converter{
		Version: convert.Version, Check: convert.Check, Convert: convert.Convert,
		HasEncoder: convert.HasEncoder, Encoder: convert.Encoder,
	}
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
