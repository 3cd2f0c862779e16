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
	"strings"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/storage"

	"shale/engine"
	"shale/engine/document"
	"shale/engine/vision"
	"shale/gui/chats"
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
		h.dropPaths(h.fileOf("a b#1.png", pngOfWidth(1)), h.fileOf("notes.png", []byte("\x00\x01")), h.fileOf("c", pngOfWidth(2)))
		h.say("too early") // a picture was refused, so the user looks again
		h.wantShown("notes.png is not in a picture format")
		h.wantRequests()
		h.chat.chat.writing().items[1].view.(*thumbnail).remove.Tapped(nil)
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
		h.chat.chat.writing().items[0].view.(*thumbnail).remove.Tapped(nil)
		h.say("")
		h.wantPictures(3)
	})
}

func TestPicturesThatCannotBeSentSaySo(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.setStats(engine.Stats{State: engine.Ready, Vision: vision.Stats{Why: "Vision is off. Turn it on."}})
		path := h.fileOf("a.png", pngOfWidth(1))
		h.dropPaths(slices.Repeat([]string{path}, mostAttachments+1)...)
		h.settle()
		h.wantShown("up to 12 files")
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

func TestFilesReachTheModelUnderTheirNames(t *testing.T) {
	o := Options{ChatsDir: t.TempDir()}
	const want = "user:File: a.py\n```\nx = 1\ny = 2\n```\n\nFile: b\n````\n```\n````\n\nexplain"
	withWindow(t, o, func(h *harness) {
		h.dropPaths(h.fileOf("a.py", []byte("\ufeffx = 1\r\ny = 2\r\n")), h.fileOf("ansi.txt", []byte("caf\xe9")), h.fileOf("b", []byte("```")))
		h.settle()
		h.wantShown("a.py about 3 tokens", "ansi.txt is not UTF-8 text")
		h.exchange("explain", "1")
		h.wantRequests(want)
	})
	withWindow(t, o, func(h *harness) {
		h.click("explain")
		h.control(fyne.KeyR)
		h.wantRequests(want)
		h.click("a.py*")
		h.wantShown("x = 1 y = 2")
	})
}

func TestAScanGoesAsPicturesOrSaysWhyNot(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.chat.readDocument = func(_ context.Context, _ string, text []byte) (document.Document, error) {
			return document.Document{Text: string(text), Pages: 2, Scanned: 1, Scans: [][]byte{pngOfWidth(7)}}, nil
		}
		h.setStats(engine.Stats{State: engine.Ready})
		h.dropPaths(h.fileOf("scan.pdf", nil))
		h.say("read it")
		h.wantShown("scan.pdf is a scan", "1 scanned page")
		h.wantRequests()
		h.setStats(seeing())
		h.exchange("", "1")
		h.wantPictures(7)

		h.setStats(engine.Stats{State: engine.Ready})
		h.dropPaths(h.fileOf("mixed.pdf", []byte("text")))
		h.settle()
		h.wantShown("mixed.pdf has 1 page without text")
		h.exchange("and this", "2")
		h.wantPictures()
		h.wantStored("read it>1|and this>2")
	})
}

func TestALongPasteStaysOutOfTheInput(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		log := strings.Repeat("a line\r\n", 1500)
		clean := strings.TrimSpace(strings.ReplaceAll(log, "\r", ""))
		h.sendShortcut(&fyne.ShortcutPaste{Clipboard: heldText(log)})
		h.wantShown("Pasted text about 2,625 tokens")
		h.wantAbsent("a line")
		h.exchange("why?", "1")
		h.wantRequests("user:" + clean + "\n\nwhy?")

		h.chat.ask(h.chat.chat, 1, chats.Message{Prompt: clean + "\nthe end"}) // as an earlier release took it
		h.end(nil)
		h.wantAbsent("the end")
		h.click("Show all 1,501 lines")
		h.click("Jump to the end")
		h.wantShown("the end Show less")
		h.chat.edit(1)
		if got := h.chat.composer.input.Text; got != "" || len(h.chat.chat.writing().items) != 1 {
			t.Errorf("got %d bytes in the input, want a chip", len(got))
		}
	})
}

func TestAPasteCanBeEditedAsText(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		list := strings.Repeat("item\n", mostPasteLines+1)
		h.sendShortcut(&fyne.ShortcutPaste{Clipboard: heldText(list)})
		h.click("Pasted text*")
		h.click("Edit as text")
		h.sendShortcut(&fyne.ShortcutPaste{Clipboard: heldText(strings.Repeat("\n", mostPasteLines+1))})
		h.wantAbsent("Pasted text")
		h.say("s")
		h.wantRequests("user:" + strings.TrimSpace(list) + "s")
		h.sendShortcut(&fyne.ShortcutPaste{Clipboard: heldText(strings.Repeat("a", mostParagraphBytes+1))})
		h.wantShown("Pasted text")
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
