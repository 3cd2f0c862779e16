package installer

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"shale/internal/fault"
)

// locatePath finds the model at an absolute path of the user's. Whether a file is a sound GGUF is for the engine to say.
func (s *Store) locatePath(at string) (location, error) {
	info, err := os.Stat(at)
	switch {
	case errors.Is(err, os.ErrPermission):
		return location{}, readFault(err)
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
	dir := filepath.Dir(at)
	var v variant
	_, shards := shardsOf(info.Name())
	for _, name := range shards {
		if exists(filepath.Join(dir, name)) {
			v.files = append(v.files, file{Path: name})
		}
	}
	return inPlace(dir, v)
}

func inPlace(dir string, v variant) (location, error) {
	if err := v.checkShards(dir); err != nil {
		return location{}, err
	}
	first := filepath.Join(dir, filepath.FromSlash(v.files[0].Path))
	return location{own: Local{first, first, encoderBeside(first)}}, nil
}

func locateFolder(dir string, preferGGUF bool) (location, error) {
	files, subfolders, err := listFolder(dir, "")
	if err != nil {
		return location{}, readFault(err)
	}
	sources, notSafetensors := safetensorsOf(files, dir)
	all := variantsOf(files)
	if len(all) == 0 && notSafetensors != nil {
		// A copy of a repository has a folder for each quantisation.
		for _, sub := range subfolders {
			more, _, _ := listFolder(dir, sub) // one that cannot be read holds no usable model
			files = append(files, more...)
		}
		all = variantsOf(files)
	}
	switch {
	case preferGGUF && len(all) == 1:
		return inPlace(dir, all[0])
	case preferGGUF && len(all) > 1:
		return location{}, fault.New(fault.Invalid, "%s holds several models.", dir).
			Fix("Give the path of one: %s.", choices(all, func(v variant) string { return v.files[0].Path }))
	case notSafetensors != nil:
		return location{}, notSafetensors
	}
	return location{source: source{ID: dir, Commit: fingerprint(dir, sources), Files: sources}}, nil
}

// listFolder lists dir/sub with paths relative to dir. It follows links, of which Hugging Face's own cache is made.
func listFolder(dir, sub string) (files []file, subfolders []string, err error) {
	entries, err := os.ReadDir(filepath.Join(dir, sub))
	for _, e := range entries {
		switch info, err := os.Stat(filepath.Join(dir, sub, e.Name())); {
		case err != nil:
		case info.IsDir():
			subfolders = append(subfolders, e.Name())
		case info.Mode().IsRegular():
			files = append(files, file{Path: path.Join(sub, e.Name()), Bytes: info.Size()})
		}
	}
	return files, subfolders, err
}

// fingerprint changes when one of the files does, and costs no reading.
func fingerprint(dir string, files []file) string {
	digest := sha256.New()
	for _, f := range files {
		if info, err := os.Stat(f.in(dir)); err == nil {
			fmt.Fprintln(digest, f.Path, info.Size(), info.ModTime().UnixNano())
		}
	}
	return hex.EncodeToString(digest.Sum(nil))
}

func readFault(err error) error {
	return fault.New(fault.NotFound, "Shale cannot read a file that it needs (%w).", err).
		Fix("Check the path and its permissions.")
}
