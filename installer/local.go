package installer

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"shale/installer/download"
	"shale/installer/found"
	"shale/installer/hub"
	"shale/installer/internal/disk"
	"shale/internal/fault"
)

// locatePath finds the model at an absolute path of the user's. Whether a file is a sound GGUF is for the engine to say.
func (s *Store) locatePath(at string) (location, error) {
	info, err := os.Stat(at)
	switch {
	case errors.Is(err, os.ErrPermission):
		return location{}, disk.ReadFault(err)
	case err != nil:
		// A conversion outlives the folder that it was made from.
		for _, m := range s.installed() {
			if m.ID == at {
				return location{source: m.source}, nil
			}
		}
		return location{}, fault.New(fault.NotFound, "There is no file or folder %s.", at).Fix("%s", namingHelp)
	case info.IsDir():
		return locateFolder(at, true)
	case !info.Mode().IsRegular():
		return location{}, fault.New(fault.Invalid, "%s is not a file or a folder.", at).Fix("%s", namingHelp)
	case filepath.Ext(at) == ".safetensors" || info.Name() == configName:
		return locateFolder(filepath.Dir(at), false)
	}
	return inPlace(at)
}

func inPlace(path string) (location, error) {
	m, err := found.At(path)
	return location{own: m}, err
}

func locateFolder(dir string, preferGGUF bool) (location, error) {
	files, subfolders, err := download.ListFolder(dir, "")
	if err != nil {
		return location{}, disk.ReadFault(err)
	}
	pooling, _, _ := download.ListFolder(dir, poolingFolder) // only an embedding model has it
	sources, notSafetensors := safetensorsOf(append(pooling, files...), dir)
	all := hub.VariantsOf(files)
	if len(all) == 0 && notSafetensors != nil {
		// A copy of a repository has a folder for each quantisation.
		for _, sub := range subfolders {
			more, _, _ := download.ListFolder(dir, sub) // one that cannot be read holds no usable model
			files = append(files, more...)
		}
		all = hub.VariantsOf(files)
	}
	switch {
	case preferGGUF && len(all) == 1:
		return inPlace(filepath.Join(dir, filepath.FromSlash(all[0].Files[0].Path)))
	case preferGGUF && len(all) > 1:
		return location{}, fault.New(fault.Invalid, "%s holds several models.", dir).
			Fix("Give the path of one: %s.", hub.Choices(all, func(v hub.Variant) string { return v.Files[0].Path }))
	case notSafetensors != nil && preferGGUF:
		return locateDeeper(dir, notSafetensors)
	case notSafetensors != nil:
		return location{}, notSafetensors
	}
	return location{source: source{ID: dir, Commit: fingerprint(dir, sources), Files: sources}}, nil
}

// locateDeeper takes a folder whose models lie further down, as in another app's.
func locateDeeper(dir string, none error) (location, error) {
	switch all := searchFolder(dir); len(all) {
	case 0:
		return location{}, none
	case 1:
		return location{own: all[0]}, nil
	default:
		return location{}, fault.New(fault.Invalid, "%s holds several models, such as %s.", dir, found.Name(all[0].ID)).
			Change("model_folders", "Give the path of one, or have them all listed: add the folder to %s.")
	}
}

// fingerprint changes when one of the files does, and costs no reading.
func fingerprint(dir string, files []download.File) string {
	digest := sha256.New()
	for _, f := range files {
		if info, err := os.Stat(filepath.Join(dir, f.Path)); err == nil {
			fmt.Fprintln(digest, f.Path, info.Size(), info.ModTime().UnixNano())
		}
	}
	return hex.EncodeToString(digest.Sum(nil))
}
