package engine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shale/engine/enginetest"
	"shale/engine/synth"
	"shale/internal/options"
	"shale/internal/units"
)

func TestTwoCardsWriteTheTextOfOne(t *testing.T) {
	cards, path := enginetest.Cards(t, 2), enginetest.Generate(t, synth.TinyQwen35MoE())
	request := ask("hi", 8)
	request.Sampling.Temperature = new(0.0)
	o := options.Engine{ContextTokens: 256, Threads: 1, Drafts: options.DraftsOff, Cards: []string{cards[0].Key}}
	one := loaded(t, setup{}, path, o)
	want, compute := answer(t, one, request), one.Stats().Model.Devices[0].ComputeBytes

	o.Cards, o.Split = []string{cards[1].Key, cards[0].Key}, []int{2, 4}
	e := loaded(t, setup{}, path, o)
	if got := answer(t, e, request); got.Thinking+got.Answer != want.Thinking+want.Answer || got.ReplyTokens != 8 {
		t.Errorf("two cards wrote %+v, one %+v", got, want)
	}
	d := e.Stats().Model.Devices
	if len(d) != 2 || d[1].FirstLayer != 2 || d[1].Layers != 4 || d[0].WeightBytes == 0 || d[1].WeightBytes <= d[0].WeightBytes {
		t.Fatalf("devices = %+v, want 2 layers and then 4", d)
	}
	if got := max(d[0].ComputeBytes, d[1].ComputeBytes); got > compute*11/10 {
		t.Errorf("a card's compute buffer has %d bytes, but one card alone needs only %d", got, compute)
	}
}

func TestCalibrationIsStoredAndObeyed(t *testing.T) {
	card, path := enginetest.Card(t), enginetest.Generate(t, synth.TinyQwen35MoE())
	config := setup{ProfileDir: t.TempDir()}
	o := options.Engine{ContextTokens: 256, Threads: 1, Drafts: options.DraftsOff, Cards: []string{card.Key}, CacheBytes: 3 * units.MiB}
	e := loaded(t, config, path, o)
	files, _ := filepath.Glob(filepath.Join(config.ProfileDir, "tuning-*"))
	if len(files) != 1 {
		t.Fatalf("stored %q, want one calibration", files)
	}
	text, err := os.ReadFile(files[0])
	if err != nil {
		t.Fatal(err)
	}
	stored := strings.Replace(strings.Join(strings.Fields(string(text)), ""), `"strategy":"tier","reason":""`, `"strategy":"experts_on_cpu","reason":"So it was measured."`, 1)
	for _, c := range []struct {
		name, text string
		obeyed     bool
		kept       bool
	}{
		{"whole layers", stored, true, true},
		{"damaged", stored[:40], false, false},
		{"out of range", strings.Replace(stored, `"writers":`, `"writers":9999`, 1), false, false},
		{"a later version", strings.Replace(stored, `"version":2`, `"version":3`, 1), false, true},
		{"an earlier version", strings.Replace(stored, `"version":2`, `"version":1`, 1), false, false},
	} {
		if err := os.WriteFile(files[0], []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := e.Load(t.Context(), fromDisk(t, path), o); err != nil {
			t.Fatal(err)
		}
		s := e.Stats()
		if strings.Contains(s.Model.Placement, "So it was measured.") != c.obeyed || s.Experts.Slots == 0 != c.obeyed {
			t.Errorf("%s: %d slots, and %q", c.name, s.Experts.Slots, s.Model.Placement)
		}
		if now, _ := os.ReadFile(files[0]); string(now) == c.text != c.kept {
			t.Errorf("%s: the file is now %s", c.name, now)
		}
	}
}
