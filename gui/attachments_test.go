package gui

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/storage"

	"shale/engine"
	"shale/engine/vision"
	"shale/gui/clipboard"
)

func pngOfWidth(width int) []byte {
	var file bytes.Buffer
	_ = png.Encode(&file, image.NewGray(image.Rect(0, 0, width, 8)))
	return file.Bytes()
}

func (h *harness) fileOf(name string, data []byte) string {
	path := filepath.Join(h.t.TempDir(), name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		h.t.Fatal(err)
	}
	return path
}

func (h *harness) dropPaths(paths ...string) {
	var files []fyne.URI
	for _, path := range paths {
		files = append(files, storage.NewFileURI(path))
	}
	h.dropped(files)
}

// wantPictures compares those of the latest request, by their widths.
func (h *harness) wantPictures(want ...int) {
	h.t.Helper()
	var got []int
	h.backend.locked(func() {
		for _, m := range h.backend.requests[len(h.backend.requests)-1].Messages {
			for _, p := range m.Pictures {
				config, _ := png.DecodeConfig(bytes.NewReader(p.Data))
				got = append(got, config.Width)
			}
		}
	})
	if !slices.Equal(got, want) {
		h.t.Errorf("got pictures %v, want %v", got, want)
	}
}

func seeing() engine.Stats {
	return engine.Stats{State: engine.Ready, Vision: vision.Stats{Enabled: true}}
}

func TestDroppedPicturesAreSentAndStored(t *testing.T) {
	options := Options{ChatsDir: t.TempDir()}
	withWindow(t, options, func(h *harness) {
		h.setStats(seeing())
		h.dropPaths(h.fileOf("a b#1.png", pngOfWidth(1)), h.fileOf("notes.png", []byte("only text")), h.fileOf("c", pngOfWidth(2)))
		h.say("too early") // a picture was refused, so the user looks again
		h.wantShown("notes.png")
		h.wantRequests()
		h.chat.composer.pictures.items[1].view.remove.Tapped(nil)
		h.dropPaths(h.fileOf("d.png", pngOfWidth(3)))
		h.press(fyne.KeyReturn) // before the picture is read
		h.wantPictures(1, 3)
		h.wantAbsent("notes.png")

		working := seeing()
		working.Vision.Reading = 2
		h.setStats(working)
		h.emit(engine.Event{Kind: engine.Encoding})
		h.wantShown("too early Reading 2 pictures")
		h.emit(answer("seen"))
		h.end(nil)
	})
	withWindow(t, options, func(h *harness) {
		h.click("too early")
		h.exchange("again", "yes")
		h.wantPictures(1, 3)
		h.setStats(engine.Stats{State: engine.Ready})
		h.wantShown("cannot see the pictures in this chat")
		h.exchange("blind", "yes")
		h.wantPictures()
		h.setStats(seeing())
		h.chat.edit(0)
		h.chat.composer.pictures.items[0].view.remove.Tapped(nil)
		h.say("")
		h.wantPictures(3)
	})
}

func TestPicturesThatCannotBeSentSaySo(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.setStats(engine.Stats{State: engine.Ready, Vision: vision.Stats{Why: "Vision is off. Turn it on."}})
		path := h.fileOf("a.png", pngOfWidth(1))
		h.dropPaths(slices.Repeat([]string{path}, mostPictures+1)...)
		h.settle()
		h.wantShown("up to 12 pictures")
		h.dropPaths(path)
		h.say("what is it?")
		h.wantShown("Vision is off. Turn it on.", "what is it?")
		h.wantRequests()
	})
}

func TestPaste(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.setStats(seeing())
		path := h.fileOf("a.png", pngOfWidth(2))
		paste := func(text string, content clipboard.Content) {
			h.chat.readClipboard = func(context.Context, int) (clipboard.Content, error) { return content, nil }
			h.sendShortcut(&fyne.ShortcutPaste{Clipboard: heldText(text)})
		}
		paste("", clipboard.Content{Picture: pngOfWidth(1)})
		paste("/copied/a.png", clipboard.Content{Files: []string{path}})
		paste("cells\r\n", clipboard.Content{Picture: pngOfWidth(9)})
		paste("/just/text", clipboard.Content{})
		paste("", clipboard.Content{})
		h.press(fyne.KeyReturn)
		h.wantRequests("user:cells\n/just/text")
		h.wantPictures(1, 2)
	})
}

func TestEnterThatConfirmsACandidateDoesNotSend(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows keeps an input method's keys from the window")
	}
	withWindow(t, Options{}, func(h *harness) {
		h.press(fyne.KeyX) // plain typing: the key, then its text
		h.write("x")
		for _, key := range []fyne.KeyName{fyne.KeyN, fyne.KeyA, fyne.KeyQ, fyne.KeyBackspace, fyne.KeySpace, fyne.KeyReturn} {
			h.press(key)
		}
		h.write("名")
		h.wantRequests()
		h.press(fyne.KeyReturn)
		h.wantRequests("user:x名")
	})
}
