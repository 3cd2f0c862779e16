package setup

import (
	"cmp"
	"context"
	"errors"

	"shale/app/models"
	"shale/installer"
	"shale/installer/settings"
	"shale/internal/fault"
)

// loadRequest is a load as it was asked for.
type loadRequest struct {
	ref   string
	store bool               // the model becomes the stored default once it has loaded
	draft *settings.Settings // the choices of a setup, which are stored with it
}

type failedLoad struct {
	loadRequest
	err error
}

// Load makes a model the default. It downloads the model and the runtime if need be, as a job beside which the loaded
// models answer, and stores the choice once the model has loaded. An empty ref loads the default again, with the present
// settings.
func (s *Setup) Load(ctx context.Context, ref string) error {
	if ref == "" {
		s.pool.FollowSettings()
		return s.begin(ctx, loadRequest{ref: cmp.Or(s.pool.NextDefault(), Starter)}).run()
	}
	return s.begin(ctx, loadRequest{ref: ref, store: true}).run()
}

// Install ends a setup. It is a Load of the draft's model that first chooses and tests a runtime, and stores the draft.
func (s *Setup) Install(ctx context.Context, draft settings.Settings) error {
	if err := s.settings.Check(draft); err != nil {
		return err
	}
	return s.begin(ctx, loadRequest{ref: cmp.Or(draft.Model, Starter), store: true, draft: new(draft.Clone())}).run()
}

// Retry repeats the load or the setup whose failure the pool shows.
func (s *Setup) Retry(ctx context.Context) error {
	if last := s.failed.Load(); last != nil && errors.Is(s.pool.Stats().Err, last.err) {
		return s.begin(ctx, last.loadRequest).run()
	}
	return s.Load(ctx, "")
}

// Start begins the first load of a process, which stores nothing. It returns once requests wait for that load.
func (s *Setup) Start(ctx context.Context, ref string) (ended <-chan error) {
	l := s.begin(ctx, loadRequest{ref: ref})
	result := make(chan error, 1)
	go func() { result <- l.run() }()
	return result
}

// loading is a loadRequest under way.
type loading struct {
	loadRequest
	setup  *Setup
	ctx    context.Context
	jobCtx context.Context // also ends when the download alone is cancelled
	job    *installer.Job
	change *models.Switch

	base    settings.Settings // what was stored when it began
	saved   settings.Settings // the draft as it is going to be stored
	now     settings.Settings // in effect for the model
	runtime string
	notes   []string
}

func (s *Setup) begin(ctx context.Context, r loadRequest) *loading {
	l := &loading{loadRequest: r, setup: s, ctx: ctx, base: s.settings.Settings()}
	l.ref = s.library.Resolve(r.ref)
	l.jobCtx, l.job = s.library.Store().Begin(ctx, l.ref)
	l.change = s.pool.BeginSwitch(l.ref, l.job)
	return l
}

func (l *loading) run() (err error) {
	defer func() {
		if err != nil {
			l.setup.failed.Store(&failedLoad{loadRequest: l.loadRequest, err: err})
		}
	}()
	spec, err := l.fetch(l.jobCtx)
	l.job.End()
	if err != nil {
		l.change.Fail(err)
		return err
	}
	if spec.Embeds { // it cannot chat, so it leaves the default and the settings as they are
		return l.change.LoadBeside(l.ctx, spec.Ref)
	}
	// A first setup has no model to keep, and after a crash the next start must know what to load.
	early := l.draft != nil && l.base.Model == ""
	if early {
		spec.Notes = append(spec.Notes, l.save(spec.ID)...)
	}
	if err := l.change.Load(l.ctx, spec); err != nil {
		return err
	}
	if l.store && !early {
		for _, note := range l.save(spec.ID) {
			l.setup.pool.AddNote(note)
		}
	}
	return nil
}

// save stores the model as the default, with the draft if there is one. A model may load even if that fails, with a note.
func (l *loading) save(id string) (notes []string) {
	s := l.setup
	if l.draft != nil {
		s.settings.LeaveFlagged("")
	} else {
		s.settings.LeaveFlagged(l.ref)
	}
	err := s.ChangeSettings(func(to *settings.Settings) error {
		switch {
		case l.draft != nil:
			l.saved.Model = id
			to.Merge(l.base, l.saved)
		case to.Model != l.ref:
			to.Model = id
		}
		return nil
	})
	if err == nil {
		return nil
	}
	cause, _ := fault.Explain(err)
	return []string{"Your choices are not saved. " + cause}
}
