// Package foundtest lays models out as LM Studio, Ollama, Jan and Hugging Face's cache do.
package foundtest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Home gives the test an empty home folder, in which Shale looks for the other apps' models.
func Home(t testing.TB) string {
	t.Helper()
	home := t.TempDir()
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("APPDATA", filepath.Join(home, ".local", "share"))
	t.Setenv("OLLAMA_MODELS", filepath.Join(home, ".ollama", "models")) // without it, the system's folders are searched too
	t.Setenv("SHALE_OTHER_APPS", "1")
	return home
}

// Write makes a file and its folders.
func Write(t testing.TB, path, text string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
	return path
}

// Link puts a link to a file at path: a symbolic one, or a hard one where the system makes none.
func Link(t testing.TB, file, path string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	_ = os.Symlink(file, path) // Wine reports success, and makes nothing
	if _, err := os.Lstat(path); err == nil {
		return path
	}
	if err := os.Link(file, path); err != nil {
		t.Fatal(err)
	}
	return path
}

// Ollama adds a model with the name HOST/NAMESPACE/MODEL/TAG. layers maps kinds, such as "model", to files.
func Ollama(t testing.TB, root, name string, layers map[string]string) (manifest string) {
	t.Helper()
	var listed []string
	for kind, file := range layers {
		digest := fmt.Sprintf("%x", sha256.Sum256([]byte(name+kind)))
		Link(t, file, filepath.Join(root, "blobs", "sha256-"+digest))
		listed = append(listed, fmt.Sprintf(`{"mediaType":"application/vnd.ollama.image.%s","digest":"sha256:%s","size":1}`, kind, digest))
	}
	return Write(t, filepath.Join(root, "manifests", name),
		`{"schemaVersion":2,"mediaType":"application/vnd.docker.distribution.manifest.v2+json","layers":[`+strings.Join(listed, ",")+`]}`)
}

// Jan adds a download to Jan's data folder.
func Jan(t testing.TB, data, id, file string) (path string) {
	t.Helper()
	inData := "llamacpp/models/" + id + "/model.gguf"
	Write(t, filepath.Join(data, "llamacpp", "models", id, "model.yml"), fmt.Sprintf("model_path: %s\nname: %s\nsize_bytes: 1\n", inData, id))
	return Link(t, file, filepath.Join(data, inData))
}

// Cache adds a file to a revision of a repository in Hugging Face's cache.
func Cache(t testing.TB, cache, repo, commit, name, file string) (path string) {
	t.Helper()
	dir := filepath.Join(cache, "models--"+strings.ReplaceAll(repo, "/", "--"))
	blob := filepath.Join(dir, "blobs", fmt.Sprintf("%x", sha256.Sum256([]byte(file))))
	if _, err := os.Stat(blob); err != nil {
		Link(t, file, blob)
	}
	Write(t, filepath.Join(dir, "refs", "main"), commit)
	return Link(t, blob, filepath.Join(dir, "snapshots", commit, name))
}

// All puts one model file into each app's usual folder under a Home, and returns the names that Shale should give them.
func All(t testing.TB, home, file string) (names []string) {
	t.Helper()
	Link(t, file, filepath.Join(home, ".lmstudio", "models", "community", "Studio-GGUF", "Studio-F16.gguf"))
	Ollama(t, filepath.Join(home, ".ollama", "models"), "registry.ollama.ai/library/smollm2/135m", map[string]string{"model": file})
	Jan(t, filepath.Join(home, ".local", "share", "Jan", "data"), "Jan-nano-F16", file)
	Cache(t, filepath.Join(home, ".cache", "huggingface", "hub"), "owner/Cached-GGUF", strings.Repeat("a", 40), "model-F16.gguf", file)
	return []string{"Studio-F16", "smollm2:135m", "Jan-nano-F16", "Cached-F16"}
}
