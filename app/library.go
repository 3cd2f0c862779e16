package app

import (
	"cmp"
	"context"
	"strings"

	"shale/assets"
	"shale/engine"
	"shale/engine/gguf"
	"shale/installer"
	"shale/installer/download"
	"shale/installer/settings"
)

// openStore is for a command that needs the models but no engine.
func openStore() (*installer.Store, error) {
	store, catalog, err := openHome()
	if err == nil {
		store.Configure(storeConfig(catalog, openChoices(store.Dir(), nil).InEffect(), false))
	}
	return store, err
}

func openHome() (*installer.Store, installer.Catalog, error) {
	catalog, err := installer.ParseCatalog(assets.Catalog)
	if err != nil {
		return nil, catalog, err
	}
	store, err := installer.Open()
	return store, catalog, err
}

func storeConfig(catalog installer.Catalog, now settings.Settings, waitForSpace bool) installer.Config {
	return installer.Config{
		Catalog: catalog, Folder: now.Downloads.Folder, Folders: now.ModelFolders, Chosen: now.Model,
		Endpoint: now.Downloads.HFEndpoint, BytesPerSecond: int64(now.Downloads.SpeedCap), WaitForSpace: waitForSpace,
	}
}

// models returns the store, brought up to date with the settings, which an editor may have changed.
func (s *service) models() *installer.Store {
	s.store.Configure(storeConfig(s.catalog, s.InEffect(), s.windowed))
	return s.store
}

// Models lists the catalog, what was downloaded or begun, and the user's own files.
func (s *service) Models() []installer.Model { return s.models().Models() }

// Transfer says how the download under way is doing. It is cheap enough to poll.
func (s *service) Transfer() download.Transfer { return s.tracker.Load().Transfer() }

// Pause holds the download under way, and with it the load.
func (s *service) Pause() { s.tracker.Load().Pause() }

// Resume continues a paused download.
func (s *service) Resume() { s.tracker.Load().Resume() }

// VerifyModel compares a model's files with their SHA-256, where that is known, and checks its header and its size.
func (s *service) VerifyModel(ctx context.Context, id string, progress *download.Tracker) error {
	_, err := s.verify(ctx, id, progress)
	return err
}

// verify returns how many files had a SHA-256 to compare with.
func (s *service) verify(ctx context.Context, id string, progress *download.Tracker) (int, error) {
	id = cmp.Or(s.models().StoredID(id), id)
	hashed, err := s.models().Verify(ctx, id, progress)
	if err != nil {
		return 0, err
	}
	d, err := s.store.Describe(ctx, id)
	if err == nil && d.Installed {
		_, err = gguf.Open(d.Path)
	}
	return hashed, err
}

// DeleteModel removes a download, finished or not. It first unloads the model, and forgets it as the stored choice.
func (s *service) DeleteModel(_ context.Context, id string) error {
	var model installer.Model
	stored := s.models().StoredID(id)
	for _, m := range s.Models() {
		if m.ID == stored && !m.Own {
			model = m
		}
	}
	if model.ID == "" {
		return s.store.Delete(id) // it says why not
	}
	if now := s.Stats(); now.Model.Path != "" && now.Model.Path == model.Path || now.State == engine.Loading && now.Model.ID == displayID(model.ID) {
		s.Unload()
	}
	if err := s.store.Delete(model.ID); err != nil {
		return err
	}
	s.mu.Lock()
	if strings.EqualFold(s.last.ref, model.ID) {
		s.last = attempt{}
	}
	s.mu.Unlock()
	if !strings.EqualFold(s.Settings().Model, model.ID) {
		return nil
	}
	return s.ChangeSettings(func(to *settings.Settings) { *to = to.For("") })
}
