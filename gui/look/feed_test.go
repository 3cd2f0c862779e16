package look

import (
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/test"
)

func TestFeedBuildsWhatIsInSightAndHoldsStillOverWrongGuesses(t *testing.T) {
	test.NewTempApp(t)
	builds := 0
	f := NewFeed(func(row int) *Box { builds++; return Column(0).Pad(0, float32(20+row%7*15)) }, func(int) float32 { return 10 })
	f.Replace(0, 1000)
	f.Follow()
	test.WidgetRenderer(f)
	f.Resize(fyne.NewSize(300, 400))
	onScreen := func(row int) float32 { return f.built[row].Position().Y - f.scroll.Offset.Y }
	if bottom := onScreen(999) + f.heights[999]; builds > 6 || bottom != 400 {
		t.Fatalf("got %d rows built and the last ending at %v, want a screenful that ends at 400", builds, bottom)
	}
	for range 30 {
		row := f.first
		before := onScreen(row)
		f.Page(-0.25)
		if moved := onScreen(row) - before; moved != 100 || len(f.built) > 6+2*spareRows {
			t.Fatalf("got a move of %v with %d rows kept, want 100 and few", moved, len(f.built))
		}
	}
	if f.Reveal(500, 0); onScreen(500) != 0 {
		t.Errorf("got the row at %v, want it at the top", onScreen(500))
	}
	f.Replace(0, 0)
	if f.Relayout(); len(f.sheet.rows) != 0 || f.scroll.Offset.Y != 0 {
		t.Errorf("got %d rows at %v, want an empty feed at its top", len(f.sheet.rows), f.scroll.Offset.Y)
	}
}
