// Package disk has what the installer's parts share: files, locks and records, with faults that a user can act on.
package disk

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/shirou/gopsutil/v4/disk"

	"shale/internal/atomicfile"
	"shale/internal/fault"
)

// Publish gives a finished file its name.
func Publish(from, to string) error { return Fault(atomicfile.Publish(from, to)) }

// EmptyDir leaves dir in place with nothing in it.
func EmptyDir(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return Fault(err)
	}
	return Fault(os.MkdirAll(dir, 0o755))
}

// SizeOf returns the size of the regular file at path, or -1.
func SizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return -1
	}
	return info.Size()
}

// FreeBytes measures the disk that dir is on, or will be.
func FreeBytes(dir string) (int64, error) {
	for !Exists(dir) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	usage, err := disk.Usage(dir)
	if err != nil {
		return 0, err
	}
	return int64(usage.Free), nil
}

// Fault explains a failure to write in the Shale home. It passes nil through.
func Fault(err error) error {
	const handleDiskFull, diskFull = syscall.Errno(39), syscall.Errno(112) // Windows' codes
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT),
		runtime.GOOS == "windows" && (errors.Is(err, handleDiskFull) || errors.Is(err, diskFull)):
		return fault.New(fault.TooLarge, "The disk is full (%w).", err).
			Fix("Free some space and try again; a download continues where it stopped.")
	case errors.Is(err, syscall.EFBIG):
		return fault.New(fault.Unsupported, "The disk cannot hold a file of that size (%w).", err).
			Fix("Choose a download folder on a disk that is not FAT32.")
	}
	return fault.New(fault.Runtime, "Shale cannot write its files (%w).", err).
		Fix("Check the folder's permissions, or set SHALE_HOME to another folder.")
}

// Exists reports whether there is a file or a folder.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Resolved follows the links in a path, as far as it can.
func Resolved(dir string) string {
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		return target
	}
	return dir
}

// Discard removes what is no longer needed. Failing to costs disk space, and nothing else.
func Discard(path string) {
	if err := os.RemoveAll(path); err != nil {
		slog.Warn("cannot remove leftover files", "path", path, "error", err)
	}
}

// RemoveFiles takes no offence at a file that is not there.
func RemoveFiles(paths ...string) error {
	for _, path := range paths {
		if err := atomicfile.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
			return Fault(err)
		}
	}
	return nil
}

// SafeName reports whether a name from a server or an archive stays inside a folder, on every OS.
func SafeName(name string) bool {
	return fs.ValidPath(name) && filepath.IsLocal(name) && !strings.ContainsAny(name, "\\:\x00")
}

// ReadFault explains a failure to read a file.
func ReadFault(err error) error {
	return fault.New(fault.NotFound, "Shale cannot read a file that it needs (%w).", err).
		Fix("Check the path and its permissions.")
}

// IsFault reports whether err is explained already.
func IsFault(err error) bool {
	_, ok := errors.AsType[*fault.Error](err)
	return ok
}

// CancelledOr blames ctx for an error, if it has ended.
func CancelledOr(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// WriterFunc is a function as an io.Writer.
type WriterFunc func(p []byte) (int, error)

func (w WriterFunc) Write(p []byte) (int, error) { return w(p) }

// Writer marks w's failures as the disk's, so that a copy tells them from those of its source.
func Writer(w io.Writer) io.Writer {
	return WriterFunc(func(p []byte) (int, error) {
		n, err := w.Write(p)
		return n, Fault(err)
	})
}
