package prose

import (
	"math/rand/v2"
	"strings"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"
)

// pointOf is just inside the first letter of a text.
func pointOf(t *testing.T, v *View, text string) fyne.Position {
	t.Helper()
	for _, m := range v.marks {
		if before, _, found := strings.Cut(m.text, text); found {
			return m.at.AddXY(m.style.Measure(before).Width+1, m.size.Height/2)
		}
	}
	t.Fatalf("no %q in %q", text, drawn(v))
	return fyne.Position{}
}

func press(v *View, at fyne.Position) {
	v.pointer.MouseDown(&desktop.MouseEvent{PointEvent: fyne.PointEvent{Position: at}, Button: desktop.MouseButtonPrimary})
}

func drag(v *View, from, to fyne.Position) {
	v.pointer.clicks = 0
	press(v, from)
	v.pointer.Dragged(&fyne.DragEvent{PointEvent: fyne.PointEvent{AbsolutePosition: to}})
}

const selectable = "One **bold** and `code` word in a line that wraps.\nNext 直す line\n\n- first\n- second\n\n```go\nif a {\n\n  z()\n}\n```\n\n| x | y |\n|---|---|\n| 1 | 22 |"

func TestDragSelects(t *testing.T) {
	newBrowser(t)
	var s Selection
	v := show(markdown(selectable, 200).Selectable(&s), 200)
	for _, tc := range []struct{ from, to, want string }{
		{"old", "wraps", "old and code word in a line that "},
		{"す", "wraps", "wraps.\nNext 直"},
		{"first", "z", "first\n• second\n\nif a {\n\n  "},
		{"}", "22", "}\n\nx\ty\n1\t"},
	} {
		drag(v, pointOf(t, v, tc.from), pointOf(t, v, tc.to))
		if got := s.Text(); got != tc.want {
			t.Errorf("got %q, want %q", got, tc.want)
		}
		if got := show(v, 500); s.Text() != tc.want || len(s.highlights(got.marks)) == 0 {
			t.Errorf("wrapped anew: got %q, want %q still marked", s.Text(), tc.want)
		}
		show(v, 200)
	}
}

func TestClicksSelectAWordThenALineThenAnotherView(t *testing.T) {
	newBrowser(t)
	var s Selection
	v, other := markdown(selectable, 200).Selectable(&s), markdown("other", 200).Selectable(&s)
	for _, want := range []string{"", "bold", "One bold and code word in a line that wraps."} {
		v.pointer.clickedAt = v.pointer.clickedAt.AddDate(0, 0, 1) // however slow the machine is
		if press(v, pointOf(t, v, "old")); s.Text() != want {
			t.Errorf("got %q, want %q", s.Text(), want)
		}
	}
	marked := len(v.marks)
	drag(other, fyne.NewPos(0, -5), fyne.NewPos(0, 500))
	if s.Text() != "other" || len(v.marks) >= marked {
		t.Errorf("got %q and %d marks, want the other view's text and fewer than %d", s.Text(), len(v.marks), marked)
	}
}

func TestAnyDragOverAStreamGivesAPartOfTheText(t *testing.T) {
	newBrowser(t)
	random := rand.New(rand.NewPCG(1, 2))
	point := func() fyne.Position { return fyne.NewPos(random.Float32()*240-20, random.Float32()*400-20) }
	var s Selection
	v := markdown("", 200).Selectable(&s)
	for _, r := range selectable {
		v.Append(string(r))
		show(v, 200)
		s.Text() // the text has shifted under the last selection
		drag(v, point(), point())
		part := s.Text()
		drag(v, fyne.NewPos(0, -1), fyne.NewPos(0, 1e4))
		if !strings.Contains(s.Text(), part) {
			t.Fatalf("got %q, want a part of %q", part, s.Text())
		}
	}
}
