package telemetry

import (
	"strings"
	"testing"

	"shale/telemetry/internal/sensor"
)

func TestLinkTellsPowerSavingFromASlowSlot(t *testing.T) {
	type step struct{ load, generation, width, samples int }
	full := sensor.NewMode(5, 16)
	for _, c := range []struct {
		name       string
		slot       LinkMode
		steps      []step
		want, hint string
	}{
		{"idle", full, []step{{0, 1, 8, 100}}, "Gen5 x16", ""},
		{"a desktop's light work", full, []step{{45, 1, 16, 100}}, "Gen5 x16", ""},
		{"bursts too short to wake the link", full, []step{{99, 1, 16, 2}, {0, 1, 16, 1}, {99, 1, 16, 2}}, "Gen5 x16", ""},
		{"busy, then idle", full, []step{{99, 5, 16, 5}, {0, 1, 8, 5}}, "Gen5 x16", ""},
		{"trained lower by a riser", full, []step{{99, 3, 16, 3}, {0, 1, 16, 5}}, "Gen3 x16", "under load its link reaches only Gen3 x16"},
		{"slow to speed up", full, []step{{99, 2, 16, 3}, {99, 5, 16, 1}}, "Gen5 x16", ""},
		{"busy with the link unknown", full, []step{{0, 1, 16, 1}, {99, 0, 0, 9}}, "Gen5 x16", ""},
		{"a narrow slot", sensor.NewMode(5, 4), []step{{99, 5, 4, 9}}, "Gen5 x4", "its slot gives it Gen5 x4"},
		{"a slot that does more than it claims", sensor.NewMode(3, 16), []step{{0, 5, 16, 1}}, "Gen5 x16", ""},
		{"an unknown slot at idle", LinkMode{}, []step{{0, 1, 16, 9}}, "unknown", ""},
		{"an unknown slot under load", LinkMode{}, []step{{99, 4, 8, 3}}, "Gen4 x8", "its slot gives it Gen4 x8"},
	} {
		var w linkWatch
		var got Link
		for _, s := range c.steps {
			for range s.samples {
				got = w.next(sensor.Sample{LoadPercent: Known(float64(s.load)), Now: sensor.NewMode(s.generation, s.width)},
					sensor.Sample{Slot: c.slot, Card: full})
			}
		}
		if got.String() != c.want || !strings.Contains(got.Hint, c.hint) || (got.Hint == "") != (c.hint == "") {
			t.Errorf("%s: got %v, %q; want %s, %q", c.name, got, got.Hint, c.want, c.hint)
		}
	}
}
