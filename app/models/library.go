package models

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"shale/engine"
	"shale/engine/plan"
	"shale/installer"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/options"
)

// scanShare keeps the look-ups of names from spending more than one part in so many of the time on reading folders.
const scanShare = 20

// mostHeadersListed bounds the files that List opens to tell embedding models from chat models. It takes the rest for the latter.
const mostHeadersListed = 200

// Library is the Source of a Shale home: the installed models under their names, each with its settings. It is safe for
// concurrent use.
type Library struct {
	store        *installer.Store
	catalog      installer.Catalog
	settings     *settings.Live
	waitForSpace bool
	embedders    embedderFiles

	mu        sync.Mutex // guards the fields below, and is held while the folders are read
	index     index
	staleAt   time.Time
	chosenRef string // the settings' model at the last scan
}

// NewLibrary reads nothing yet. With waitForSpace, a full disk pauses a download instead of ending it.
func NewLibrary(store *installer.Store, catalog installer.Catalog, live *settings.Live, waitForSpace bool) *Library {
	return &Library{store: store, catalog: catalog, settings: live, waitForSpace: waitForSpace}
}

// Store returns the store, brought up to date with the settings, which an editor may have changed.
func (l *Library) Store() *installer.Store {
	now := l.settings.InEffect()
	l.store.Configure(installer.Config{
		Catalog: l.catalog, Folder: now.Downloads.Folder, Folders: now.ModelFolders, Chosen: now.Model,
		Endpoint: now.Downloads.HFEndpoint, BytesPerSecond: int64(now.Downloads.SpeedCap), WaitForSpace: l.waitForSpace,
	})
	return l.store
}

// Changed has the next look-up read the folders again.
func (l *Library) Changed() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.staleAt = time.Time{}
}

// current reads the folders again, unless that was done a moment ago. Another process may install a model at any time.
func (l *Library) current() index {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().After(l.staleAt) {
		l.scan()
	}
	return l.index
}

// scan needs l.mu held.
func (l *Library) scan() {
	began := time.Now()
	l.chosenRef = l.settings.InEffect().Model
	all, chosenID := l.read(l.chosenRef)
	l.index = newIndex(all)
	named, _ := l.index.find(l.chosenRef)
	l.index.chosenID = cmp.Or(chosenID, named.ID, l.chosenRef)
	l.staleAt = time.Now().Add(scanShare * time.Since(began))
}

// read lists the models under their names. The chosen one is among them wherever it is.
func (l *Library) read(chosenRef string) (all []installer.Details, chosenID string) {
	store := l.Store()
	all = store.Details()
	chosen, err := store.Locate(chosenRef)
	if err == nil && chosen.Installed && !slices.ContainsFunc(all, func(d installer.Details) bool { return d.ID == chosen.ID }) {
		all = append(all, chosen)
	}
	giveNames(all)
	return all, chosen.ID
}

// Details reads the folders anew, and lists every model, installed or not, with its ShortName.
func (l *Library) Details() []installer.Details {
	all, _ := l.read(l.settings.InEffect().Model)
	return all
}

// idOf returns a function that gives the id of a model by any name that a user may write in the settings.
func (l *Library) idOf(x index) func(name string) string {
	known := map[string]string{}
	return func(name string) string {
		if known[name] == "" {
			known[name] = l.resolve(x, name)
		}
		return known[name]
	}
}

func (l *Library) resolve(x index, name string) string {
	if d, err := l.store.Locate(name); err == nil {
		return d.ID
	}
	if m, ok := x.find(name); ok {
		return m.ID
	}
	return name
}

// Resolve returns what the installer takes for a name that a user has typed, which may be one that clients use.
func (l *Library) Resolve(name string) string {
	d, err := l.Store().Locate(name)
	if err == nil && d.Installed {
		return name
	}
	// A name that Ollama has from Hugging Face may also be the address of a catalog model.
	if m, ok := l.current().find(name); ok && (err != nil || strings.EqualFold(m.Name, name)) {
		return m.ID
	}
	return name
}

