package gui

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"shale/engine/plan"
	"shale/gui/backend"
	"shale/installer"
	"shale/installer/download"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/units"
)

// fakePC is the part of fakeBackend that setup and settings use. Its cards and models are made up; the planner and the
// settings file are the real ones. The backend's lock guards it.
type fakePC struct {
	lack     error
	t        *testing.T
	file     settings.File
	flagged  string // a context that a flag sets
	apiErr   error
	cards    []backend.Card
	ramBytes int64
	strata   []string
	models   []installer.Model
	jobs     []installer.JobStatus
	draft    settings.Settings // as last installed
}

func newFakePC(t *testing.T) fakePC {
	check := func(s settings.Settings) error {
		return options.Engine{ContextTokens: s.Engine.ContextTokens}.Validate()
	}
	return fakePC{t: t, file: settings.In(t.TempDir(), check), ramBytes: 16 * units.GiB, models: []installer.Model{
		{ID: starterID, Name: "Small One", Bytes: 3 << 29, MissingBytes: 3 << 29, Starter: true, Licence: "Apache-2.0"},
		{ID: "other", Name: "Other", Bytes: 1 << 30, Installed: true},
	}}
}

func fakeCard(slot int, name string, gib int64) backend.Card {
	return backend.Card{Usable: true, Card: plan.Card{
		Key: fmt.Sprintf("0000:%02d:00.0", slot), Name: name, Vendor: "AMD", Backend: "Vulkan",
		TotalBytes: gib * units.GiB, FreeBytes: gib*units.GiB - 600*units.MiB,
	}}
}

// addFlagship offers a large model in sizes of these many GiB.
func (pc *fakePC) addFlagship(sizes ...int64) {
	for i, gib := range sizes {
		pc.models = append(pc.models, installer.Model{
			ID: fmt.Sprint("large-", gib), Name: fmt.Sprint("Large Q", i+2), Family: "Large", Variant: fmt.Sprint("Q", i+2), Description: "The flagship.", Licence: "Community",
			Bytes: gib * units.GiB, MissingBytes: gib * units.GiB, Quality: 80 + float64(i), Images: true, EncoderBytes: units.GiB,
		})
	}
}

func (b *fakeBackend) store(key, text string) {
	if err := b.SetSetting(key, text); err != nil {
		b.t.Fatal(err)
	}
}

func (b *fakeBackend) SetSetting(key, text string) error {
	_, err := b.file.Change(func(s *settings.Settings) error { return s.Set(key, text) })
	return err
}

func (b *fakeBackend) Settings() settings.Settings { s, _ := b.file.Read(); return s.For(s.Model) }
func (b *fakeBackend) UnknownSettings() []string   { s, _ := b.file.Read(); return s.Unknown }
func (b *fakeBackend) SettingsErr() error          { _, err := b.file.Read(); return err }
func (b *fakeBackend) SettingsPath() string        { return b.file.Path() }

func (b *fakeBackend) InEffect() settings.Settings {
	s := b.Settings()
	if b.flagged != "" {
		_ = s.Set("engine.context", b.flagged)
	}
	return s
}

func (b *fakeBackend) API() (url string, err error) {
	if b.locked(func() { err = b.apiErr }); err != nil {
		return "", err
	}
	return "http://127.0.0.1:8080/v1", nil
}

func (b *fakeBackend) LANURLs() []string {
	if b.Settings().API.LAN {
		return []string{"http://192.0.2.7:8080/v1"}
	}
	return nil
}

func (b *fakeBackend) StrataFiles() []string { return b.strata }

func (b *fakeBackend) Models() (models []installer.Model) {
	b.locked(func() { models = slices.Clone(b.models) })
	return models
}

