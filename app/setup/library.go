package setup

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"shale/installer"
	"shale/installer/download"
	"shale/installer/settings"
)

// Models lists the catalog, what was downloaded or begun, and the models that are used in place.
func (s *Setup) Models() (all []installer.Model) {
	for _, d := range s.library.Details() {
		all = append(all, d.Model)
	}
	return all
}

// DownloadRoom returns the folder that new models go to, and the free space on its drive.
func (s *Setup) DownloadRoom() (folder string, freeBytes int64, err error) {
	folder = s.library.Store().DownloadFolder()
	freeBytes, err = s.DiskBytes()
	return folder, freeBytes, err
}

// OpenFolder takes a folder that the user has picked. If it is one model, that is returned. If it holds several, it is added
// to the folders whose models are listed, and they are counted.
func (s *Setup) OpenFolder(folder string) (model string, count int, err error) {
	folder = installer.TypedPath(folder)
	d, err := s.library.Store().Locate(folder)
	if count = installer.CountModels(folder); count < 2 {
		return d.ID, 0, err
	}
	return "", count, s.ChangeSettings(func(to *settings.Settings) error {
		if !slices.Contains(to.ModelFolders, folder) {
			to.ModelFolders = append(to.ModelFolders, folder)
		}
		return nil
	})
}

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
	id := cmp.Or(store.StoredID(name), store.StoredID(s.library.Resolve(name)))
	if id == "" {
		return store.Delete(s.library.Resolve(name)) // it says why not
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
