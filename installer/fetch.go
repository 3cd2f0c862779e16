package installer

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"shale/fault"
)

// Local is a model that is ready to load.
type Local struct {
	ID   string // gives this model again when passed to Fetch; for the user's own files, an absolute path
	Path string // the GGUF file; of several shards, the first
}

// Fetch returns the model that ref names, and first downloads or converts it if need be. ref is a catalog id, a GGUF
// file, a folder with one GGUF model or with safetensors, a Hugging Face name ("owner/repo", "owner/repo:Q4_K_M") or
// a huggingface.co address.
//
// An installed model needs no network, and the user's folders are only read. When ctx ends, Fetch returns ctx.Err()
// and keeps what it has downloaded for the next call.
func (s *Store) Fetch(ctx context.Context, ref string, c Converter, p Progress) (Local, error) {
	if len(ref) > maxRefBytes {
		return Local{}, fault.New(fault.Invalid, "The model's name is longer than %d bytes.", maxRefBytes).Fix("%s", s.namingHelp())
	}
	if ref = tidy(ref); ref == "" {
		return Local{}, fault.New(fault.Invalid, "No model was named.").Fix("%s", s.namingHelp())
	}
	if i := slices.IndexFunc(s.catalog, func(e entry) bool { return strings.EqualFold(e.ID, ref) }); i >= 0 {
		return s.install(ctx, s.catalog[i].source, c, p)
	}
	if hubAddress.MatchString(ref) || webAddress.MatchString(ref) {
		r, err := parseHubAddress(ref)
		if err != nil {
			return Local{}, err
		}
		return s.fetchHub(ctx, r, c, p)
	}
	path := absolute(ref)
	r, isName := parseHubName(ref)
	if !isName || exists(path) {
		return s.fetchPath(ctx, path, c, p)
	}
	if _, known := s.known(r); !known && looksLikePath(ref) {
		return Local{}, fault.New(fault.NotFound, "There is no file or folder %s.", path).
			Fix("Check the path. If you mean a model on Hugging Face, write hf.co/%s.", ref)
	}
	return s.fetchHub(ctx, r, c, p)
}

func (s *Store) namingHelp() string {
	var ids []string
	for _, e := range s.catalog {
		ids = append(ids, e.ID)
	}
	return "Give the path of a GGUF file or of its folder, a Hugging Face name like owner/repo, or one of: " + strings.Join(ids, ", ") + "."
}

func (s *Store) fetchHub(ctx context.Context, r hubRef, c Converter, p Progress) (Local, error) {
	src, ok := s.known(r)
	if !ok {
		p.report("Looking up "+r.repo, 0, 0)
		var err error
		if src, err = s.resolve(ctx, r); err != nil {
			return Local{}, err
		}
	}
	return s.install(ctx, src, c, p)
}

// known finds what r means among the installed models and the catalog, without the network.
func (s *Store) known(r hubRef) (source, bool) {
	var sources []source
	for _, e := range s.catalog {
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
	l, err := lock(ctx, dir, p)
	if err != nil {
		return Local{}, err
	}
	defer l.Close()
	// Whoever held the lock may have done the work.
	if local, ok, err := s.current(src, c); ok || err != nil {
		return local, err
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
	return s.local(m), nil
}
