package installer

import (
	"crypto/sha256"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"shale/installer/download"
	"shale/installer/hub"
	"shale/installer/internal/disk"
)

// source is what a model is made from: files of a repository, or of a folder of the user's.
type source struct {
	ID       string          `json:"id"`             // for a folder, its path
	Repo     string          `json:"repo,omitempty"` // empty for a folder
	Revision string          `json:"revision,omitempty"`
	Commit   string          `json:"commit,omitempty"`  // for a folder, a digest of its files' sizes and times
	Variant  string          `json:"variant,omitempty"` // which of a repository's GGUF models
	Files    []download.File `json:"files"`

	Architecture string     `json:"architecture,omitempty"` // as the hub names it
	Encoder      *companion `json:"encoder,omitempty"`
	Head         *companion `json:"head,omitempty"`

	trainedTokens int // as the hub says; it is not stored
}

func (src source) name() string {
	if src.Repo == "" {
		return filepath.Base(src.ID)
	}
	return path.Base(src.Repo)
}

func (src source) origin() string {
	if src.Repo == "" {
		return "Converted from " + src.ID + "."
	}
	return "From " + download.HubHost + "/" + src.Repo + "."
}

func (src source) needsConversion() bool {
	return !slices.ContainsFunc(src.Files, func(f download.File) bool { return hub.IsGGUF(f.Path) })
}

// manifest describes an installed model.
type manifest struct {
	source
	Converter int             `json:"converter,omitempty"` // the Converter.Version that wrote the GGUF
	GGUF      []download.File `json:"gguf"`                // the first is the one to load
	MMProj    []download.File `json:"mmproj,omitempty"`    // a picture encoder that the conversion wrote
}

func (m manifest) files() []download.File { return slices.Concat(m.GGUF, m.MMProj) }

func (m manifest) whole(dir string) bool { return len(m.GGUF) > 0 && download.Whole(dir, m.files()) }

// What a model's folder holds beside its files.
const (
	manifestName = "manifest.json"
	sourceName   = "source.json" // a manifest without files, which names an unfinished download
	sourceFolder = "source"      // the safetensors, until they are converted
	workFolder   = "converting"
)

var modelDirName = regexp.MustCompile(`-[0-9a-f]{12}$`)

// downloadDir is where the source's files go, in the model's folder dir.
func (src source) downloadDir(dir string) string {
	if src.needsConversion() {
		return filepath.Join(dir, sourceFolder, src.name()) // a converter names the model after its folder
	}
	return dir
}

// announce says in a model's folder what it is going to hold. The caller holds the model's lock.
func (s *Store) announce(src source) error {
	dir := s.modelDir(src)
	if disk.Exists(filepath.Join(dir, manifestName)) {
		return nil
	}
	if _, _, err := disk.ReadRecord[manifest](filepath.Join(dir, sourceName)); err != nil {
		return err
	}
	return disk.WriteRecord(filepath.Join(dir, sourceName), manifest{source: src})
}

// sourceIn says which model a folder of the store is for.
func (s *Store) sourceIn(dir string) (source, bool) {
	for _, name := range []string{manifestName, sourceName} {
		if m, ok, _ := disk.ReadRecord[manifest](filepath.Join(dir, name)); ok && len(m.Files) > 0 && s.modelDir(m.source) == dir {
			return m.source, true
		}
	}
	return source{}, false
}

// modelDir names a model's folder so that people can recognise it and no two IDs share one.
func (s *Store) modelDir(src source) string {
	key := src.ID
	if src.Repo != "" {
		key = strings.ToLower(key) // the hub ignores case
	}
	name := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(src.name()+"-"+src.Variant))
	name = strings.Trim(name[:min(len(name), 48)], "-")
	digest := sha256.Sum256([]byte(key))
	name = fmt.Sprintf("%s-%x", name, digest[:6])
	roots := s.modelRoots()
	i := slices.IndexFunc(roots, func(root string) bool { return disk.Exists(filepath.Join(root, name)) })
	return filepath.Join(roots[max(i, 0)], name)
}

func (s *Store) local(m manifest) Files {
	dir := s.modelDir(m.source)
	local := Files{m.ID, m.GGUF[0].In(dir), m.Encoder.In(filepath.Join(dir, encoderFolder))}
	if len(m.MMProj) > 0 {
		local.Encoder = m.MMProj[0].In(dir)
	}
	return local
}

// installed returns the models whose files are all there, in the order of their folders' names.
func (s *Store) installed() []manifest {
	var all []manifest
	for _, dir := range s.modelDirs() {
		m, ok, _ := disk.ReadRecord[manifest](filepath.Join(dir, manifestName))
		if ok && s.modelDir(m.source) == dir && m.whole(dir) {
			all = append(all, m)
		}
	}
	return all
}

// current returns the installed model for src, if it was made from the same files by the same converter.
func (s *Store) current(src source, c Converter) (Files, bool, error) {
	dir := s.modelDir(src)
	m, ok, err := disk.ReadRecord[manifest](filepath.Join(dir, manifestName))
	if !ok || m.Commit != src.Commit || m.needsConversion() && m.Converter != c.Version || !m.whole(dir) {
		return Files{}, false, err
	}
	return s.local(m), true, nil
}
