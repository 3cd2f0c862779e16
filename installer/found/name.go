package found

import (
	"cmp"
	"path/filepath"
	"strings"

	"shale/installer/hub"
)

// Name gives a Model.ID its short name, from the path alone. That is the name in Ollama's list, or else the file's. A
// file whose name says nothing, such as Jan's model.gguf, is named after its folder or its repository.
func Name(id string) string {
	file := filepath.Base(id)
	if _, name, ok := splitManifest(id); ok && !hub.IsGGUF(file) {
		return name
	}
	if file == janRecord {
		return filepath.Base(filepath.Dir(id))
	}
	if !hub.IsGGUF(file) {
		return file
	}
	stem, _ := hub.ShardsOf(file)
	if hub.NamesModel(stem) {
		return stem
	}
	folder := namingFolder(filepath.Dir(id))
	if folder == "" {
		return cmp.Or(stem, file)
	}
	if quant := hub.QuantOf(stem); quant != "" && hub.QuantOf(folder) == "" {
		return folder + "-" + quant
	}
	return folder
}

// namingFolder returns "" if the folders say no more than the file.
func namingFolder(dir string) string {
	if !hub.NamesModel(filepath.Base(dir)) && hub.QuantOf(filepath.Base(dir)) != "" {
		dir = filepath.Dir(dir)
	}
	name := filepath.Base(dir)
	if above := filepath.Dir(dir); filepath.Base(above) == cacheSnapshots {
		name = cmp.Or(cachedRepo(filepath.Base(filepath.Dir(above))), name)
	}
	if dir == filepath.Dir(dir) || !hub.NamesModel(name) {
		return ""
	}
	return strings.TrimSuffix(strings.TrimSuffix(name, "-GGUF"), "-gguf")
}
