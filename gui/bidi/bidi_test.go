package bidi

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// hebrew lets capitals stand for right-to-left letters, as Unicode's own examples do.
func hebrew(text string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			return 'א' + r - 'A'
		}
		return r
	}, text)
}

// onScreen does what Fyne does with a line: it draws the parts from the left, and right-to-left letters from the right.
func onScreen(shown string) (screen string) {
	for part := range strings.SplitSeq(shown, string(leftToRightMark)) {
		letters := []rune(part)
		if Needed(part) {
			slices.Reverse(letters)
		}
		screen += string(letters)
	}
	return screen
}

func TestOrderOnTheScreen(t *testing.T) {
	for text, want := range map[string]string{
		"plain (text) 12":               "plain (text) 12",
		"ONE TWO, THREE.":               ".EERHT ,OWT ENO",
		"python IS A TOOL!":             "!LOOT A SI python",
		"IT COSTS 1,250.5 NOW":          "WON 1,250.5 STSOC TI",
		"CALL f(x) WITH (ONE) VALUE":    "EULAV (ENO) HTIW f(x) LLAC",
		"THE TOOL (new york) IS":        "SI (new york) LOOT EHT",
		"he said ONE 12 TWO to us all.": "he said OWT 12 ENO to us all.",
		"see the page PAGE 12 first":    "see the page 12 EGAP first",
	} {
		if got := onScreen(Line(hebrew(text))); got != hebrew(want) {
			t.Errorf("%s: got %q, want %q", text, got, hebrew(want))
		}
	}
}

func TestRunsHoldEveryByteOnce(t *testing.T) {
	parts := []string{"a", "א", "ب", "\u064e", "١", "1", " ", "(", ")", "[", ".", "%", "\u2029", "\u202e", "\u2067", "\u200c", "🙂", "\xff"}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 2000 {
		line := ""
		for range random.IntN(12) {
			line += parts[random.IntN(len(parts))]
		}
		runs := Runs(line, i%2 == 0)
		slices.SortFunc(runs, func(a, b Run) int { return a.Start - b.Start })
		joined := ""
		for _, run := range runs {
			joined += line[run.Start:run.End]
		}
		if joined != line || Needed(Line(line)) != Needed(line) {
			t.Fatalf("got %v and %q for %q", runs, Line(line), line)
		}
	}
}
