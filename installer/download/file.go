package download

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"

	"shale/installer/internal/disk"
)

// File is a file in a repository, a release or a folder.
type File struct {
	Path   string `json:"path"` // with forward slashes
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256,omitempty"` // empty if unknown
}

// In returns where the file is kept in dir. The folders of its path are dropped.
func (f File) In(dir string) string { return filepath.Join(dir, path.Base(f.Path)) }

// TotalBytes sums the sizes of files.
func TotalBytes(files []File) (n int64) {
	for _, f := range files {
		n += f.Bytes
	}
	return n
}

// Whole reports whether dir holds all the files at their sizes.
func Whole(dir string, files []File) bool {
	return len(files) > 0 && !slices.ContainsFunc(files, func(f File) bool { return disk.SizeOf(f.In(dir)) != f.Bytes })
}

// Placed gives files their paths on the disk.
func Placed(dir string, files []File) (all []File) {
	for _, f := range files {
		f.Path = f.In(dir)
		all = append(all, f)
	}
	return all
}

// ListFolder lists dir/sub with paths relative to dir. It follows links, of which Hugging Face's own cache is made.
func ListFolder(dir, sub string) (files []File, subfolders []string, err error) {
	entries, err := os.ReadDir(filepath.Join(dir, sub))
	for _, e := range entries {
		switch info, err := os.Stat(filepath.Join(dir, sub, e.Name())); {
		case err != nil:
		case info.IsDir():
			subfolders = append(subfolders, e.Name())
		case info.Mode().IsRegular():
			files = append(files, File{Path: path.Join(sub, e.Name()), Bytes: info.Size()})
		}
	}
	return files, subfolders, err
}

// HashFile returns a file's SHA-256, and writes its bytes to count as well.
func HashFile(path string, count io.Writer) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", disk.ReadFault(err)
	}
	defer f.Close()
	digest := sha256.New()
	if _, err := io.Copy(io.MultiWriter(digest, count), f); err != nil {
		return "", disk.ReadFault(err)
	}
	return hex.EncodeToString(digest.Sum(nil)), nil
}
