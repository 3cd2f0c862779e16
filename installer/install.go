package installer

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"shale/installer/download"
	"shale/installer/found"
	"shale/installer/hub"
	"shale/installer/internal/disk"
	"shale/internal/fault"
)

// Files are a model on the disk.
type Files struct {
	ID      string // gives this model again when passed to Install; for the user's own files, an absolute path
	Path    string // the GGUF file; of several shards, the first
	Encoder string // its picture encoder, if that is on the disk; InstallEncoder gets one that is not
}

// Install returns the model that ref names, and first downloads or converts it if need be. ref is a catalog id, a GGUF
// file, a folder with one GGUF model or with safetensors, a Hugging Face name ("owner/repo", "owner/repo:Q4_K_M") or
// a huggingface.co address.
//
// An installed model needs no network, and the user's folders are only read. When ctx ends, Install returns ctx.Err()
// and keeps what it has downloaded for the next call.
func (s *Store) Install(ctx context.Context, ref string, c Converter, t *download.Tracker) (Files, error) {
	at, err := s.locate(ref, func(r hub.Ref) (source, error) {
		t.Begin("Looking up " + r.Repo)
		return s.resolve(ctx, r)
	})
	if err != nil || at.own.Path != "" {
		return Files{ID: at.own.ID, Path: at.own.Path, Encoder: at.own.Encoder}, err
	}
	return s.install(ctx, at.source, c, t)
}

// location is what a name stands for: a file of the user's, or else a source to install.
type location struct {
	own found.Model
	source
}

// locate calls lookUp for a repository that is new to the store.
func (s *Store) locate(ref string, lookUp func(hub.Ref) (source, error)) (location, error) {
	if len(ref) > maxRefBytes {
		return location{}, fault.New(fault.Invalid, "The model's name is longer than %d bytes.", maxRefBytes).Fix("%s", namingHelp)
	}
	if ref = disk.Tidy(ref); ref == "" {
		return location{}, fault.New(fault.Invalid, "No model was named.").Fix("%s", namingHelp)
	}
	if e, ok := s.config().Catalog.byID(ref); ok {
		return location{source: e.source}, nil
	}
	if hub.IsAddress(ref) {
		r, err := hub.ParseAddress(ref)
		if err != nil {
			return location{}, err
		}
		return s.locateHub(r, lookUp)
	}
	path := disk.Absolute(ref)
	r, isName := hub.ParseName(ref)
	if !isName || disk.Exists(path) {
		return s.locatePath(path)
	}
	if _, known := s.known(r); !known && looksLikePath(ref) {
		return location{}, fault.New(fault.NotFound, "There is no file or folder %s.", path).
			Fix("Check the path. If you mean a model on Hugging Face, write hf.co/%s.", ref)
	}
	return s.locateHub(r, lookUp)
}

const maxRefBytes = 4096

const namingHelp = "Give a name from the list of models, such as starter, the path of a GGUF file or of its folder, or a Hugging Face name like owner/repo."

func (s *Store) locateHub(r hub.Ref, lookUp func(hub.Ref) (source, error)) (location, error) {
	if src, ok := s.known(r); ok {
		return location{source: src}, nil
	}
	src, err := lookUp(r)
	return location{source: src}, err
}

// known finds what r means among the installed models and the catalog, without the network.
// A model that was installed by name comes first, since a later catalog may list its repository.
func (s *Store) known(r hub.Ref) (source, bool) {
	catalog := s.config().Catalog
	var sources []source
	for _, m := range s.installed() {
		if _, listed := catalog.byID(m.ID); !listed {
			sources = append(sources, m.source)
		}
	}
	if src, ok := sourceNamed(r, sources); ok {
		return src, true
	}
	for _, e := range catalog.entries {
		sources = append(sources, e.source)
	}
	return sourceNamed(r, sources)
}

// sourceNamed returns the one of some sources that r means.
func sourceNamed(r hub.Ref, sources []source) (source, bool) {
	var variants []hub.Variant
	byLabel := map[string]source{}
	for _, src := range sources {
		switch {
		case !strings.EqualFold(src.Repo, r.Repo) || r.Revision != src.Revision && r.Revision != src.Commit:
		case src.needsConversion():
			return src, !r.NamesGGUF()
		default:
			stem, _ := hub.ShardsOf(src.Files[0].Path)
			variants = append(variants, hub.Variant{Label: src.Variant, Stem: stem, Quant: hub.QuantOf(stem), Files: src.Files})
			byLabel[src.Variant] = src
		}
	}
	if found := hub.Matching(variants, r); len(found) == 1 {
		return byLabel[found[0].Label], true
	}
	return source{}, false
}

// install makes src a model in the store, unless it is one already.
func (s *Store) install(ctx context.Context, src source, c Converter, t *download.Tracker) (Files, error) {
	if local, ok, err := s.current(src, c); ok || err != nil {
		return local, err
	}
	dir := s.modelDir(src)
	if !isModelDir(dir) { // a refusal must not leave what looks like an unfinished download
		if err := s.client.NeedSpace(dir, src.ID, s.describe(src, s.twins()).DiskBytes); err != nil {
			return Files{}, err
		}
	}
	l, err := disk.Lock(ctx, dir, t.Begin)
	if err != nil {
		return Files{}, err
	}
	defer l.Close()
	// Whoever held the lock may have done the work.
	if local, ok, err := s.current(src, c); ok || err != nil {
		return local, err
	}
	if err := s.announce(src); err != nil {
		return Files{}, err
	}
	if src.needsConversion() {
		return s.convert(ctx, src, c, t)
	}
	d, err := s.hubDownload(src, dir, t)
	if err == nil {
		err = d.All(ctx, 0)
	}
	if err != nil {
		return Files{}, err
	}
	return s.record(manifest{source: src, GGUF: src.Files})
}

// record makes a model whose files are in place an installed one.
func (s *Store) record(m manifest) (Files, error) {
	if err := disk.WriteRecord(filepath.Join(s.modelDir(m.source), manifestName), m); err != nil {
		return Files{}, err
	}
	disk.Discard(filepath.Join(s.modelDir(m.source), sourceName))
	return s.local(m), nil
}

// looksLikePath reports whether a name of the form "a/b" more likely means a file that is missing than a repository.
func looksLikePath(name string) bool {
	if strings.Contains(name, ":") {
		return false
	}
	first, _, _ := strings.Cut(name, "/")
	extension := strings.ToLower(filepath.Ext(name))
	return disk.Exists(first) || slices.Contains([]string{".gguf", ".guf", ".ggf", ".ggml", ".safetensors", ".bin"}, extension)
}
