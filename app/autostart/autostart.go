// Package autostart has the desktop start Shale at login.
package autostart

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"shale/internal/fault"
	"shale/internal/record"
)

const formatVersion = 1

// madeEntry says that the entry was made, so that one that is gone was removed by the user.
type madeEntry struct {
	Program string `json:"program"`
}

// Entry is one Shale home's place among the programs that start at login.
type Entry struct {
	Home    string
	Usual   bool // the home is the one that Shale takes when it is given none
	Program string
}

func (e Entry) name() string {
	if e.Usual {
		return "Shale"
	}
	return fmt.Sprintf("Shale-%.4x", sha256.Sum256([]byte(e.Home)))
}

func (e Entry) arguments() []string {
	if e.Usual {
		return []string{"--hidden"}
	}
	return []string{"--hidden", "--home", e.Home}
}

// Follow makes or removes the entry, and reports whether Shale now starts at login. An entry that the user has removed
// or disabled in the desktop's own settings is not made again until it has been unwanted once.
func (e Entry) Follow(wanted bool) (on bool, err error) {
	if on, err = e.follow(wanted); err != nil {
		return on, fault.New(fault.Runtime, "Start at login cannot be changed: %w.", err).Fix("Use the desktop's own list of startup programs.")
	}
	return on, nil
}

func (e Entry) follow(wanted bool) (on bool, err error) {
	path := filepath.Join(e.Home, "autostart.json")
	was, err := record.Read[madeEntry](path, formatVersion)
	made := err == nil
	switch _, gone := os.Stat(was.Program); {
	case errors.Is(err, record.ErrNewer):
		return wanted, nil
	case !made && !wanted:
		return false, nil
	case made && (!wanted || !enabled(e.name())):
		if err := remove(e.name()); err != nil && !errors.Is(err, os.ErrNotExist) {
			return true, err
		}
		return false, os.Remove(path)
	case made && gone == nil: // another copy of Shale does not take the entry over
		return true, nil
	}
	if err := write(e.name(), e.Program, e.arguments()); err != nil {
		return false, err
	}
	return true, record.Write(path, formatVersion, madeEntry{e.Program}, 0o600)
}