// NameOf is what clients call a model.
func (l *Library) NameOf(id string) string { return l.current().describe(id).Name }

// Settings are those in effect for a model.
func (l *Library) Settings(id string) settings.Settings {
	return l.settings.InEffectFor(id, l.idOf(l.current()))
}

// List is Source.List.
func (l *Library) List() []Installed {
	x := l.current()
	idOf := l.idOf(x)
	all := slices.Clone(x.models)
	for i, m := range all {
		if i < mostHeadersListed {
			m = l.withKind(x, m)
		}
		all[i] = withSettings(m, l.settings.InEffectFor(m.ID, idOf))
	}
	return all
}

// withKind may read a header, so it is left until a model is asked for.
func (l *Library) withKind(x index, m Installed) Installed {
	m.Embeds = l.embedders.embeds(x.paths[m.ID])
	return m
}

func withSettings(m Installed, now settings.Settings) Installed {
	m.ContextTokens = now.Engine.ContextTokens
	m.TakesPictures = (m.TakesPictures || now.MMProj != "") && now.Engine.Vision != options.VisionOff
	return m
}

// Find is Source.Find. It knows only the names that List gives, and never takes one for a path.
func (l *Library) Find(name string) (Ref, bool) {
	if name == "" {
		return Ref{}, false
	}
	x := l.current()
	m, ok := x.find(name)
	return l.withKind(x, m).Ref, ok
}

// Chosen is Source.Chosen. It reads the folders only when the settings name another model.
func (l *Library) Chosen() Installed {
	now := l.settings.InEffect()
	if now.Model == "" {
		return Installed{}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Model != l.chosenRef {
		l.scan()
	}
	return withSettings(l.withKind(l.index, l.index.describe(l.index.chosenID)), now)
}

// Spec is Source.Spec.
func (l *Library) Spec(id string) (Spec, error) {
	now := l.Settings(id)
	runtime, err := l.store.Runtimes.Installed(now.Pack)
	if err != nil {
		return Spec{}, err
	}
	return l.SpecWith(id, now, runtime)
}

// SpecWith is Spec for settings and a runtime that are not the stored ones.
func (l *Library) SpecWith(id string, now settings.Settings, runtimeDir string) (Spec, error) {
	d, err := l.Store().Locate(id)
	if err != nil {
		return Spec{}, err
	}
	if !d.Installed {
		return Spec{}, fault.New(fault.NotFound, "%s is not downloaded, and no request starts a download.", ShortName(d.ID)).
			Fix("Get it with `shale setup`.")
	}
	spec := Spec{Ref: l.current().describe(d.ID).Ref, Files: FilesOf(d, now), Options: now.Engine}
	spec.Embeds = l.embedders.embeds(d.Path)
	spec.Files.Runtime = runtimeDir
	spec.Files.Expected = engine.Expected{}
	return spec, nil
}

// FilesOf returns the files that the settings choose of a model, downloaded or not, for engine.Plan and engine.Open.
func FilesOf(d installer.Details, now settings.Settings) engine.Files {
	o := d.Outline
	files := engine.Files{ID: ShortName(d.ID), Model: d.Path, Encoder: d.Encoder, Head: d.Head, Expected: engine.Expected{
		Outline: plan.Outline{
			Family: o.Architecture, Experts: o.Experts,
			ExpertBytes: o.ExpertBytes, OtherBytes: o.OtherBytes, TableBytes: o.TableBytes, HeadBytes: o.HeadBytes,
		},
		EncoderBytes: o.EncoderBytes,
	}}
	if now.MMProj != "" {
		files.Encoder = installer.TypedPath(now.MMProj)
	}
	if now.Engine.Vision == options.VisionOff {
		files.Encoder = ""
	}
	if now.Engine.Drafts == options.DraftsOff {
		files.Head = ""
	}
	return files
}
