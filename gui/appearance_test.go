package gui

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/test"

	"shale/engine"
	"shale/gui/backend"
	"shale/gui/look"
	"shale/internal/fault"
)

func (h *harness) wantAppearance(variant look.Variant, zoom float32, size fyne.Size) {
	h.t.Helper()
	if got := h.app.Settings().Theme(); got != (look.Theme{Variant: variant}) || h.backend.screen.zoom != zoom {
		h.t.Errorf("got the theme %v at %v, want %q at %v", got, h.backend.screen.zoom, variant, zoom)
	}
	if got := h.window.Canvas().Size(); got != size {
		h.t.Errorf("got the size %v, want %v", got, size)
	}
}

func TestTheWindowComesBackAsItWasLeft(t *testing.T) {
	options := Options{ChatsDir: t.TempDir(), WindowFile: filepath.Join(t.TempDir(), "window.json")}
	withWindow(t, options, func(h *harness) {
		h.exchange("first", "one")
		h.run(time.Second)
		h.click("New chat")
		h.exchange("second", "two")
		h.click("first")
		h.click("Settings")
		h.click("Light")
		h.click("120%")
		h.window.Resize(fyne.NewSize(800, 500))
		h.settle()
	})
	withWindow(t, options, func(h *harness) {
		h.wantAppearance(look.Light, 1.2, fyne.NewSize(800, 500))
		h.wantShown("one")
		h.wantAbsent("two")
	})
}

func TestEveryWindowFileOpens(t *testing.T) {
	usual := fyne.NewSize(1080, 740)
	for name, c := range map[string]struct {
		text    string
		variant look.Variant
		zoom    float32
		size    fyne.Size
	}{
		"version 1":    {`{"version": 1, "theme": "dark", "text_percent": 150, "width": 900, "height": 600, "chat": "gone"}`, look.Dark, 1.5, fyne.NewSize(900, 600)},
		"out of range": {`{"version": 1, "text_percent": -5, "width": 3, "height": -1}`, look.System, 0.9, fyne.NewSize(leastWidth, leastHeight)},
		"cut off":      {`{"version": 1, "theme": "da`, look.System, 1, usual},
		"later":        {`{"version": 2, "theme": "dark"}`, look.System, 1, usual},
	} {
		path := filepath.Join(t.TempDir(), "window.json")
		if err := os.WriteFile(path, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		withWindow(t, Options{WindowFile: path}, func(h *harness) {
			h.wantAppearance(c.variant, c.zoom, c.size)
			h.wantAbsent("Copy error")
			h.exchange("a", "b")
		})
		if after, _ := os.ReadFile(path); (string(after) == c.text) != (name == "later") {
			t.Errorf("%s: got %s, want only a later version left as it was", name, after)
		}
	}
}

func TestTheWindowFitsFullHDAtTwiceTheScale(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		const taskBar = 96
		h.backend.screen.width, h.backend.screen.height = 1920, 1080-taskBar
		h.Hide()
		h.window.Canvas().(test.WindowlessCanvas).SetScale(2)
		h.Show()
		h.click("Settings")
		h.click("120%")
		h.wantShown("This screen is too small for 120%.")
		h.wantAppearance(look.System, 1, fyne.NewSize(900, 452))
	})
}

func TestTheComposerStaysInTheSmallestWindowUnderABannerAndACard(t *testing.T) {
	news := backend.Notice{Title: "News", Text: strings.Repeat("Two lines of it. ", 8)}
	withWindow(t, Options{Notices: []backend.Notice{news}}, func(h *harness) {
		h.window.Resize(fyne.NewSize(leastWidth, leastHeight))
		h.setStats(engine.Stats{State: engine.Failed, Err: fault.New(fault.TooLarge, "%s", news.Text[:100]).Change(contextKey, "Lower %s.")})
		composer := h.chat.composer.content
		if end := h.app.Driver().AbsolutePositionForObject(composer).Y + composer.Size().Height; end > leastHeight {
			t.Errorf("got the composer's end at %v, want it within %d", end, leastHeight)
		}
	})
}

func TestASheetTooHighForTheWindowStillHasTheKeyboard(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.window.Resize(fyne.NewSize(leastWidth, leastHeight))
		h.press(fyne.KeyF1)
		h.wantShown("Keyboard shortcuts")
		h.press(fyne.KeyEscape)
		h.wantShown("Explain")
	})
}
