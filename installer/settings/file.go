package settings

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"shale/internal/atomicfile"
	"shale/internal/fault"
	"shale/internal/units"
)

const (
	versionKey = "version"
	// formatVersion 2 added the models' own settings. A file of version 1 reads as it is.
	formatVersion = 2
	mostBytes     = units.MiB
	lockPatience  = time.Minute
)

// File is the settings file of one Shale home. Several goroutines and processes may use it at the same time.
type File struct {
	path  string
	check func(Settings) error
}

// In returns the settings file in the folder home. check judges what Validate cannot.
func In(home string, check func(Settings) error) File {
	return File{filepath.Join(home, "settings.json"), func(s Settings) error { return cmp.Or(s.Validate(), check(s)) }}
}

// Path is where the file is, or will be.
func (f File) Path() string { return f.path }

func (f File) backup() string { return f.path + ".bak" }

// Change reads the file, lets change alter the settings, and saves them, while no other Shale can do the same. The file
// as it was becomes the backup. A file with a mistake in it, or from a newer Shale, is left alone.
func (f File) Change(change func(*Settings) error) (Settings, error) {
	lock, err := f.lock()
	if err != nil {
		return Settings{}, err
	}
	defer lock.Close()
	was, d, err := f.read(f.path, Default())
	if err != nil {
		return Settings{}, err
	}
	s := was.Clone()
	if err := change(&s); err != nil {
		return Settings{}, err
	}
	s.settle()
	if err := f.checkChange(was.Settings, s); err != nil {
		return s, err
	}
	data := d.encode(was.Settings, s)
	s, err = f.reread(s, data)
	if err != nil || string(data) == d.text {
		return s, err
	}
	if !was.Missing {
		err = atomicfile.Write(f.backup(), []byte(d.text), 0o600)
	}
	if err == nil {
		err = atomicfile.Write(f.path, data, 0o600)
	}
	return s, saveFault(err)
}

// checkChange refuses a contradiction that a change brings to the chosen model, or to one whose own settings it changes.
// One that was there before, as when the defaults have changed under a model, keeps nothing from being saved.
func (f File) checkChange(was, now Settings) error {
	models := []string{now.Model}
	for model, own := range now.Models {
		if !maps.Equal(own, was.Models[model]) {
			models = append(models, model)
		}
	}
	for _, model := range models {
		if err := f.check(now.For(model)); err != nil && f.check(was.For(model)) == nil {
			return err
		}
	}
	return f.check(now.With("", nil))
}

// reread refuses to write what Read would refuse.
func (f File) reread(s Settings, data []byte) (Settings, error) {
	if len(data) > mostBytes {
		return s, fault.New(fault.Invalid, "The settings would be larger than %s.", units.Bytes(mostBytes)).Fix("Shorten the system prompt.")
	}
	d, syntax := parse(string(data))
	stored, _, mistakes := f.interpret(d, Default())
	if e := cmp.Or(syntax, cmp.Or(mistakes...)); e != nil {
		return s, fault.New(fault.Invalid, "%s", e.cause).Fix("%s", e.remedy)
	}
	return stored.Settings, nil
}

func (f File) lock() (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return nil, saveFault(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	lock := flock.New(f.path + ".lock")
	_, err := lock.TryLockContext(ctx, 5*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fault.New(fault.Busy, "Another Shale is holding the settings.").Fix("Quit it and try again.")
	}
	return lock, saveFault(err)
}

func saveFault(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.Runtime, "The settings cannot be saved (%w).", err).Fix("Check the folder's permissions and the disk's free space.")
}
