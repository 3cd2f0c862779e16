// Package bundle packs the zip for a bug report, and keeps what is private out of it.
package bundle

import (
	"archive/zip"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"shale/internal/atomicfile"
	"shale/internal/fault"
)

// mostFileBytes is how much of a file's end is taken.
const mostFileBytes = 4 << 20

// File is a text in the zip.
type File struct {
	Name string
	Text []byte
}

// Folder reads the logs and dumps in a folder of the Shale home. One that cannot be read says so in its place.
func Folder(home, folder string) (files []File) {
	entries, _ := os.ReadDir(filepath.Join(home, folder)) // there is none before the first start
	for _, e := range entries {
		if ext := filepath.Ext(e.Name()); e.Type().IsRegular() && (ext == ".log" || ext == ".txt") {
			text, err := readEnd(filepath.Join(home, folder, e.Name()))
			if err != nil {
				text = []byte(err.Error())
			}
			files = append(files, File{folder + "/" + e.Name(), text})
		}
	}
	return files
}

func readEnd(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	_, short := f.Seek(-mostFileBytes, io.SeekEnd)
	text, err := io.ReadAll(io.LimitReader(f, mostFileBytes))
	if short == nil { // half a key would not be recognised
		_, rest, _ := strings.Cut(string(text), "\n")
		return []byte(rest), err
	}
	return text, err
}

// Write makes a new zip in dir, and returns its path.
func Write(ctx context.Context, dir string, files []File, private Private) (string, error) {
	now, s := time.Now(), private.scrubber()
	stem := filepath.Join(dir, now.Format("shale-report-20060102-150405"))
	path := stem + ".zip"
	for n := 2; exists(path); n++ {
		path = fmt.Sprintf("%s-%d.zip", stem, n)
	}
	err := atomicfile.Stream(path, 0o644, func(w io.Writer) error {
		archive := zip.NewWriter(w)
		for _, f := range files {
			if err := ctx.Err(); err != nil {
				return err
			}
			entry, err := archive.CreateHeader(&zip.FileHeader{Name: string(s.scrub([]byte(f.Name))), Method: zip.Deflate, Modified: now})
			if err != nil {
				return err
			}
			if _, err := entry.Write(s.scrub(f.Text)); err != nil {
				return err
			}
		}
		return archive.Close()
	})
	if err != nil {
		return "", fault.New(fault.Runtime, "The report cannot be written: %w.", err).Fix("Check the folder's permissions and the disk's free space.")
	}
	return path, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