func (b *fakeBackend) ending(ctx context.Context) error {
	select {
	case err := <-b.endings:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *fakeBackend) VerifyModel(ctx context.Context, _ string, progress *download.Tracker) error {
	progress.Report("Verifying", 1, 2)
	return b.ending(ctx)
}

func (b *fakeBackend) DeleteModel(_ context.Context, id string) error {
	b.locked(func() {
		b.calls = append(b.calls, "delete "+id)
		b.models = slices.DeleteFunc(b.models, func(m installer.Model) bool { return m.ID == id })
	})
	return nil
}

func (b *fakeBackend) FoundCards(context.Context) ([]backend.Card, error) { return b.cards, nil }

func (b *fakeBackend) Propose(ctx context.Context) (settings.Settings, []string, error) {
	draft := b.Settings()
	offers := b.Offers(ctx, draft)
	draft.Model = cmp.Or(draft.Model, offers[slices.IndexFunc(offers, func(o installer.Offer) bool { return o.Recommended })].ID)
	return draft, nil, nil
}

func (b *fakeBackend) ImportStrata(_ context.Context, path string) (settings.Settings, []string, error) {
	if !strings.HasPrefix(path, "strata-") {
		return settings.Settings{}, nil, fault.New(fault.Invalid, "That is not a Strata config.").Fix("Choose another.")
	}
	return b.Settings().For("other"), []string{"The port was not taken over."}, nil
}

// Offers recommends the largest model that fits.
func (b *fakeBackend) Offers(ctx context.Context, draft settings.Settings) (offers []installer.Offer) {
	best := 0
	for i, m := range b.Models() {
		offers = append(offers, b.judge(ctx, m, draft))
		if offers[i].Fit == installer.Fits && m.Bytes > offers[best].Bytes {
			best = i
		}
	}
	offers[best].Recommended = true
	return offers
}

// judge takes a model from the hub that has no variant for one of safetensors.
func (b *fakeBackend) judge(ctx context.Context, m installer.Model, draft settings.Settings) installer.Offer {
	p, err := b.Plan(ctx, draft.For(m.ID))
	offer := installer.Offer{Model: m, Fit: fitOf(p.Verdict), Basis: installer.ByHeader, TrainedTokens: 8192}
	switch {
	case m.Family == "Large":
		offer.Basis, offer.TrainedTokens = installer.ByOutline, 256<<10
	case strings.HasPrefix(m.ID, "maker/") && m.Variant == "":
		return installer.Offer{Model: m, Basis: installer.BySize}
	}
	if err == nil {
		offer.Speed = installer.Speed{Least: 20, Most: 45}
	}
	return offer
}

func (b *fakeBackend) Plan(_ context.Context, draft settings.Settings) (plan.Plan, error) {
	models, e := append(b.Models(), hubModels()...), draft.Engine
	m := models[slices.IndexFunc(models, func(m installer.Model) bool { return m.ID == draft.Model })]
	outline := plan.Outline{Family: "granitemoe", ExpertBytes: m.Bytes / 10 * 9, OtherBytes: m.Bytes / 10}
	if m.Family != "" {
		outline = plan.Outline{Family: "qwen4exp", ExpertBytes: m.Bytes - 31*units.GiB, OtherBytes: 4 * units.GiB, TableBytes: 27 * units.GiB}
	}
	machine := plan.Machine{OS: "linux", TotalRAMBytes: b.ramBytes, FreeRAMBytes: b.ramBytes / 8 * 7}
	for _, card := range b.cards {
		if card.Usable {
			machine.Cards = append(machine.Cards, card.Card)
		}
	}
	footprint := plan.Estimate(outline)
	footprint.EncoderBytes = m.EncoderBytes
	return plan.Choose(footprint, machine, e)
}

func (b *fakeBackend) CheckInstall(context.Context, settings.Settings) (err error) {
	b.locked(func() { err = b.lack })
	return err
}

func (b *fakeBackend) Install(ctx context.Context, draft settings.Settings) error {
	b.locked(func() { b.calls, b.draft = append(b.calls, "install "+draft.Model), draft })
	return b.ending(ctx)
}

func (b *fakeBackend) Jobs() (jobs []installer.JobStatus) {
	b.locked(func() { jobs = slices.Clone(b.jobs) })
	return jobs
}

func (b *fakeBackend) PauseJob(int64) { b.locked(func() { b.jobs[0].Transfer.Paused = true }) }
func (b *fakeBackend) ResumeJob(int64) {
	b.locked(func() { b.jobs[0].Transfer.Paused, b.jobs[0].Transfer.Err = false, nil })
}
func (b *fakeBackend) CancelJob(id int64) { b.note(fmt.Sprint("cancel job ", id)) }

func (b *fakeBackend) Installed() (all []backend.Installed) {
	chosen := b.Settings().Model
	for _, m := range b.Models() {
		if m.ID == chosen {
			all = slices.Insert(all, 0, backend.Installed{ID: m.ID, Name: m.ID, Title: m.Name, Default: true})
		} else if m.Installed {
			all = append(all, backend.Installed{ID: m.ID, Name: m.ID, Title: m.Name})
		}
	}
	return all
}

func (b *fakeBackend) SetModelSetting(model, key, text string) error {
	_, err := b.file.Change(func(s *settings.Settings) error { return s.SetOwn(model, key, text) })
	return err
}
