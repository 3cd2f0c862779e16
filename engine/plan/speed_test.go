package plan

import (
	"testing"

	"shale/internal/options"
)

// The measurements are those of docs/performance.md. The RAM's rate on that machine was not recorded, so both ends of the
// likely span must do.
func TestTheEstimatedSpeedIsNearTheMeasuredOne(t *testing.T) {
	const measured, margin = 76.8, 1.5
	h100 := card("0000:01:00.0", "H100", "NVIDIA", 80<<10, 0)
	h100.Backend, h100.FreeBytes = "CUDA", 12*gib
	m := pc("linux", 100, h100)
	p, err := Choose(flagship(), m, options.Engine{ContextTokens: 32768})
	if err != nil {
		t.Fatal(err)
	}
	for _, ramRate := range []float64{30e9, 100e9} {
		got := p.Speed(flagship(), m, Rates{RAM: ramRate, Link: 25e9})
		t.Logf("%.0f tokens a second with RAM at %.0f GB/s", got, ramRate/1e9)
		if got < measured/margin || got > measured*margin {
			t.Errorf("got %.0f tokens a second, want about %.0f", got, measured)
		}
	}
}

func TestLessOfAnythingIsSlower(t *testing.T) {
	speed := func(n Footprint, m Machine, ramRate float64) float64 {
		p, err := Choose(n, m, options.Engine{})
		if err != nil {
			t.Fatal(err)
		}
		return p.Speed(n, m, Rates{RAM: ramRate, Link: 25e9})
	}
	usual := speed(flagship(), pc("linux", 60, rtx5070()), 50e9)
	for name, got := range map[string]float64{
		"a larger size": speed(flagship().Resized(1.4), pc("linux", 60, rtx5070()), 50e9),
		"slower RAM":    speed(flagship(), pc("linux", 60, rtx5070()), 20e9),
		"the disk":      speed(flagship(), pc("linux", 18, rtx5070()), 50e9),
		"no card":       speed(flagship(), pc("linux", 60), 50e9),
	} {
		if !(got > 0 && got < 0.95*usual) {
			t.Errorf("with %s: got %.1f tokens a second, want fewer than %.1f", name, got, usual)
		}
	}
}
