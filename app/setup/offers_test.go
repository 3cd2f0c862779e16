package setup_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shale/app/apptest"
	"shale/app/hardware"
	"shale/app/setup"
	"shale/engine"
	"shale/engine/plan"
	"shale/engine/synth"
	"shale/installer/settings"
	"shale/internal/options"
	"shale/internal/units"
)

func TestAPlanChecksTheEncoderThatALoadWouldTake(t *testing.T) {
	apptest.NewHome(t, "")
	whole := filepath.Join(t.TempDir(), "mmproj.gguf")
	if err := synth.WriteEncoder(t.Context(), whole, synth.TinyEncoder()); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(whole)
	cut := filepath.Join(t.TempDir(), "cut.gguf")
	if err := errors.Join(err, os.WriteFile(cut, data[:len(data)-100], 0o600)); err != nil {
		t.Fatal(err)
	}
	s := apptest.Open(t, nil, 16)
	for _, c := range []struct{ mmproj, vision, want string }{
		{`"` + whole + `"`, "", ""}, {cut, "", "cut off"}, {"gone.gguf", "", "no picture encoder"}, {"gone.gguf", "off", ""},
	} {
		draft := settings.Default().For(setup.Starter)
		draft.MMProj, draft.Engine.Vision = c.mmproj, options.Vision(c.vision)
		if _, err := s.Setup.Plan(t.Context(), draft); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestNoPlanCountsOnACardThatThePackCannotUse(t *testing.T) {
	apptest.NewHome(t, "")
	card := apptest.Card(apptest.FirstSlot, "NVIDIA", 12)
	for pack, want := range map[string]int{"cuda": 1, "cpu": 0} {
		if p, err := apptest.Open(t, settings.Overrides{"pack": pack}, 16, card).Setup.Plan(t.Context(), settings.Default().For(setup.Starter)); err != nil || len(p.Parts) != want {
			t.Errorf("with %s: got %d cards, %v; want %d", pack, len(p.Parts), err, want)
		}
	}
	card.Usable = false
	for _, c := range []struct {
		backend, wished string
		hidden          bool
	}{{"cpu", "", false}, {"cpu", "cpu", true}, {"rocm", "", true}, {"vulkan", "", false}} {
		if got := setup.HidesCards(c.backend, c.wished, hardware.Survey{Cards: []hardware.Card{card}}); got != c.hidden {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestOnlyWhatAModelHoldsIsOfferedAsFree(t *testing.T) {
	const gib = units.GiB
	card := apptest.Card(apptest.FirstSlot, "AMD", 16)
	card.FreeBytes, card.Shared = gib, plan.Pool{FreeBytes: 3 * gib, TotalBytes: 32 * gib}
	pc := hardware.Survey{OS: "linux", Cards: []hardware.Card{card}, FreeRAMBytes: 20 * gib, TotalRAMBytes: 64 * gib}
	m := engine.Info{HostBytes: 40 * gib, MappedBytes: 10 * gib, PinnedBytes: 28 * gib, Devices: []engine.Device{{Key: card.Key, CacheBytes: 14 * gib}}}
	got := pc.Without(m)
	if c := got.Cards[0]; got.FreeRAMBytes != 50*gib || c.FreeBytes != 15*gib || c.Shared.FreeBytes != 31*gib || got.Commit.Known() {
		t.Errorf("got %+v, want 50 GiB of RAM, 15 of VRAM and 31 of GTT free", got)
	}
}
