package engine_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"shale/engine"
	"shale/engine/synth"
	"shale/internal/fault"
)

// overwrite writes over the second half of a file, in place.
func overwrite(t *testing.T, path string, content []byte) {
	t.Helper()
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	half := len(content) / 2
	_, err = f.WriteAt(content[half:], int64(half))
	if err = errors.Join(err, f.Close()); err != nil {
		t.Fatal(err)
	}
}

func ownModel(t *testing.T) (path string, content []byte) {
	t.Helper()
	path = copyOf(t, engine.SharedModel(t, synth.TinyDense()), func(file []byte) { content = file })
	return path, content
}

func wantFileOutage(t *testing.T, when string, err error) {
	t.Helper()
	if !errors.Is(err, fault.Unavailable) || !strings.Contains(err.Error(), "copy.gguf was changed") {
		t.Errorf("%s: got %v, want an outage that names the file", when, err)
	}
}

func TestACutOffFileLosesTheModel(t *testing.T) {
	path, content := ownModel(t)
	e := loaded(t, setup{}, path, onCPU())
	answer(t, e, ask("hi", 8))
	if err := os.Truncate(path, int64(len(content)/2)); err != nil {
		t.Skip("this system keeps a mapped file from being cut off:", err)
	}
	_, err := e.Generate(t.Context(), ask("hi", 8), nil)
	wantFileOutage(t, "at once", err)
	wantFileOutage(t, "in the statistics", e.Stats().Trouble())
	wantFileOutage(t, "for its owner", e.Lost())
}

func TestAReplyFromAnOverwrittenFileFailsAndLeavesNoState(t *testing.T) {
	path, content := ownModel(t)
	dir := t.TempDir()
	e := loaded(t, setup{PromptDir: dir}, path, onCPU())
	release := e.Hold(t)
	p := send(t.Context(), e, owned("", "Long enough to be kept"), nil)
	overwrite(t, path, make([]byte, len(content)))
	release()
	<-p.done
	wantFileOutage(t, "a reply that ended before the next look", p.err)
	e.Close()
	if got := promptFiles(dir); got != 0 {
		t.Errorf("after an unload: got %d prompt files, want none", got)
	}
}

func TestAFileThatIsReplacedOrDeletedDisturbsNothing(t *testing.T) {
	path, _ := ownModel(t)
	e := loaded(t, setup{}, path, onCPU())
	want := answer(t, e, ask("hi", 8))
	if err := os.Remove(path); err != nil {
		t.Skip("this system keeps a mapped file from being deleted:", err)
	}
	answer(t, e, ask("ho", 1))
	if err := os.WriteFile(path, []byte("another file"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := answer(t, e, ask("hi", 8)); got.Answer != want.Answer {
		t.Errorf("got %q, want %q", got.Answer, want.Answer)
	}
}
