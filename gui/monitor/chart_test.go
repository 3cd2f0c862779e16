package monitor

import (
	"image"
	"math"
	"testing"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"

	"shale/engine"
	"shale/gui/look"
	"shale/telemetry"
)

func painted(p *picture, width, height int) *image.NRGBA {
	img := image.NewNRGBA(image.Rect(0, 0, width, height))
	p.paint(img)
	return img
}

func TestSparklineHasGapsWhereZeroHasALine(t *testing.T) {
	v, f := newView(t), busyFrame(1)
	for i := range 60 {
		card := f.Machine.Cards[0]
		sample := telemetry.Snapshot{Time: noon().Add(time.Duration(i-59) * time.Second)}
		switch i / 10 {
		case 1:
			card.LoadPercent = reading{}
		case 2:
			card.LoadPercent.Value = 0
		case 3:
			continue
		case 4:
			card.PCI = "another card"
		}
		sample.Cards = []telemetry.Card{card}
		f.History = append(f.History, sample)
	}
	v.show(f, narrow)
	img := painted(&v.cards.tiles[0].load.spark.picture, 120, sparklineHeight)
	line, ground := float64(ink(look.Graph).B), float64(ink(look.Surface).B)
	for part, tc := range []struct {
		name string
		top  int // the first row in the line's colour; -1 for none
	}{{"93%", 2}, {"unknown", -1}, {"zero", sparklineHeight - 2}, {"no sample", -1}, {"card absent", -1}, {"93% again", 2}} {
		got := -1
		for y := sparklineHeight - 1; y >= 0; y-- {
			if math.Abs(float64(img.NRGBAAt(20*part+10, y).B)-line) < math.Abs(ground-line)/2 {
				got = y
			}
		}
		if got != tc.top {
			t.Errorf("%s: got the line at row %d, want %d", tc.name, got, tc.top)
		}
	}
}

func TestSpeedIsShownWhileRepliesWereWritten(t *testing.T) {
	f := busyFrame(0)
	f.Stats.History[0].Began = noon().Add(-30 * time.Second) // it waits a second, reads for one and writes for two
	f.Stats.Active = engine.Usage{ReplyTokens: 21, ReplyTime: time.Second}
	var want series
	for i, rate := range map[int]float64{31: 50, 32: 50, 33: 50, 58: 20, 59: 20} {
		want[i] = telemetry.Known(rate)
	}
	if got := f.speedMinute(); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestHeatMapShowsUseAndPlace(t *testing.T) {
	for _, shape := range []struct{ layers, experts, cell int }{{48, 512, 1}, {24, 32, 16}} {
		v, f := newView(t), busyFrame(1)
		cells := shape.layers * shape.experts
		f.Heat = engine.Heat{Layers: shape.layers, PerLayer: shape.experts, Routes: make([]uint32, cells), Resident: make([]bool, cells)}
		row := 7 * shape.experts
		f.Heat.Routes[row+20], f.Heat.Routes[row+21] = 900, 800
		f.Heat.Resident[row+21], f.Heat.Resident[row+22] = true, true
		v.show(f, narrow)
		m, shade := v.experts.heat, shades()

		v.experts.sort(false)
		img := painted(&m.picture, shape.experts*shape.cell, shape.layers*5)
		seen := map[[3]uint8]bool{}
		for expert, want := range map[int]struct {
			resident bool
			use      float64
		}{20: {false, 1}, 21: {true, 1}, 22: {true, 0}, 23: {false, 0}} {
			got := img.NRGBAAt(expert*shape.cell, 7*5)
			if want := shade(want.resident, want.use); got != want || seen[[3]uint8{got.R, got.G, got.B}] {
				t.Errorf("%v, expert %d: got %v, want %v, and that for no other kind", shape, expert, got, want)
			}
			seen[[3]uint8{got.R, got.G, got.B}] = true
		}

		v.experts.sort(true)
		at := fyne.NewPos(1.5*m.Size().Width/float32(shape.experts), 7.5*m.Size().Height/float32(shape.layers))
		m.MouseIn(&desktop.MouseEvent{PointEvent: fyne.PointEvent{Position: at}})
		if got, want := textOf(v.experts.pointed), "Layer 7, expert 21: 800 uses, on the card"; got != want {
			t.Errorf("%v: got %q, want %q", shape, got, want)
		}

		f.Heat.Routes = f.Heat.Routes[:5]
		if v.show(f, narrow); v.experts.chart.Visible() {
			t.Errorf("%v: got a map of routes that do not fill it, want none", shape)
		}
	}
}

func TestStackIsToScale(t *testing.T) {
	v := newView(t)
	v.show(busyFrame(1), narrow)
	bar := v.cards.tiles[0].split.bar
	img := painted(&bar.picture, 320, stackHeight) // ten pixels a GiB
	for x, want := range map[int]fyne.ThemeColorName{
		38: bar.colors[0], 40: bar.colors[1], 60: bar.colors[2], 70: bar.colors[3], 268: bar.colors[3], 270: bar.colors[4], 300: look.Line,
	} {
		if got := img.NRGBAAt(x, stackHeight/2); got != ink(want) {
			t.Errorf("at %d: got %v, want %s", x, got, want)
		}
	}
}
