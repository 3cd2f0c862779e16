package app

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shale/app/hardware"
	"shale/engine/enginetest"
	"shale/engine/synth"
	"shale/installer/settings"
)

func TestAPlanChecksTheEncoderThatALoadWouldTake(t *testing.T) {
	newHome(t, "")
	whole := enginetest.Generate(t, synth.TinyDense())
	data, err := os.ReadFile(whole)
	cut := filepath.Join(t.TempDir(), "cut.gguf")
	if err := errors.Join(err, os.WriteFile(cut, data[:len(data)-100], 0o600)); err != nil {
		t.Fatal(err)
	}
	s := serviceOn(t, nil, 16)
	for _, c := range []struct{ mmproj, vision, want string }{
		{`"` + whole + `"`, "", ""}, {cut, "", "cut off"}, {"gone.gguf", "", "no image encoder"}, {"gone.gguf", "off", ""},
	} {
		draft := settings.Default().For(starter)
		draft.MMProj, draft.Engine.Vision = c.mmproj, c.vision
		if _, err := s.Plan(t.Context(), draft); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestNoPlanCountsOnACardThatThePackCannotUse(t *testing.T) {
	newHome(t, "")
	card := cardIn(firstSlot, "NVIDIA", 12)
	for pack, want := range map[string]int{"cuda": 1, "cpu": 0} {
		if p, err := serviceOn(t, overrides{"pack": pack}, 16, card).Plan(t.Context(), settings.Default().For(starter)); err != nil || len(p.Parts) != want {
			t.Errorf("with %s: got %d cards, %v; want %d", pack, len(p.Parts), err, want)
		}
	}
	card.Usable = false
	for _, c := range []struct {
		backend, wished string
		hidden          bool
	}{{"cpu", "", false}, {"cpu", "cpu", true}, {"rocm", "", true}, {"vulkan", "", false}} {
		if got := hidesCards(c.backend, c.wished, hardware.Survey{Cards: []hardware.Card{card}}); got != c.hidden {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
