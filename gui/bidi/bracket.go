package bidi

import (
	"slices"
	"strings"

	xbidi "golang.org/x/text/unicode/bidi"
)

const openers, closers = "([{", ")]}"

func mirror(r rune) rune {
	for _, pair := range [][2]rune{{'(', ')'}, {'[', ']'}, {'{', '}'}, {'<', '>'}, {'«', '»'}, {'‹', '›'}, {'≤', '≥'}} {
		if i := slices.Index(pair[:], r); i >= 0 {
			return pair[1-i]
		}
	}
	return r
}

// resolveBrackets gives both brackets of a pair one direction, by putting marks in their place. That is the rule N0
// of Unicode's algorithm, for which the library finds no pairs. The first letter is a mark of the paragraph's direction.
func resolveBrackets(letters []rune, rightToLeft bool) {
	own, other := leftToRightMark, rightToLeftMark
	if rightToLeft {
		own, other = other, own
	}
	for _, pair := range bracketPairs(letters) {
		var inside rune
		for i := pair[0] + 1; i < pair[1] && inside != own; i++ {
			if direction := directionAt(letters, i); direction != 0 {
				inside = direction
			}
		}
		var before rune
		for i := pair[0] - 1; before == 0; i-- {
			before = directionAt(letters, i)
		}
		if inside == other {
			inside = before
		}
		if inside != 0 {
			letters[pair[0]], letters[pair[1]] = inside, inside
		}
	}
}

// directionAt returns the mark of a letter's direction, or 0 if it is neutral. A digit goes with the letters before it.
func directionAt(letters []rune, at int) rune {
	if class := classOf(letters[at]); class == xbidi.EN {
		for classOf(letters[at]) != xbidi.L && !isRightToLeft(letters[at]) {
			at--
		}
	}
	switch classOf(letters[at]) {
	case xbidi.L:
		return leftToRightMark
	case xbidi.R, xbidi.AL, xbidi.AN:
		return rightToLeftMark
	default:
		return 0
	}
}

// bracketPairs returns the places of each pair, in the order in which they open.
func bracketPairs(letters []rune) (pairs [][2]int) {
	var open []int
	for i, r := range letters {
		if strings.ContainsRune(openers, r) {
			open = append(open, i)
		}
		for depth := len(open) - 1; depth >= 0 && strings.ContainsRune(closers, r); depth-- {
			if letters[open[depth]] == mirror(r) {
				pairs = append(pairs, [2]int{open[depth], i})
				open = open[:depth]
				break
			}
		}
	}
	slices.SortFunc(pairs, func(a, b [2]int) int { return a[0] - b[0] })
	return pairs
}
