package setup

import (
	"cmp"
	"context"
	"strings"

	"shale/installer"
	"shale/installer/download"
)

// Models lists the catalog, what was downloaded or begun, and the user's own files.
func (s *Setup) Models() []installer.Model { return s.library.Store().Models() }

// Verify compares a model's files with their SHA-256, where that is known, and checks its header and its size. It
// returns how many files had a SHA-256 to compare with.
func (s *Setup) Verify(ctx context.Context, name string, t *download.Tracker) (hashed int, err error) {
	defer s.library.Changed()
	store := s.library.Store()
	id := cmp.Or(store.StoredID(name), s.library.Resolve(name))
	if hashed, err = store.Verify(ctx, id, t); err != nil {
		return 0, err
	}
	_, err = s.describe(ctx, id)
	return hashed, err
}

// DeleteModel removes a download, finished or not. It first cancels its jobs and unloads it, and afterwards forgets it as
// the default.
func (s *Setup) DeleteModel(ctx context.Context, name string) error {
	store := s.library.Store()
	id := store.StoredID(name)
	if id == "" {
		return store.Delete(name) // it says why not
	}
	if err := store.CancelJobsOf(ctx, id); err != nil {
		return err
	}
	s.pool.Unload(id)
	if err := store.Delete(id); err != nil {
		return err
	}
	s.library.Changed()
	s.pool.Unload(id) // a request may have loaded it again meanwhile
	if !strings.EqualFold(s.settings.Settings().Model, id) {
		return nil
	}
	return s.SetSetting("model", "")
}
