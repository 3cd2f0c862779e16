package installer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/shirou/gopsutil/v4/disk"

	"shale/internal/atomicfile"
	"shale/internal/fault"
	"shale/internal/units"
)

// formatVersion is the version of every JSON record that this package stores.
const formatVersion = 1

// readRecord decodes the record at path and reports whether there was a sound one. A record that is missing or
// damaged can be made again, so only one from a newer Shale, which must not be overwritten, is an error.
func readRecord[T any](path string) (record T, ok bool, err error) {
	var head struct {
		Version int `json:"version"`
	}
	f, err := atomicfile.Open(path)
	if err != nil {
		return record, false, nil
	}
	defer f.Close()
	data, err := io.ReadAll(f)
	if err != nil || json.Unmarshal(data, &head) != nil {
		return record, false, nil
	}
	if head.Version > formatVersion {
		return record, false, fault.New(fault.Unsupported, "%s was written by a newer Shale.", path).
			Fix("Update Shale, or set SHALE_HOME to another folder.")
	}
	ok = head.Version == formatVersion && json.Unmarshal(data, &record) == nil
	return record, ok, nil
}

// writeRecord replaces the record at path in one step. The caller holds the lock that covers path.
func writeRecord[T any](path string, record T) error {
	data, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return fmt.Errorf("encoding %s: %w", path, err)
	}
	return diskFault(atomicfile.Write(path, append(data, '\n'), 0o644))
}

func publish(from, to string) error { return diskFault(atomicfile.Publish(from, to)) }

// emptyDir leaves dir in place with nothing in it.
func emptyDir(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return diskFault(err)
	}
	return diskFault(os.MkdirAll(dir, 0o755))
}

// sizeOf returns the size of the regular file at path, or -1.
func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return -1
	}
	return info.Size()
}

// lock waits until no other goroutine or process works in dir. The OS frees the lock of a process that is killed.
func lock(ctx context.Context, dir string, p Progress) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return nil, diskFault(err)
	}
	l := flock.New(dir + ".lock")
	ok, err := tryLock(l)
	if !ok && err == nil {
		p.report("Waiting for another download of the same files", 0, 0)
	}
	for !ok && err == nil {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(100 * time.Millisecond):
			ok, err = tryLock(l)
		}
	}
	return l, diskFault(err)
}

// tryLock gives back a lock whose file removeLock has just taken away, since that one excludes nobody.
func tryLock(l *flock.Flock) (bool, error) {
	if ok, err := l.TryLock(); !ok || err != nil {
		return false, err
	}
	held, err := l.Stat()
	if now, missing := os.Stat(l.Path()); err == nil && (errors.Is(missing, os.ErrNotExist) || missing == nil && !os.SameFile(held, now)) {
		return false, l.Close()
	}
	return true, nil
}

// removeLock frees a lock and leaves no file. Windows removes only a file that nobody has open; elsewhere only its
// holder may.
func removeLock(l *flock.Flock) {
	if runtime.GOOS == "windows" {
		_ = l.Close()
	}
	_ = os.Remove(l.Path())
	_ = l.Close()
}

// freeBytes measures the disk that dir is on, or will be.
func freeBytes(dir string) (int64, error) {
	for !exists(dir) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	usage, err := disk.Usage(dir)
	if err != nil {
		return 0, err
	}
	return int64(usage.Free), nil
}

// NeedSpace refuses to install something of that size in the Shale home if it would fill the disk.
func (s *Store) NeedSpace(name string, bytes int64) error { return s.needSpace(s.dir, name, bytes) }

// needSpace refuses work that would fill the disk. A disk that does not tell its free space gets the benefit of the doubt.
func (s *Store) needSpace(dir, name string, needBytes int64) error {
	free, err := s.freeBytes(dir)
	if err != nil || free >= needBytes {
		return nil
	}
	return fault.New(fault.TooLarge, "Installing %s needs %s of disk space, but %s is free in %s.",
		name, units.Bytes(needBytes), units.Bytes(free), filepath.Dir(dir)).
		Fix("Free some space, or choose a download folder on a larger disk (downloads.folder in the settings, or SHALE_HOME).")
}

// diskFault explains a failure to write in the Shale home. It passes nil through.
func diskFault(err error) error {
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
