package agents

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"shale/internal/atomicfile"
	"shale/internal/record"
	"shale/internal/textfile"
)

const (
	undoVersion = 1
	undoSuffix  = ".shale-undo"
)

// change is what Shale's writes have done to an agent's file, all taken together. It is kept beside that file.
type change struct {
	Created bool   `json:"created"` // there was no file
	Before  []byte `json:"before"`
	After   []byte `json:"after"`
}

func readChange(f file) (change, bool) {
	c, err := record.Read[change](f.path+undoSuffix, undoVersion)
	return c, err == nil && f.exists
}

// noteChange adds a write to the earlier ones, so that one Undo takes back all.
func (a Agent) noteChange(f file, written []byte) error {
	c := change{Created: !f.exists, Before: f.data, After: written}
	if earlier, ok := readChange(f); ok {
		before, err := a.reverted(f, earlier)
		if err != nil {
			return err
		}
		c.Before = before
		c.Created = earlier.Created && len(before) == 0
	}
	return record.Write(f.path+undoSuffix, undoVersion, c, 0o600)
}

// reverted is the file without a change. What was edited since stays, even if it is a value that Shale wrote.
func (a Agent) reverted(f file, c change) ([]byte, error) {
	if bytes.Equal(f.data, c.After) {
		return c.Before, nil
	}
	return f.rewritten(func(text string) (string, *mistake) {
		return a.format.revert(text, textfile.Decode(c.Before), textfile.Decode(c.After))
	})
}

// Undo takes Shale's settings out of the agent's file, and puts back the values that they replaced.
func (a Agent) Undo() (Outcome, error) {
	f, err := a.read()
	if err != nil {
		return Outcome{}, err
	}
	c, ok := readChange(f)
	if !ok {
		return Outcome{Summary: fmt.Sprintf("Shale knows of no change of its own in %s.", f.path)}, nil
	}
	wanted, err := a.reverted(f, c)
	if err != nil {
		return Outcome{}, err
	}
	if err := f.checkWritable(); err != nil {
		return Outcome{}, err
	}
	if c.Created && len(wanted) == 0 {
		err = removeTarget(f.path)
	} else {
		err = atomicfile.Write(f.path, wanted, f.mode)
	}
	if err == nil {
		err = os.Remove(f.path + undoSuffix)
	}
	if err != nil {
		return Outcome{}, f.unwritable(err)
	}
	return Outcome{Changed: true, Summary: fmt.Sprintf("Shale's settings are out of %s. That counts from %s's next start.", f.path, a.Name)}, nil
}

// removeTarget leaves a link in place.
func removeTarget(path string) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return os.Remove(target)
}

// undoNote tells the user the way back after a write, which noteChange has recorded unless it gave an error.
func undoNote(noted error, backup string) string {
	switch {
	case noted == nil && backup == "":
		return ""
	case noted == nil:
		return fmt.Sprintf(" The file as it was is kept as %s.", filepath.Base(backup))
	case backup == "":
		return " They cannot be undone from Shale: to go back, delete the file."
	}
	return fmt.Sprintf(" They cannot be undone from Shale: to go back, restore %s.", backup)
}
