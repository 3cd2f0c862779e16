package gui

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"fyne.io/fyne/v2"

	"shale/gui/filedialog"
)

// typePath replaces the path of the window's own file dialog, and presses Enter.
func (h *harness) typePath(path string) {
	h.window.Canvas().Focused().(*input).SetText(path)
	h.press(fyne.KeyReturn)
}

func TestTheOwnDialogShowsDotFoldersAndTakesATypedPath(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	models := filepath.Join(home, ".lmstudio", "models")
	if err := os.MkdirAll(models, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"a.GGUF", "notes.txt"} {
		if err := os.WriteFile(filepath.Join(models, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	withWindow(t, Options{}, func(h *harness) {
		var got string
		picked := func(path string) { got = path }
		want := func(path string) {
			t.Helper()
			if got != path {
				t.Errorf("got %q, want %q", got, path)
			}
		}
		h.pickFolder(picked)
		h.settle()
		h.click(".lmstudio")
		h.typePath("nowhere")
		h.wantShown("There is no")
		h.typePath(`"~/.lmstudio/models"`)
		want("")
		h.click("Choose this folder")
		want(models)

		h.pickFile(".gguf", picked)
		h.settle()
		h.wantAbsent("notes.txt")
		h.click("a.GGUF")
		want(filepath.Join(models, "a.GGUF"))

		got = ""
		h.pickOne(filedialog.Request{Kind: filedialog.Save, Name: "notes.txt"}, picked)
		h.settle()
		h.click("Save")
		want("")
		h.click("Replace")
		want(filepath.Join(models, "notes.txt"))
	})
}

func TestTheSystemsDialogComesFirst(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		var chosen []string
		h.systemDialog = func(context.Context, filedialog.Request) ([]string, error) { return chosen, nil }
		h.click("Attach")
		h.wantShown("What would you like to ask?") // cancelled
		chosen = []string{h.fileOf("a.txt", []byte("one")), h.fileOf("b.txt", []byte("two"))}
		h.click("Attach")
		h.settle()
		h.wantShown("a.txt", "b.txt")
	})
}
