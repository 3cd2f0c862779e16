package settings

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"shale/atomicfile"
	"shale/fault"
	"shale/textfile"
	"shale/units"
)

const (
	formatVersion = 1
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

// Read returns the stored settings, or the defaults if there are none. With an error it still returns settings to
// run on: what can be read of the file, and the rest from its backup.
func (f File) Read() (Settings, error) {
	s, _, _, err := f.read(f.path, Default())
	if err != nil {
		s, _, _, _ = f.read(f.backup(), Default())
		s, _, _, _ = f.read(f.path, s)
	}
	return s, err
}

func (f File) read(path string, s Settings) (_ Settings, members []member, text string, err error) {
	text, err = readText(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return s, nil, "", nil
	case errors.Is(err, textfile.ErrTooLarge):
		return s, nil, "", fault.New(fault.Damaged, "%s is larger than %s.", path, units.Bytes(mostBytes)).Fix("Shorten it, or delete it to start afresh.")
	case err != nil:
		return s, nil, "", fault.New(fault.Damaged, "The settings cannot be read (%w).", err).Fix("Check the file's permissions.")
	}
	members, mistake := parse(text)
	s, wrong := f.apply(s, members)
	if i := find(members, "version"); i >= 0 {
		var version int
		switch err := setCount(&version, strings.Trim(string(members[i].value), `"`)); {
		case err != nil || version < 1:
			wrong = &lineError{members[i].line, "The version is not one that Shale knows.", fmt.Sprintf("Set it to %d.", formatVersion)}
		case version > formatVersion:
			return s, nil, "", fault.New(fault.Unsupported, "%s was written by a newer Shale, so this one will not change it.", path).
				Fix("Update Shale, or set SHALE_HOME to another folder.")
		}
	}
	if e := cmp.Or(mistake, wrong); e != nil {
		return s, nil, "", fault.New(fault.Damaged, "%s, line %d: %s", path, e.line, e.cause).
			Fix("%s Shale will not change the file until it is mended.", e.remedy)
	}
	return s, members, text, nil
}

func readText(path string) (string, error) {
	f, err := atomicfile.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return textfile.ReadAll(f, mostBytes)
}

// apply takes every sound value, and returns the first that is not.
func (f File) apply(s Settings, members []member) (Settings, *lineError) {
	var waiting []member
	var astray *lineError
	for _, m := range members {
		for _, inner := range m.members {
			inner.name = m.name + "." + inner.name
			waiting = append(waiting, inner)
		}
		switch group, name, dotted := strings.Cut(m.name, "."); {
		case dotted && known(m.name): // kept as an unknown key, it would be ignored without a word
			astray = cmp.Or(astray, &lineError{m.line, fmt.Sprintf("%q is not in its group.", m.name), fmt.Sprintf("Write it as %q: {%q: %.80s}.", group, name, m.value)})
		case !dotted && m.value != nil:
			waiting = append(waiting, m)
		}
	}
	// One value may be sound only beside a later one, as sharing is beside a key: those that fail get another turn.
	for {
		var first *lineError
		var failed []member
		for _, m := range waiting {
			if e := f.take(&s, m); e != nil {
				first, failed = cmp.Or(first, e), append(failed, m)
			}
		}
		if len(failed) == 0 || len(failed) == len(waiting) {
			return s, cmp.Or(first, astray)
		}
		waiting = failed
	}
}

func (f File) take(s *Settings, m member) *lineError {
	trial := s.Clone()
	field, ok := trial.field(m.name)
	if !ok {
		return nil
	}
	if err := field.decode(m.value); err != nil {
		return &lineError{m.line, fmt.Sprintf("%s cannot be %.80s.", field.key, strings.Join(strings.Fields(string(m.value)), " ")), sentence(err)}
	}
	if err := f.check(trial); err != nil {
		cause, remedy := fault.Explain(err)
		return &lineError{m.line, cause, remedy}
	}
	*s = trial
	return nil
}

// Change reads the file, lets change alter the settings, and saves them, while no other Shale can do the same. The file
// as it was becomes the backup. A file with a mistake in it, or from a newer Shale, is left alone.
func (f File) Change(change func(*Settings) error) (Settings, error) {
	lock, err := f.lock()
	if err != nil {
		return Settings{}, err
	}
	defer lock.Close()
	was, members, text, err := f.read(f.path, Default())
	if err != nil {
		return Settings{}, err
	}
	s := was.Clone()
	if err := change(&s); err != nil {
		return Settings{}, err
	}
	data := encode(members, was, s)
	if s, err = f.reread(s, data); err != nil || string(data) == text {
		return s, err
	}
	if strings.TrimSpace(text) != "" {
		err = atomicfile.Write(f.backup(), []byte(text), 0o600)
	}
	if err == nil {
		err = atomicfile.Write(f.path, data, 0o600)
	}
	return s, saveFault(err)
}

// reread refuses to write what Read would refuse.
func (f File) reread(s Settings, data []byte) (Settings, error) {
	if err := f.check(s); err != nil {
		return s, err
	}
	if len(data) > mostBytes {
		return s, fault.New(fault.Invalid, "The settings would be larger than %s.", units.Bytes(mostBytes)).Fix("Shorten the system prompt.")
	}
	members, mistake := parse(string(data))
	s, wrong := f.apply(Default(), members)
	if e := cmp.Or(mistake, wrong); e != nil {
		return s, fault.New(fault.Invalid, "%s", e.cause).Fix("%s", e.remedy)
	}
	return s, nil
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
