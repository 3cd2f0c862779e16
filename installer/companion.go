package installer

import (
	"context"
	"path/filepath"

	"shale/installer/download"
	"shale/installer/internal/disk"
)

// companion is a file that a model can do without: its picture encoder or its draft head. Each has a folder in the model's.
type companion struct {
	Repo   string          `json:"repo"`
	Commit string          `json:"commit"`
	Files  []download.File `json:"files"`
}

const (
	encoderFolder = "encoder"
	headFolder    = "head"
)

func (c *companion) bytes() int64 {
	if c == nil {
		return 0
	}
	return download.TotalBytes(c.Files)
}

// In returns the companion's path if it is in dir.
func (c *companion) In(dir string) string {
	if c == nil || !download.Whole(dir, c.Files) {
		return ""
	}
	return c.Files[0].In(dir)
}

// InstallEncoder returns the model's picture encoder, and downloads it if need be. It is "" for a model that has none.
func (s *Store) InstallEncoder(ctx context.Context, model Files, t *download.Tracker) (string, error) {
	if model.Encoder != "" {
		return model.Encoder, nil
	}
	src := s.sourceOf(model)
	return s.fetchCompanion(ctx, src, src.Encoder, encoderFolder, "the picture encoder", t)
}

// InstallHead is InstallEncoder for a draft head that has a file of its own.
func (s *Store) InstallHead(ctx context.Context, model Files, t *download.Tracker) (string, error) {
	src := s.sourceOf(model)
	return s.fetchCompanion(ctx, src, src.Head, headFolder, "the draft head", t)
}

// sourceOf is the zero source for a file of the user's that the catalog does not know.
func (s *Store) sourceOf(model Files) source {
	catalog := s.config().Catalog
	if e, ok := catalog.byID(model.ID); ok {
		return e.source
	}
	if e, ok := catalog.byFile(model.Path); ok {
		return e.source
	}
	m, _, _ := disk.ReadRecord[manifest](filepath.Join(filepath.Dir(model.Path), manifestName))
	if m.ID != model.ID {
		return source{}
	}
	return m.source
}

func (s *Store) fetchCompanion(ctx context.Context, of source, c *companion, folder, name string, t *download.Tracker) (string, error) {
	if c == nil {
		return "", nil
	}
	dir := filepath.Join(s.modelDir(of), folder)
	if at := c.In(dir); at != "" {
		return at, nil
	}
	l, err := disk.Lock(ctx, s.modelDir(of), t.Begin)
	if err != nil {
		return "", err
	}
	defer l.Close()
	if err := s.announce(of); err != nil {
		return "", err
	}
	d, err := s.hubDownload(source{ID: name + " of " + of.ID, Repo: c.Repo, Commit: c.Commit, Files: c.Files}, dir, t)
	if err == nil {
		err = d.All(ctx, 0)
	}
	return c.In(dir), err
}
