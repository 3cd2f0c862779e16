package found

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"shale/installer/internal/disk"
	"shale/internal/fault"
)

// Ollama keeps manifests/HOST/NAMESPACE/MODEL/TAG, which lists layers, and each layer as blobs/sha256-DIGEST.
const (
	ollamaManifests = "manifests"
	ollamaBlobs     = "blobs"
	ollamaHost      = "registry.ollama.ai"
	ollamaLibrary   = "library"
)

var layerDigest = regexp.MustCompile(`^sha256[:-]([0-9a-fA-F]{64})$`)

type ollamaManifest struct {
	Layers []struct {
		MediaType string `json:"mediaType"`
		Digest    string `json:"digest"`
	} `json:"layers"`
}

// splitManifest takes the path of a manifest apart. The name is the one that `ollama list` shows.
func splitManifest(path string) (root, name string, ok bool) {
	var parts [5]string
	root = path
	for i := range parts {
		parts[len(parts)-1-i] = filepath.Base(root)
		root = filepath.Dir(root)
	}
	folder, host, namespace, model, tag := parts[0], parts[1], parts[2], parts[3], parts[4]
	name = model + ":" + tag
	switch {
	case host != ollamaHost:
		name = host + "/" + namespace + "/" + name
	case namespace != ollamaLibrary:
		name = namespace + "/" + name
	}
	return root, name, folder == ollamaManifests
}

func ollamaModels(root string) (all []Model) {
	manifests, _ := fs.Glob(os.DirFS(root), ollamaManifests+"/*/*/*/*") // the pattern is sound
	for _, name := range manifests {
		if m, err := ollamaModel(root, filepath.Join(root, filepath.FromSlash(name))); err == nil {
			all = append(all, m)
		}
	}
	return all
}

func ollamaModel(root, manifestPath string) (Model, error) {
	_, name, _ := splitManifest(manifestPath)
	m := Model{ID: manifestPath, App: Ollama}
	for _, layer := range readJSON[ollamaManifest](manifestPath).Layers {
		digest := layerDigest.FindStringSubmatch(layer.Digest)
		if digest == nil {
			continue
		}
		blob := filepath.Join(root, ollamaBlobs, "sha256-"+digest[1])
		switch strings.TrimPrefix(layer.MediaType, "application/vnd.ollama.image.") {
		case "model":
			m.Path = blob
		case "projector":
			m.Encoder = existing(blob)
		case "adapter":
			return m, fault.New(fault.Unsupported, "Ollama's %s needs an adapter, which Shale does not apply.", name).Fix("Choose another model.")
		}
	}
	if m.Bytes = disk.SizeOf(m.Path); m.Bytes < 0 {
		return m, fault.New(fault.NotFound, "Ollama's %s has no GGUF file on this PC.", name).Fix("Pull it again in Ollama, or choose another model.")
	}
	return m, nil
}

var (
	loggedFolder  = regexp.MustCompile(`msg="server config".*? OLLAMA_MODELS:(.*?) OLLAMA_`)
	serviceFolder = regexp.MustCompile(`(?m)^\s*Environment\s*=.*?(?:"OLLAMA_MODELS=([^"]+)"|OLLAMA_MODELS="?([^"\s]+))`)
)

func (pc PC) ollamaFolders() []string {
	if dir := pc.path("OLLAMA_MODELS"); dir != "" {
		return []string{dir}
	}
	usual := filepath.Join(pc.home(), ".ollama", "models")
	if pc.OS == "windows" {
		return []string{folderInLog(filepath.Join(pc.path("LOCALAPPDATA"), "Ollama", "server.log")), usual}
	}
	return []string{
		usual, folderOfService(filepath.Join(pc.Root, "etc/systemd/system")),
		filepath.Join(pc.Root, "usr/share/ollama/.ollama/models"), filepath.Join(pc.Root, "var/lib/ollama"),
	}
}

// folderInLog gives the "Model location" of Ollama's Windows app. The app keeps that in a database, but its server logs
// it at each start.
func folderInLog(path string) string {
	logged := loggedFolder.FindStringSubmatch(readStart(path))
	if logged == nil {
		return ""
	}
	dir, _ := strconv.Unquote(`"` + logged[1] + `"`)
	return dir
}

// folderOfService reads OLLAMA_MODELS from systemd's unit and its overrides, of which the last counts.
func folderOfService(units string) (dir string) {
	overrides, _ := fs.Glob(os.DirFS(units), "ollama.service.d/*.conf") // the pattern is sound
	for _, name := range append([]string{"ollama.service"}, overrides...) {
		for _, set := range serviceFolder.FindAllStringSubmatch(readStart(filepath.Join(units, name)), -1) {
			dir = set[1] + set[2]
		}
	}
	return dir
}
