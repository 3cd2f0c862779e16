package app

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shale/app/hardware"
	"shale/engine"
	"shale/engine/enginetest"
	"shale/engine/plan"
	"shale/engine/synth"
	"shale/installer/settings"
	"shale/internal/options"
	"shale/internal/units"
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
		draft.MMProj, draft.Engine.Vision = c.mmproj, options.Vision(c.vision)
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

func TestOnlyWhatAModelHoldsIsOfferedAsFree(t *testing.T) {
	const gib = units.GiB
	card := cardIn(firstSlot, "AMD", 16)
	card.FreeBytes, card.Shared = gib, plan.Pool{FreeBytes: 3 * gib, TotalBytes: 32 * gib}
	pc := hardware.Survey{OS: "linux", Cards: []hardware.Card{card}, FreeRAMBytes: 20 * gib, TotalRAMBytes: 64 * gib}
	// AMD's Windows driver gives ggml no address.
	m := engine.Info{HostBytes: 40 * gib, MappedBytes: 10 * gib, PinnedBytes: 28 * gib, Devices: []engine.Device{{Name: card.Name, CacheBytes: 14 * gib}}}
	got := without(m, pc)
	if c := got.Cards[0]; got.FreeRAMBytes != 50*gib || c.FreeBytes != 15*gib || c.Shared.FreeBytes != 31*gib || got.Commit.Known() {
		t.Errorf("got %+v, want 50 GiB of RAM, 15 of VRAM and 31 of GTT free", got)
	}
}
