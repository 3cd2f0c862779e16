// Package found finds the GGUF models that are on the disk already: in the user's folders, and in those of LM Studio,
// Ollama, Jan and Hugging Face's cache. It only reads.
package found

import (
	"path/filepath"
	"slices"
	"strings"

	"shale/installer/download"
	"shale/installer/hub"
	"shale/installer/internal/disk"
	"shale/internal/fault"
)

// App is a program that keeps models. The empty App stands for the user.
type App string

// The apps whose folders are known.
const (
	LMStudio    App = "LM Studio"
	Ollama      App = "Ollama"
	Jan         App = "Jan"
	HuggingFace App = "Hugging Face cache"
)

// Folder is a place to search.
type Folder struct {
	Path string
	App  App
}

// Model is a model that is used where it is.
type Model struct {
	// ID is an absolute path that At takes. It is Path, or else the app's record of the model, which outlasts an update.
	ID      string
	Path    string // the GGUF file; of several shards, the first
	Encoder string // its picture encoder, if it has one
	Bytes   int64  // of all shards
	App     App
}

const (
	deepestSearch = 5      // Hugging Face's cache has models four folders down
	mostSearched  = 10_000 // folders under one that is named, in case that is a whole disk
)

// Search lists the whole models in some folders, each once, and leaves out the folders in skip. It knows an app's layout
// wherever that is, so a user may also name such a folder.
func Search(folders []Folder, skip []string) []Model {
	s := &search{seen: map[string]bool{}, inSnapshots: map[string]bool{}, encoders: encoderFinder{}}
	for _, dir := range skip {
		s.seen[disk.Resolved(dir)] = true
	}
	for _, f := range folders {
		s.foldersLeft = mostSearched
		s.folder(f.Path, f.App, 0)
	}
	return s.withoutImports()
}

type search struct {
	models      []Model
	seen        map[string]bool // folders, with their links resolved
	inSnapshots map[string]bool // the blobs of Hugging Face's cache that a listed model stands for
	encoders    encoderFinder
	foldersLeft int
}

func (s *search) folder(dir string, app App, depth int) {
	if depth == deepestSearch || s.foldersLeft == 0 {
		return
	}
	resolved := disk.Resolved(dir)
	if s.seen[resolved] {
		return
	}
	s.seen[resolved] = true
	s.foldersLeft--
	files, subfolders, _ := download.ListFolder(dir, "") // a disk that is unplugged has no models
	switch {
	case slices.Contains(subfolders, ollamaManifests) && slices.Contains(subfolders, ollamaBlobs):
		s.models = append(s.models, ollamaModels(dir)...)
		return
	case slices.Contains(subfolders, cacheSnapshots) && cachedRepo(filepath.Base(dir)) != "":
		for _, snapshot := range snapshotsOf(dir) {
			s.folder(snapshot, HuggingFace, deepestSearch-3)
		}
		return
	case slices.ContainsFunc(files, func(f download.File) bool { return f.Path == janRecord }):
		if m, ok := janModel(dir); ok {
			s.models = append(s.models, m)
			return
		}
	}
	s.addFiles(dir, files, app)
	for _, sub := range subfolders {
		// The cache also holds data sets, with any number of folders.
		if !strings.HasPrefix(sub, ".") && (app != HuggingFace || depth > 0 || cachedRepo(sub) != "") {
			s.folder(filepath.Join(dir, sub), app, depth+1)
		}
	}
}

func (s *search) addFiles(dir string, files []download.File, app App) {
	variants := hub.VariantsOf(files)
	if len(variants) == 0 {
		return
	}
	s.encoders.add(dir, files)
	for _, v := range variants {
		if v.CheckShards(dir) != nil {
			continue
		}
		first := v.Files[0].In(dir)
		if app == HuggingFace { // each revision of a repository links to the same blob
			blob := disk.Resolved(first)
			if s.inSnapshots[blob] {
				continue
			}
			s.inSnapshots[blob] = true
		}
		s.models = append(s.models, Model{ID: first, Path: first, Encoder: s.encoders.beside(dir, v.Stem), Bytes: download.TotalBytes(v.Files), App: app})
	}
}

// withoutImports drops Jan's records of files that are listed in their own right.
func (s *search) withoutImports() []Model {
	listed := map[string]bool{}
	for _, m := range s.models {
		listed[m.ID] = true
	}
	return slices.DeleteFunc(s.models, func(m Model) bool { return m.App == Jan && m.ID != m.Path && listed[m.Path] })
}

// At returns the model that a file stands for: any of its shards, or an app's record of it. Whether the weights are a
// sound GGUF is for the engine to say.
func At(path string) (Model, error) {
	if root, _, ok := splitManifest(path); ok && disk.Exists(filepath.Join(root, ollamaBlobs)) {
		return ollamaModel(root, path)
	}
	dir := filepath.Dir(path)
	if m, ok := janModel(dir); ok && (path == m.Path || filepath.Base(path) == janRecord) {
		return m, nil
	}
	v, err := shardsBeside(path)
	if err != nil {
		return Model{}, err
	}
	first := v.Files[0].In(dir)
	return Model{ID: first, Path: first, Encoder: encoderFinder{}.beside(dir, v.Stem), Bytes: download.TotalBytes(v.Files)}, nil
}

// shardsBeside gathers the model that a file belongs to, and fails if a shard is missing.
func shardsBeside(path string) (hub.Variant, error) {
	dir := filepath.Dir(path)
	stem, shards := hub.ShardsOf(filepath.Base(path))
	v := hub.Variant{Stem: stem}
	for _, name := range shards {
		if size := disk.SizeOf(filepath.Join(dir, name)); size >= 0 {
			v.Files = append(v.Files, download.File{Path: name, Bytes: size})
		}
	}
	if len(v.Files) == 0 {
		return v, fault.New(fault.NotFound, "There is no file %s.", path).Fix("Check the path, or choose another model.")
	}
	return v, v.CheckShards(dir)
}
