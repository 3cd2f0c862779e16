// Package atomicfile replaces files in one step: after a crash or a power cut, a file is its old self or its new one.
package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// Write replaces the file at path with data, and creates its folder if need be. Of several writers at once, one wins
// whole. A symbolic link is followed, not replaced.
func Write(path string, data []byte, perm os.FileMode) error {
	return Stream(path, perm, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Stream is Write for contents that fill produces. If fill fails, the old file stays.
func Stream(path string, perm os.FileMode, fill func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.tmp")
	if err != nil {
		return err
	}
	_ = f.Chmod(perm) // FAT has no modes; the file then stays as private as it can be
	err = fill(f)
	if err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name()) // the first error is the one to report
	}
	return err
}

// Publish gives a finished file its name, once its bytes would survive a power cut.
func Publish(from, to string) error {
	f, err := os.OpenFile(from, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	return Rename(from, to)
}

// Open opens a file that another goroutine or process may be replacing just then.
func Open(path string) (f *os.File, err error) {
	err = patiently(func() (err error) {
		f, err = os.Open(path)
		return err
	})
	return f, err
}

// ReadFile reads such a file whole.
func ReadFile(path string) (data []byte, err error) {
	err = patiently(func() (err error) {
		data, err = os.ReadFile(path)
		return err
	})
	return data, err
}

// Remove removes a file that another goroutine or process may be reading just then.
func Remove(path string) error {
	return patiently(func() error { return os.Remove(path) })
}

func patiently(try func() error) error {
	err := try()
	for pause := time.Millisecond; held(err) && pause < 2*time.Second; pause *= 2 {
		time.Sleep(pause)
		err = try()
	}
	return err
}

// Rename replaces one file with another, which a virus scanner may still be reading.
func Rename(from, to string) error {
	if err := patiently(func() error { return os.Rename(from, to) }); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(to)); err == nil {
		_ = dir.Sync() // makes the new name last; Windows and some network disks cannot
		_ = dir.Close()
	}
	return nil
}

// held reports whether Windows refused because a rename, a reader, an indexer or a virus scanner has the file open for a moment.
func held(err error) bool {
	const accessDenied, sharingViolation = syscall.Errno(5), syscall.Errno(32)
	return runtime.GOOS == "windows" && (errors.Is(err, accessDenied) || errors.Is(err, sharingViolation))
}
