package prose

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"fyne.io/fyne/v2"
)

// fromTheLeft lists the texts of a View's one line.
func fromTheLeft(v *View) (texts []string) {
	marks := slices.Clone(v.marks)
	slices.SortStableFunc(marks, func(a, b mark) int { return cmp.Compare(a.at.X, b.at.X) })
	for _, m := range marks {
		if text := strings.TrimSpace(m.text); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

func TestRightToLeftPiecesAreInOrder(t *testing.T) {
	newBrowser(t)
	for source, want := range map[string][]string{
		"واحد **اثنان** ثلاثة":            {"ثلاثة", "اثنان", "واحد"},
		"- אחת `f(x);` שתיים $a-b$ שלוש":  {"שלוש", "$a-b$", "שתיים", "f(x);", "אחת", "•"},
		"say אחת **שתיים** to all of us":  {"say", "שתיים", "אחת", "to all of us"},
		"| אחת | שתיים |\n|---|---|":      {"שתיים", "אחת"},
		"```\nx = 1 # אחת שתיים\n```\n\n": {"text", "x = 1 #", "אחת שתיים"},
	} {
		if got := fromTheLeft(markdown(source, 600)); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
}

func TestARightToLeftLineStartsAndIsSelectedFromTheRight(t *testing.T) {
	newBrowser(t)
	var s Selection
	v := show(markdown("אחת שתיים abc שלוש", 600).Selectable(&s), 600)
	drag(v, fyne.NewPos(599, 10), fyne.NewPos(600-v.doc.style.Measure(shown("אחת", true)).Width, 10))
	if got, want := s.Text(), "אחת"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAKeycapIsAShadedDigit(t *testing.T) {
	newBrowser(t)
	v := markdown("a 1\ufe0f\u20e3 b 2\u20e3", 600)
	fills := slices.DeleteFunc(slices.Clone(v.marks), func(m mark) bool { return m.kind != fillMark })
	if got := drawn(v); got != "a 1 b 2" || len(fills) != 2 {
		t.Errorf("got %q with %d shades, want two shaded digits", got, len(fills))
	}
}
