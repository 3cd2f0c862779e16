package watch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"shale/internal/atomicfile"
	"shale/internal/record"
)

const (
	formatVersion = 1
	mostDumps     = 10
)

// Crash is the last fault. It is kept until the app next ends in good order.
type Crash struct {
	Time  time.Time `json:"time"`
	Cause string    `json:"cause"`
	How   string    `json:"how"` // the exit status
	Doing string    `json:"doing"`
	Slept bool      `json:"slept"`
	Step  Step      `json:"step"` // the path of the next start
	Dump  string    `json:"dump"` // empty if it could not be written
}

// What says what happened, in whole sentences.
func (c Crash) What() string {
	text := "Shale crashed"
	if c.Doing != "" {
		text += " while " + c.Doing
	}
	text += ": " + c.Cause + "."
	if c.Slept {
		text += " The PC had slept, which a graphics driver does not always survive."
	}
	if c.Dump != "" {
		text += " The details are in " + c.Dump + "."
	}
	return text
}

// blameFile puts a crash down to a model's file that has changed. The card is not at fault, so the path stays the same.
func (c *Crash) blameFile(path string, step Step) {
	c.Cause += fmt.Sprintf(", after its file %s was changed or removed", filepath.Base(path))
	c.Step = step
}

func recordPath(home string) string { return filepath.Join(home, CrashFolder, "last.json") }

// Last returns the crash that no orderly end has followed. A record that is damaged or of a later version is none.
func Last(home string) (c Crash, ok bool) {
	c, err := record.Read[Crash](recordPath(home), formatVersion)
	if err != nil || c.Step < Usual || c.Step > CPU {
		return Crash{}, false
	}
	return c, true
}

// Forget has the next start take the usual path. The dumps stay.
func Forget(home string) {
	if _, ok := Last(home); ok {
		_ = atomicfile.Remove(recordPath(home)) // if it stays, the next start says again which path it takes
	}
}

func (c *Crash) save(o Options, output string) error {
	dir := filepath.Join(o.Home, CrashFolder)
	path := filepath.Join(dir, c.Time.UTC().Format("crash-20060102-150405.000.txt"))
	head := fmt.Sprintf("%s\n\nShale %s, %s, %s/%s\nTime: %s\nEnd: %s\n\n",
		c.What(), o.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH, c.Time.Format(time.RFC3339), c.How)
	err := atomicfile.Write(path, []byte(head+output), 0o600)
	if err == nil {
		c.Dump = path
	}
	dumps, _ := os.ReadDir(dir)
	dumps = slices.DeleteFunc(dumps, func(e os.DirEntry) bool { return !strings.HasPrefix(e.Name(), "crash-") })
	for _, old := range dumps[:max(len(dumps)-mostDumps, 0)] {
		_ = os.Remove(filepath.Join(dir, old.Name())) // the next crash tries again
	}
	if kept := record.Write(recordPath(o.Home), formatVersion, c, 0o600); !errors.Is(kept, record.ErrNewer) {
		return errors.Join(err, kept)
	}
	return err
}
