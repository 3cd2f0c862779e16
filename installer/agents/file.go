package agents

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"shale/internal/atomicfile"
	"shale/internal/fault"
	"shale/internal/textfile"
	"shale/internal/units"
)

const mostFileBytes = 4 * units.MiB

// file is an agent's file as it was found.
type file struct {
	path   string
	exists bool
	data   []byte
	mode   fs.FileMode
}

func (a Agent) read() (file, error) {
	home, _ := os.UserHomeDir()
	f := file{path: a.path(home), mode: 0o600}
	if !filepath.IsAbs(f.path) {
		return f, fault.New(fault.NotFound, "Your home folder is not known.").Fix("Set HOME, or on Windows USERPROFILE.")
	}
	info, err := os.Stat(f.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return f, nil
	case err != nil:
	case !info.Mode().IsRegular() || info.Size() > mostFileBytes:
		return f, fault.New(fault.Invalid, "%s is not a file of at most %s.", f.path, units.Bytes(mostFileBytes)).Fix("Move it away.")
	default:
		f.exists, f.mode = true, info.Mode().Perm()
		f.data, err = os.ReadFile(f.path)
	}
	if err != nil {
		return f, fault.New(fault.Invalid, "%s's settings cannot be read: %w.", a.Name, err).Fix("Check the file's permissions.")
	}
	return f, nil
}

func (a Agent) edited(f file, s Server) ([]byte, error) {
	return f.rewritten(func(text string) (string, *mistake) { return a.format.merge(text, a.settings(s)) })
}

// rewritten keeps a file's line ends. It gives UTF-8 without a mark, the one encoding that all the agents read.
func (f file) rewritten(edit func(text string) (string, *mistake)) ([]byte, error) {
	text := textfile.Decode(f.data)
	merged, m := edit(text)
	if at := strings.IndexAny(text, "\uFFFD\x00"); at >= 0 && (text[at] == 0 || !utf8.Valid(f.data)) {
		return nil, fault.New(fault.Damaged, "%s, line %d: a character is in an unknown encoding.", f.path, lineAt(text, at)).
			Fix("Save the file as UTF-8.")
	}
	if m != nil {
		return nil, fault.New(fault.Damaged, "%s, line %d: %s.", f.path, m.line, m.cause).
			Fix("Mend that line or the one before. Until then Shale leaves the file as it is.")
	}
	if bytes.Contains(f.data, []byte("\r\n")) || bytes.Contains(f.data, []byte("\r\x00\n")) {
		merged = strings.ReplaceAll(merged, "\n", "\r\n")
	}
	return []byte(merged), nil
}

// Outcome is what Write or Undo has done.
type Outcome struct {
	Changed bool   `json:"changed"`
	Backup  string `json:"backup,omitempty"` // the file as it was; empty if there was none
	Summary string `json:"summary"`
}

// Write puts the settings into the agent's file, in one step and after making a backup.
func (a Agent) Write(s Server) (done Outcome, err error) {
	f, err := a.read()
	if err != nil {
		return done, err
	}
	wanted, err := a.edited(f, s)
	switch {
	case err != nil:
		return done, err
	case bytes.Equal(wanted, f.data):
		return Outcome{Summary: f.path + " has these settings already."}, nil
	}
	if err := f.checkWritable(); err != nil {
		return done, err
	}
	if f.exists {
		done.Backup, err = backUp(f)
	}
	if s.Key != "" {
		f.mode &= 0o700
	}
	if err == nil {
		err = atomicfile.Write(f.path, wanted, f.mode)
	}
	if err != nil {
		return Outcome{}, f.unwritable(err)
	}
	done.Changed, done.Summary = true, fmt.Sprintf("The settings are in %s, and count from %s's next start.", f.path, a.Name)
	done.Summary += undoNote(a.noteChange(f, wanted), done.Backup)
	return done, nil
}

func (f file) checkWritable() error {
	if f.mode&0o200 == 0 {
		return fault.New(fault.Invalid, "%s is read-only.", f.path).Fix("Make it writable, or edit it by hand.")
	}
	return nil
}

func (f file) unwritable(err error) error {
	return fault.New(fault.Invalid, "%s cannot be written: %w.", f.path, err).Fix("Check the folder's permissions and the disk's free space.")
}

// backUp replaces no earlier backup, since the first one is the user's way back.
func backUp(f file) (path string, err error) {
	for n := 1; ; n++ {
		path = fmt.Sprintf("%s.shale-backup-%d", f.path, n)
		out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return "", err
		}
		_, err = out.Write(f.data)
		if err = cmp.Or(err, out.Sync(), out.Close()); err != nil {
			_ = os.Remove(path) // half a backup is worse than none
		}
		return path, err
	}
}
