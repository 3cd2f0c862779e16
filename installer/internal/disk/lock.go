package disk

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
)

// Lock waits until no other goroutine or process works in dir. The OS frees the lock of a process that is killed.
func Lock(ctx context.Context, dir string, waiting func(step string)) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return nil, Fault(err)
	}
	l := flock.New(dir + ".lock")
	ok, err := TryLock(l)
	if !ok && err == nil {
		waiting("Waiting for another download of the same files")
	}
	for !ok && err == nil {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(100 * time.Millisecond):
			ok, err = TryLock(l)
		}
	}
	return l, Fault(err)
}

// TryLock gives back a lock whose file removeLock has just taken away, since that one excludes nobody.
func TryLock(l *flock.Flock) (bool, error) {
	if ok, err := l.TryLock(); !ok || err != nil {
		return false, err
	}
	held, err := l.Stat()
	if now, missing := os.Stat(l.Path()); err == nil && (errors.Is(missing, os.ErrNotExist) || missing == nil && !os.SameFile(held, now)) {
		return false, l.Close()
	}
	return true, nil
}

// RemoveLock frees a lock and leaves no file. Windows removes only a file that nobody has open; elsewhere only its
// holder may.
func RemoveLock(l *flock.Flock) {
	if runtime.GOOS == "windows" {
		_ = l.Close()
	}
	_ = os.Remove(l.Path())
	_ = l.Close()
}
