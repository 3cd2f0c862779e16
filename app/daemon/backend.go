package daemon

import (
	"context"

	"shale/app/doctor"
	"shale/app/setup"
	"shale/engine"
	"shale/gui/backend"
	"shale/installer"
	"shale/installer/agents"
	"shale/installer/download"
	"shale/installer/settings"
	"shale/internal/refusal"
)

// windowBackend is the app in the terms of the window and the tray, which may not import its packages.
type windowBackend struct {
	apiBackend
	*settings.Live
	*setup.Setup
	daemon *daemon
}

func newWindowBackend(d *daemon) windowBackend {
	return windowBackend{apiBackend: apiBackend{d.Pool, d.monitor}, Live: d.Settings, Setup: d.Setup, daemon: d}
}

func (b windowBackend) API() (url string, err error) { return b.daemon.API() }
func (b windowBackend) LANURLs() []string            { return b.daemon.listener.server.LANURLs() }

func (b windowBackend) ClearPrompts() error    { return b.Prompts().Clear() }
func (b windowBackend) PromptDiskBytes() int64 { return b.Prompts().DiskBytes() }

func (b windowBackend) Jobs() []installer.JobStatus { return b.daemon.Store.Jobs() }
func (b windowBackend) PauseJob(id int64)           { b.daemon.Store.PauseJob(id) }
func (b windowBackend) ResumeJob(id int64)          { b.daemon.Store.ResumeJob(id) }
func (b windowBackend) CancelJob(id int64)          { b.daemon.Store.CancelJob(id) }

func (b windowBackend) Generate(ctx context.Context, r engine.Request, emit func(engine.Event)) (engine.Result, error) {
	defer b.daemon.listener.server.CatchUp()
	return b.Pool.Generate(ctx, r, emit)
}

func (b windowBackend) Installed() (all []backend.Installed) {
	for _, m := range b.List() {
		if m.Embeds { // nobody can chat with it
			continue
		}
		all = append(all, backend.Installed{
			ID: m.ID, Name: m.Name, Title: m.Title, ContextTokens: m.ContextTokens, TakesPictures: m.TakesPictures, Default: m.Default,
		})
	}
	return all
}

func (b windowBackend) Title(name string) string {
	if m := b.Default(); name != "" && m.Title != "" && (name == m.Name || name == m.ID) {
		return m.Title
	}
	return name
}

func (b windowBackend) VerifyModel(ctx context.Context, id string, t *download.Tracker) error {
	_, err := b.Verify(ctx, id, t)
	return err
}

func (b windowBackend) Connect(ctx context.Context, request agents.Request) (agents.Connection, error) {
	return b.ConnectAgents(ctx, request, b.daemon.listener.server.Port())
}

func (b windowBackend) Refusals() []refusal.Record { return b.daemon.listener.server.Refusals() }

func (b windowBackend) FoundCards(ctx context.Context) (cards []backend.Card, err error) {
	for _, c := range b.FreshSurvey(ctx).Cards {
		cards = append(cards, backend.Card{Card: c.Card, Usable: c.Usable, Problem: c.Problem})
	}
	return cards, ctx.Err()
}

func (b windowBackend) Examine(ctx context.Context, found func(backend.Check)) error {
	_, err := b.Doctor(ctx, func(c doctor.Check) {
		found(backend.Check{
			Section: c.Section, Name: c.Name, Warns: c.Status == doctor.Warn, Failed: c.Status == doctor.Fail,
			Summary: c.Summary, Advice: c.Advice, Action: backend.Action(c.Action), Detail: c.Detail, Verdict: c.Verdict,
		})
	})
	return err
}
