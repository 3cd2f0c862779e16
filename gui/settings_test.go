package gui

import (
	"os"
	"slices"
	"strings"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"

	"shale/engine"
	"shale/gui/backend"
	"shale/installer/settings"
)

// fill replaces the text of a setting's entry, which keeps the focus.
func (h *harness) fill(key, text string) {
	model := h.settings.model
	h.settings.reveal(key)
	h.settings.model = model
	h.window.Canvas().Focused().(*textEntry).SetText(text)
}

func (h *harness) wantSetting(key, want string) {
	h.t.Helper()
	if got := h.backend.Settings().Get(key); got != want {
		h.t.Errorf("%s: got %q stored, want %q", key, got, want)
	}
}

func TestSettingsAreSavedOrRefusedBesideTheField(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		for _, f := range h.settings.fields {
			if !slices.Contains(settings.Keys(), f.key) {
				t.Errorf("there is no setting %q", f.key)
			}
		}
		h.setStats(engine.Stats{State: engine.Ready, Model: engine.Info{ID: starterID}})
		h.click("Settings")
		h.fill("engine.context", "12")
		h.press(fyne.KeyReturn)
		h.wantShown("12 Not saved. A context of 12 tokens is out of range.")
		h.wantAbsent("Reload now")
		h.fill("engine.context", "32k")
		h.fill("engine.expert_cache", "lots") // leaving a field saves it
		h.press(fyne.KeyReturn)
		h.wantSetting("engine.context", "32768")
		h.wantAbsent("out of range")
		h.wantShown(`Not saved. It cannot be "lots". Write a size with its unit`)
		h.settings.reveal("engine.kv")
		h.click("int8")
		h.wantSetting("engine.kv", "int8")

		h.click("Reload now")
		h.wantCalls("load ")
		h.click("Settings")
		h.fill("api.port", "9000")
		h.press(fyne.KeyReturn)
		h.wantSetting("api.port", "9000")
		h.wantAbsent("Reload now")

		h.click("Generate")
		walk(h.settings.lan.content, func(o fyne.CanvasObject) {
			if toggle, ok := o.(fyne.Tappable); ok && textOf(o) == "" {
				toggle.Tapped(nil)
			}
		})
		h.settle()
		h.wantShown("They reach it at http://192.0.2.7:8080/v1")
		if key := h.backend.Settings().API.Key; len(key) < 20 || strings.Contains(textOf(h.root), key) {
			t.Errorf("got the key %q, want a long one that is not shown", key)
		}
	})
}

func TestABrokenSettingsFileIsShownAndLeftAlone(t *testing.T) {
	const broken = "{\n  \"model\": \"starter\",\n  \"api\": {\"port\": \"eighty\"}\n}"
	withPC(t, Options{}, func(b *fakeBackend) {
		b.flagged = "4096"
		if err := os.WriteFile(b.SettingsPath(), []byte(broken), 0o600); err != nil {
			t.Fatal(err)
		}
	}, func(h *harness) {
		h.click("Show the mistake")
		h.wantShown(`line 3: api.port cannot be "eighty".`)
		h.settings.reveal("engine.context")
		h.wantShown("started with another value")
		h.settings.reveal("engine.kv")
		h.click("int8")
		h.wantShown("Not saved.")
		if got, err := os.ReadFile(h.backend.SettingsPath()); string(got) != broken {
			t.Errorf("got the file %q (%v), want it unchanged", got, err)
		}
	})
}

func TestAnUnknownKeyOfTheSettingsIsNamed(t *testing.T) {
	withPC(t, Options{}, func(b *fakeBackend) {
		if err := os.WriteFile(b.SettingsPath(), []byte("{\"model\": \"starter\",\n\"context\": 512}"), 0o600); err != nil {
			t.Fatal(err)
		}
	}, func(h *harness) {
		h.click("Show the line")
		h.wantShown(`Line 2: There is no setting "context". Do you mean engine.context?`)
	})
}

func TestClosingHidesAsksOrQuits(t *testing.T) {
	for _, tc := range []struct {
		name, stay string
		tray       bool
		want       string
	}{{"with a tray", "true", true, "hidden"}, {"with no tray", "true", false, "asked"}, {"told not to stay", "false", true, "quit"}} {
		withWindow(t, Options{}, func(h *harness) {
			h.backend.store("stay_in_tray", tc.stay)
			var got []string
			h.OnHidden = func() { got = append(got, "hidden") }
			h.OnClose(func() bool { return tc.tray }, func() { got = append(got, "quit") })
			h.typedShortcut(&desktop.CustomShortcut{KeyName: fyne.KeyW, Modifier: fyne.KeyModifierShortcutDefault})
			if strings.Contains(textOf(h.top()), "Quit Shale?") {
				got = append(got, "asked")
			}
			if !slices.Equal(got, []string{tc.want}) {
				t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
			}
		})
	}
}

func TestThePagesOutliveTheSystemsWindow(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.click("Settings")
		h.fill("engine.parallel", "3")
		closed := false
		h.window.SetOnClosed(func() { closed = true })
		h.Hide()
		h.settle()
		h.wantSetting("engine.parallel", "3")
		h.Show()
		h.settings.reveal("engine.kv")
		h.click("int8")
		h.wantSetting("engine.kv", "int8")
		if got, want := h.window.Canvas().Size(), fyne.NewSize(900, 700); !closed || got != want {
			t.Errorf("got closed %t and the size %v, want a new window of %v", closed, got, want)
		}
	})
}

func TestANoticeStaysUntilItIsDismissed(t *testing.T) {
	withWindow(t, Options{Notices: []backend.Notice{{Title: "Shale restarted after a crash", Text: "The driver failed."}}}, func(h *harness) {
		h.click("Models")
		h.wantShown("Shale restarted after a crash The driver failed.")
		h.click("Dismiss")
		h.wantAbsent("restarted")
	})
}
