package installer

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"shale/internal/fault"
)

// Local is a model that is ready to load.
type Local struct {
	ID      string // gives this model again when passed to Fetch; for the user's own files, an absolute path
	Path    string // the GGUF file; of several shards, the first
	Encoder string // its image encoder, if that is on the disk; FetchEncoder gets one that is not
}

// Fetch returns the model that ref names, and first downloads or converts it if need be. ref is a catalog id, a GGUF
// file, a folder with one GGUF model or with safetensors, a Hugging Face name ("owner/repo", "owner/repo:Q4_K_M") or
// a huggingface.co address.
//
// An installed model needs no network, and the user's folders are only read. When ctx ends, Fetch returns ctx.Err()
// and keeps what it has downloaded for the next call.
func (s *Store) Fetch(ctx context.Context, ref string, c Converter, p Progress) (Local, error) {
	at, err := s.locate(ctx, ref, p)
	if err != nil || at.own.Path != "" {
		return at.own, err
	}
	return s.install(ctx, at.source, c, p)
}

// location is what a name stands for: a file of the user's, or else a source to install.
type location struct {
	own Local
	source
}

func (s *Store) locate(ctx context.Context, ref string, p Progress) (location, error) {
	if len(ref) > maxRefBytes {
		return location{}, fault.New(fault.Invalid, "The model's name is longer than %d bytes.", maxRefBytes).Fix("%s", namingHelp)
	}
	if ref = tidy(ref); ref == "" {
		return location{}, fault.New(fault.Invalid, "No model was named.").Fix("%s", namingHelp)
	}
	if e, ok := s.config().Catalog.byID(ref); ok {
		return location{source: e.source}, nil
	}
	if hubAddress.MatchString(ref) || webAddress.MatchString(ref) {
		r, err := parseHubAddress(ref)
		if err != nil {
			return location{}, err
		}
		return s.locateHub(ctx, r, p)
	}
	path := absolute(ref)
	r, isName := parseHubName(ref)
	if !isName || exists(path) {
		return s.locatePath(path)
	}
	if _, known := s.known(r); !known && looksLikePath(ref) {
		return location{}, fault.New(fault.NotFound, "There is no file or folder %s.", path).
			Fix("Check the path. If you mean a model on Hugging Face, write hf.co/%s.", ref)
	}
	return s.locateHub(ctx, r, p)
}

const namingHelp = "Give the path of a GGUF file or of its folder, a Hugging Face name like owner/repo, or an id from `shale models`, such as starter."

func (s *Store) locateHub(ctx context.Context, r hubRef, p Progress) (location, error) {
	if src, ok := s.known(r); ok {
		return location{source: src}, nil
	}
	p.report("Looking up "+r.repo, 0, 0)
	src, err := s.resolve(ctx, r)
	return location{source: src}, err
}

// known finds what r means among the installed models and the catalog, without the network.
func (s *Store) known(r hubRef) (source, bool) {
	var sources []source
	for _, e := range s.config().Catalog.entries {
		sources = append(sources, e.source)
	}
	for _, m := range s.installed() {
		if !slices.ContainsFunc(sources, func(src source) bool { return src.ID == m.ID }) {
			sources = append(sources, m.source)
		}
	}
	var variants []variant
	byLabel := map[string]source{}
	for _, src := range sources {
		switch {
		case !strings.EqualFold(src.Repo, r.repo) || r.revision != src.Revision && r.revision != src.Commit:
		case src.needsConversion():
			return src, !r.namesGGUF()
		default:
			stem, _ := shardsOf(src.Files[0].Path)
			variants = append(variants, variant{label: src.Variant, stem: stem, quant: quantOf(stem), files: src.Files})
			byLabel[src.Variant] = src
		}
	}
	if found := matching(variants, r); len(found) == 1 {
		return byLabel[found[0].label], true
	}
	return source{}, false
}

// install makes src a model in the store, unless it is one already.
func (s *Store) install(ctx context.Context, src source, c Converter, p Progress) (Local, error) {
	if local, ok, err := s.current(src, c); ok || err != nil {
		return local, err
	}
	dir := s.modelDir(src)
	if !isModelDir(dir) { // a refusal must not leave what looks like an unfinished download
		if err := s.needSpace(dir, src.ID, s.describe(src, s.twins()).DiskBytes); err != nil {
			return Local{}, err
		}
	}
	l, err := lock(ctx, dir, p)
	if err != nil {
		return Local{}, err
	}
	defer l.Close()
	// Whoever held the lock may have done the work.
	if local, ok, err := s.current(src, c); ok || err != nil {
		return local, err
	}
	if err := s.announce(src); err != nil {
		return Local{}, err
	}
	if src.needsConversion() {
		return s.convert(ctx, src, c, p)
	}
	d, err := s.hubDownload(src, dir, p)
	if err == nil {
		err = d.all(ctx, 0)
	}
	if err != nil {
		return Local{}, err
	}
	return s.record(manifest{source: src, GGUF: src.Files})
}

// record makes a model whose files are in place an installed one.
func (s *Store) record(m manifest) (Local, error) {
	m.Version = formatVersion
	if err := writeRecord(filepath.Join(s.modelDir(m.source), manifestName), m); err != nil {
		return Local{}, err
	}
	discard(filepath.Join(s.modelDir(m.source), sourceName))
	return s.local(m), nil
}
