// Package bidi puts text that has right-to-left letters, such as Arabic or Hebrew, in the order of the screen. Fyne
// shapes each run of such letters, but draws the runs from the left as they come.
package bidi

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	xbidi "golang.org/x/text/unicode/bidi"
)

// These marks have a direction and no width.
const (
	leftToRightMark = '\u200e'
	rightToLeftMark = '\u200f'
)

// Run is a part of a line that has one direction. Start and End count bytes.
type Run struct {
	Start, End  int
	RightToLeft bool
}

func classOf(r rune) xbidi.Class {
	properties, _ := xbidi.LookupRune(r)
	return properties.Class()
}

func isRightToLeft(r rune) bool {
	const firstHebrew = 0x590
	return r >= firstHebrew && (classOf(r) == xbidi.R || classOf(r) == xbidi.AL)
}

// Needed reports whether a text has a right-to-left letter.
func Needed(text string) bool { return strings.ContainsFunc(text, isRightToLeft) }

// RightToLeft reports whether a paragraph reads from the right: at least as many of its words do as not. Its first
// letter would be a poor guide, since an Arabic sentence may well begin with "Python".
func RightToLeft(text string) bool {
	if !Needed(text) {
		return false
	}
	lead := 0
	for word := range strings.FieldsSeq(text) {
		if Needed(word) {
			lead++
		} else if strings.ContainsFunc(word, unicode.IsLetter) {
			lead--
		}
	}
	return lead >= 0
}

// Runs cuts one line of a paragraph into runs, and returns them from the left of the screen to its right.
func Runs(line string, rightToLeft bool) []Run {
	runs := logicalRuns(line, rightToLeft)
	if rightToLeft {
		slices.Reverse(runs)
		return runs
	}
	// A number that follows right-to-left text is a part of it, and moves with it.
	var ordered, island []Run
	for _, run := range runs {
		if run.RightToLeft {
			island = append(island, run)
			continue
		}
		if end := run.Start + leadingNumber(line[run.Start:run.End]); len(island) > 0 && end > run.Start {
			island = append(island, Run{Start: run.Start, End: end})
			run.Start = end
		}
		if run.Start < run.End {
			slices.Reverse(island)
			ordered = append(append(ordered, island...), run)
			island = nil
		}
	}
	slices.Reverse(island)
	return append(ordered, island...)
}

// leadingNumber returns the bytes of the number with which a text begins.
func leadingNumber(text string) (bytes int) {
	for i, r := range text {
		switch classOf(r) {
		case xbidi.EN, xbidi.AN, xbidi.ET:
			bytes = i + utf8.RuneLen(r)
		case xbidi.CS, xbidi.ES:
		default:
			return bytes
		}
	}
	return bytes
}

// logicalRuns asks Unicode's algorithm for each letter's direction. The library gives no more than that.
func logicalRuns(line string, rightToLeft bool) (runs []Run) {
	letters := []rune{leftToRightMark} // which sets the paragraph's direction
	if rightToLeft {
		letters[0] = rightToLeftMark
	}
	offsets := []int{0}
	for i, r := range line {
		if classOf(r) == xbidi.B { // at which the library would stop
			r = ' '
		}
		letters = append(letters, r)
		offsets = append(offsets, i)
	}
	offsets = append(offsets, len(line))
	resolveBrackets(letters, rightToLeft)

	var paragraph xbidi.Paragraph
	_, _ = paragraph.SetString(string(letters)) // it has no way to fail
	order, err := paragraph.Order()
	if err != nil {
		return []Run{{End: len(line)}}
	}
	for i := range order.NumRuns() {
		run := order.Run(i)
		first, last := run.Pos()
		if start, end := offsets[first], offsets[last+1]; start < end {
			runs = append(runs, Run{start, end, run.Direction() == xbidi.RightToLeft})
		}
	}
	return runs
}

// Reversed returns a right-to-left run as Fyne must get it. Fyne cuts a run wherever the font changes, as it does at
// a full stop. So the parts come in the order of the screen, held apart by marks, and brackets come turned round.
func Reversed(run string) string {
	inWord := func(r rune) bool {
		return isRightToLeft(r) && unicode.IsLetter(r) || classOf(r) == xbidi.NSM || classOf(r) == xbidi.BN
	}
	var parts []string
	for run != "" {
		first, size := utf8.DecodeRuneInString(run)
		rest := strings.TrimLeftFunc(run[size:], func(r rune) bool { return classOf(r) == xbidi.NSM })
		if inWord(first) {
			rest = strings.TrimLeftFunc(run, func(r rune) bool { return inWord(r) || r == ' ' })
			rest = run[len(strings.TrimRight(run[:len(run)-len(rest)], " ")):]
		}
		parts = append(parts, strings.Map(mirror, run[:len(run)-len(rest)]))
		run = rest
	}
	parts = append(parts, "") // a first mark also keeps the baseline where other text has it
	slices.Reverse(parts)
	return strings.Join(parts, string(leftToRightMark))
}

// Line returns a text of one line as Fyne must get it.
func Line(text string) string {
	if !Needed(text) {
		return text
	}
	var shown strings.Builder
	for _, run := range Runs(text, RightToLeft(text)) {
		if part := text[run.Start:run.End]; run.RightToLeft {
			shown.WriteString(Reversed(part))
		} else {
			shown.WriteString(string(leftToRightMark) + part)
		}
	}
	return shown.String()
}
