package setup

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"shale/app/models"
	"shale/engine/convert"
	"shale/installer"
	"shale/installer/download"
	"shale/installer/runtime"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/options"
)

// fetch brings everything that a load needs to the disk.
func (l *loading) fetch(ctx context.Context) (models.Spec, error) {
	s := l.setup
	if l.draft != nil {
		if err := l.prepare(ctx); err != nil {
			return models.Spec{}, err
		}
	}
	// The model goes first, so that a mistyped name fails at once.
	files, err := s.Download(ctx, l.ref, l.job.Tracker)
	if err != nil {
		return models.Spec{}, err
	}
	if l.draft == nil {
		l.now = s.library.Settings(files.ID)
		if l.runtime, err = s.runtimeFor(ctx, l.now, l.job.Tracker); err != nil {
			return models.Spec{}, err
		}
	}
	if err := cmp.Or(l.fetchEncoder(ctx, files), l.fetchHead(ctx, files)); err != nil {
		return models.Spec{}, err
	}
	spec, err := s.library.SpecWith(files.ID, l.now, l.runtime)
	spec.Notes = l.notes
	return spec, err
}

// Download installs a model, and loads nothing.
func (s *Setup) Download(ctx context.Context, ref string, t *download.Tracker) (installer.Files, error) {
	defer s.library.Changed()
	converter := installer.Converter{
		Version: convert.Version, Check: convert.Check, CheckFolder: convert.CheckFolder, Convert: convert.Convert,
		HasEncoder: convert.HasEncoder, Encoder: convert.Encoder,
	}
	return s.library.Store().Install(ctx, ref, converter, t)
}

// prepare does a setup's steps that are quick to fail, before a download of hours: the name, the runtime and its self-test.
func (l *loading) prepare(ctx context.Context) error {
	s := l.setup
	l.saved = l.draft.Clone()
	l.now = s.settings.Over(l.saved)
	// The download needs these now. If they cannot be saved, the end of the setup says so.
	_ = s.ChangeSettings(func(to *settings.Settings) error {
		if l.saved.Downloads != l.base.Downloads || !slices.Equal(l.saved.ModelFolders, l.base.ModelFolders) {
			to.Downloads = l.saved.Downloads
			to.ModelFolders = l.saved.ModelFolders
		}
		return nil
	})
	d, err := s.library.Store().Describe(ctx, l.ref)
	if err != nil {
		return err
	}
	if err := s.checkInstall(ctx, d, l.now); err != nil {
		return err
	}
	chosen, err := s.choosePack(ctx, d, l.now, l.job.Tracker)
	if err != nil {
		return err
	}
	l.runtime = chosen.dir
	l.notes = chosen.notes
	if len(chosen.notes) > 0 { // the pack that was asked for may be the one that failed
		l.saved.Pack = ""
	}
	wantsCards := len(l.now.Engine.Cards) > 0 || l.now.Engine.Vision == options.VisionGPU
	if wantsCards && len(chosen.pc.Machine().Cards) == 0 {
		l.now.Engine.LeaveCards()
		l.saved.Engine.LeaveCards()
		l.notes = append(l.notes, "The chosen cards cannot be used, so the model runs on the CPU.")
	}
	return nil
}

// runtimeFor gets the pack that the settings name, or else the selected one.
func (s *Setup) runtimeFor(ctx context.Context, now settings.Settings, t *download.Tracker) (dir string, err error) {
	if now.Pack == "" || now.Pack == options.Auto || s.runtimes.IsFixed() {
		return s.runtimes.Get(ctx, t)
	}
	var cards []runtime.CUDACard
	if now.Pack == "cuda" {
		cards = cudaCards(now, s.FindCards(ctx, ""))
	}
	return s.GetPack(ctx, now.Pack, cards, t)
}

func (l *loading) fetchEncoder(ctx context.Context, files installer.Files) error {
	if l.now.Engine.Vision == options.VisionOff || l.now.MMProj != "" {
		return nil
	}
	defer l.setup.library.Changed()
	_, err := l.setup.library.Store().InstallEncoder(ctx, files, l.job.Tracker)
	return l.doWithout(ctx, "pictures", err)
}

// fetchHead downloads a draft head only for a plan that has room for it.
func (l *loading) fetchHead(ctx context.Context, files installer.Files) error {
	s := l.setup
	if e := l.now.Engine; e.Drafts == options.DraftsOff || e.DraftModel != "" {
		return nil
	}
	store := s.library.Store()
	d, err := store.Locate(files.ID)
	if err != nil || d.Head != "" || d.Outline.HeadBytes == 0 {
		return l.doWithout(ctx, "a draft head", err)
	}
	if p, err := place(s.size(d, l.now), l.now, s.Survey(ctx)); err != nil || !p.Head.Exists() {
		return nil //nolint:nilerr // the load plans again, and reports what does not fit
	}
	_, err = store.InstallHead(ctx, files, l.job.Tracker)
	return l.doWithout(ctx, "a draft head", err)
}

// doWithout keeps an installed model usable when an extra cannot be downloaded.
func (l *loading) doWithout(ctx context.Context, what string, err error) error {
	if err != nil && ctx.Err() == nil {
		cause, _ := fault.Explain(err)
		l.notes = append(l.notes, fmt.Sprintf("The model runs without %s. %s", what, cause))
	}
	return ctx.Err()
}
