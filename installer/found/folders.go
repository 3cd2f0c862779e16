package found

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"shale/installer/internal/disk"
	"shale/internal/textfile"
	"shale/internal/units"
)

// PC is what decides where the apps keep their models.
type PC struct {
	OS     string // as runtime.GOOS
	Getenv func(string) string
	Root   string // of the file system, on Linux
}

// ThisPC is the one that Shale runs on.
func ThisPC() PC { return PC{OS: runtime.GOOS, Getenv: os.Getenv, Root: "/"} }

// Folders lists where the apps keep their models, by their own settings. The folders need not exist.
func (pc PC) Folders() (all []Folder) {
	add := func(app App, paths ...string) {
		for _, path := range paths {
			if filepath.IsAbs(path) { // it is not if a variable is missing
				all = append(all, Folder{Path: filepath.Clean(path), App: app})
			}
		}
	}
	add(LMStudio, pc.lmStudioFolders()...)
	add(Ollama, pc.ollamaFolders()...)
	add(Jan, pc.janFolders()...)
	add(HuggingFace, pc.cacheFolder())
	return all
}

// lmStudioFolders hold PUBLISHER/MODEL/FILE.gguf.
func (pc PC) lmStudioFolders() (folders []string) {
	type settings struct {
		DownloadsFolder string `json:"downloadsFolder"`
	}
	homes := []string{filepath.Join(pc.home(), ".lmstudio"), filepath.Join(pc.home(), ".cache", "lm-studio")}
	if moved := disk.Tidy(readStart(filepath.Join(pc.home(), ".lmstudio-home-pointer"))); moved != "" {
		homes = []string{moved}
	}
	for _, home := range homes {
		folders = append(folders, cmp.Or(readJSON[settings](filepath.Join(home, "settings.json")).DownloadsFolder, filepath.Join(home, "models")))
	}
	return folders
}

func (pc PC) home() string {
	if pc.OS == "windows" {
		return disk.Tidy(pc.Getenv("USERPROFILE"))
	}
	return pc.Getenv("HOME")
}

// path reads a variable that names a folder.
func (pc PC) path(variable string) string {
	value := disk.Tidy(pc.Getenv(variable))
	if rest, ok := strings.CutPrefix(value, "~"); ok {
		return pc.home() + rest
	}
	return value
}

const mostRecordBytes = units.MiB

// readStart returns the start of another app's text file, or "" if there is no such file.
func readStart(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || !filepath.IsAbs(path) {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, mostRecordBytes)) // what cannot be read says nothing
	return textfile.Decode(data)
}

// readJSON returns the zero value for a file that is missing or damaged, which is for its own app to report.
func readJSON[T any](path string) (value T) {
	_ = json.Unmarshal([]byte(readStart(path)), &value)
	return value
}

// existing returns "" for a file that is not there.
func existing(path string) string {
	if disk.Exists(path) {
		return path
	}
	return ""
}
