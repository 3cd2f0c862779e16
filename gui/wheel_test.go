package gui

import (
	"strings"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/test"
)

func TestTheWheelScrollsThePageFromOverAnyEntry(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.backend.store("system_prompt", strings.Repeat("A line.\n", 40))
		h.run(2 * listInterval)
		h.click("Settings")
		canvas, driver := h.window.Canvas(), fyne.CurrentApp().Driver()
		// moves reports whether a small turn of the wheel over an entry moves it on the screen.
		moves := func(entry *textEntry, by float32) bool {
			before := driver.AbsolutePositionForObject(entry)
			test.Scroll(canvas, before.AddXY(8, 8), 0, by)
			return driver.AbsolutePositionForObject(entry) != before
		}
		tried := map[bool]int{} // by whether they have several lines
		for range 20 {
			walk(h.settings.scroller, func(o fyne.CanvasObject) {
				entry, ok := o.(*textEntry)
				if !ok || driver.AbsolutePositionForObject(o).Y < 100 || driver.AbsolutePositionForObject(o).Y > 600 {
					return
				}
				tried[entry.MultiLine]++
				if up, down := moves(entry, 1), moves(entry, -1); !up && !down {
					t.Errorf("the entry %q swallows the wheel", entry.PlaceHolder)
				}
				canvas.Focus(entry)
				if entry.MultiLine && (!entry.TakeWheel(&fyne.ScrollEvent{Scrolled: fyne.NewDelta(0, -1)}) || entry.scroll.Offset.Y == 0) {
					t.Error("a long text that has the keyboard does not scroll")
				}
				canvas.Unfocus()
			})
			h.settings.scroller.Page(0.5)
		}
		if tried[true] == 0 || tried[false] == 0 {
			t.Errorf("tried %v, want both kinds of entry", tried)
		}
	})
}
