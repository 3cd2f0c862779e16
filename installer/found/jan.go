package found

import (
	"cmp"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"shale/installer/internal/disk"
)

// Jan keeps each model as DATA/llamacpp/models/ID/model.yml. A download lies beside that; an import stays where it was.
const (
	janRecord = "model.yml"
	janEngine = "llamacpp"
)

func janModel(dir string) (Model, bool) {
	var record struct {
		Model   string `yaml:"model_path"`
		Encoder string `yaml:"mmproj_path"`
	}
	m := Model{ID: filepath.Join(dir, janRecord), App: Jan}
	if yaml.Unmarshal([]byte(readStart(m.ID)), &record) != nil || record.Model == "" {
		return m, false
	}
	path := janFile(dir, record.Model)
	v, err := shardsBeside(path)
	if err != nil {
		return m, false
	}
	m.Path = v.Files[0].In(filepath.Dir(path))
	for _, shard := range v.Files {
		m.Bytes += shard.Bytes
	}
	if record.Encoder != "" {
		m.Encoder = existing(janFile(dir, record.Encoder))
	}
	if filepath.Dir(m.Path) == dir {
		m.ID = m.Path
	}
	return m, true
}

// janFile finds a file that the record in dir names by its whole path, or from the data folder.
func janFile(dir, named string) string {
	if filepath.IsAbs(named) {
		return filepath.Clean(named)
	}
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		if path := filepath.Join(filepath.Dir(at), named); filepath.Base(at) == janEngine && disk.Exists(path) {
			return path
		}
	}
	return filepath.Join(dir, filepath.Base(named))
}

func (pc PC) janFolders() (folders []string) {
	bases := []string{pc.path("APPDATA")}
	if pc.OS != "windows" {
		bases = []string{
			cmp.Or(pc.path("XDG_CONFIG_HOME"), filepath.Join(pc.home(), ".config")),
			cmp.Or(pc.path("XDG_DATA_HOME"), filepath.Join(pc.home(), ".local", "share")),
		}
	}
	type settings struct {
		DataFolder string `json:"data_folder"`
	}
	for _, base := range bases {
		data := cmp.Or(
			readJSON[settings](filepath.Join(base, "Jan", "settings.json")).DataFolder,
			readJSON[settings](filepath.Join(base, "jan.ai.app", "settings.json")).DataFolder,
			filepath.Join(base, "Jan", "data"))
		folders = append(folders, filepath.Join(data, janEngine, "models"), filepath.Join(data, "models")) // the second is that of older versions
	}
	return folders
}
