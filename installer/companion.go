package installer

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// companion is a file that a model can do without: its image encoder or its draft head. Each has a folder in the model's.
type companion struct {
	Repo   string `json:"repo"`
	Commit string `json:"commit"`
	Files  []file `json:"files"`
}

const (
	encoderFolder = "encoder"
	headFolder    = "head"
)

func (c *companion) bytes() int64 {
	if c == nil {
		return 0
	}
	return totalBytes(c.Files)
}

// in returns the companion's path if it is in dir.
func (c *companion) in(dir string) string {
	if c == nil || !whole(dir, c.Files) {
		return ""
	}
	return c.Files[0].in(dir)
}

// FetchEncoder returns the model's image encoder, and downloads it if need be. It is "" for a model that has none.
func (s *Store) FetchEncoder(ctx context.Context, model Local, p Progress) (string, error) {
	if model.Encoder != "" {
		return model.Encoder, nil
	}
	src := s.sourceOf(model)
	return s.fetchCompanion(ctx, src, src.Encoder, encoderFolder, "the image encoder", p)
}

// FetchHead is FetchEncoder for a draft head that has a file of its own.
func (s *Store) FetchHead(ctx context.Context, model Local, p Progress) (string, error) {
	src := s.sourceOf(model)
	return s.fetchCompanion(ctx, src, src.Head, headFolder, "the draft head", p)
}

// sourceOf is the zero source for a file of the user's that the catalog does not know.
func (s *Store) sourceOf(model Local) source {
	catalog := s.config().Catalog
	if e, ok := catalog.byID(model.ID); ok {
		return e.source
	}
	if e, ok := catalog.byFile(model.Path); ok {
		return e.source
	}
	m, _, _ := readRecord[manifest](filepath.Join(filepath.Dir(model.Path), manifestName))
	if m.ID != model.ID {
		return source{}
	}
	return m.source
}

func (s *Store) fetchCompanion(ctx context.Context, of source, c *companion, folder, name string, p Progress) (string, error) {
	if c == nil {
		return "", nil
	}
	dir := filepath.Join(s.modelDir(of), folder)
	if at := c.in(dir); at != "" {
		return at, nil
	}
	l, err := lock(ctx, s.modelDir(of), p)
	if err != nil {
		return "", err
	}
	defer l.Close()
	if err := s.announce(of); err != nil {
		return "", err
	}
	d, err := s.hubDownload(source{ID: name + " of " + of.ID, Repo: c.Repo, Commit: c.Commit, Files: c.Files}, dir, p)
	if err == nil {
		err = d.all(ctx, 0)
	}
	return c.in(dir), err
}

// encoderAmong picks the mmproj of the model with that stem. Where unrelated models may share the place, a file counts
// only if its name has the model's: another model's encoder would not load, or would see nonsense.
func encoderAmong(files []file, stem string, related bool) (file, bool) {
	name, alone := bareName(stem), true
	for _, v := range variantsOf(files) {
		alone = alone && bareName(v.stem) == name
	}
	found := filter(files, func(f file) bool {
		base := strings.ToLower(path.Base(f.Path))
		if !isGGUF(base) || !strings.Contains(base, "mmproj") || strings.HasPrefix(base, "._") {
			return false
		}
		own := bareName(strings.TrimSuffix(base, ".gguf"))
		return (alone || related) && own == "" || own != "" && name != "" && (own == name || alone && (strings.Contains(name, own) || strings.Contains(own, name)))
	})
	if len(found) == 0 {
		return file{}, false
	}
	precision := func(f file) int { // the higher, the better
		return slices.Index([]string{"F32", "Q8_0", "BF16", "F16"}, quantOf(strings.TrimSuffix(f.Path, path.Ext(f.Path))))
	}
	return slices.MaxFunc(found, func(a, b file) int { return cmp.Compare(precision(a), precision(b)) }), true
}

// bareName is what a file's name says of its model, without quantisation and punctuation.
func bareName(stem string) string {
	name := strings.ToUpper(path.Base(stem))
	name = floatName.ReplaceAllString(quantName.ReplaceAllString(name, "-"), "-")
	return strings.NewReplacer("MMPROJ", "", "MODEL", "", "-", "", "_", "", ".", "", " ", "").Replace(name)
}

// encoderBeside looks in a model's folder and, if that is named for its quantisation as in a repository, one above.
func encoderBeside(first string) string {
	stem, _ := shardsOf(filepath.Base(first))
	dir := filepath.Dir(first)
	for range 2 {
		files, _, _ := listFolder(dir, "") // a folder that cannot be listed has none
		if f, ok := encoderAmong(files, stem, false); ok {
			return f.in(dir)
		}
		if quantOf(filepath.Base(dir)) == "" {
			break
		}
		dir = filepath.Dir(dir)
	}
	return ""
}
