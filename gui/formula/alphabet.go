package formula

import "strings"

// alphabet is a kind of letters, which Unicode has as characters of their own.
type alphabet int

const (
	italic alphabet = iota
	upright
	bold
	boldItalic
	script
	fraktur
	doubleStruck
	sansSerif
	monospace
)

var alphabets = map[string]alphabet{
	"mathit": italic, "textit": italic, "it": italic,
	"mathrm": upright, "text": upright, "textrm": upright, "textnormal": upright, "mbox": upright, "rm": upright,
	"mathbf": bold, "textbf": bold, "bf": bold, "boldsymbol": boldItalic, "bm": boldItalic,
	"mathcal": script, "mathscr": script, "cal": script, "mathfrak": fraktur, "mathbb": doubleStruck,
	"mathsf": sansSerif, "textsf": sansSerif, "mathtt": monospace, "texttt": monospace,
}

// alphabetStarts has each alphabet's A, which is followed by Z, a and z; its 0; and its α. Some have none.
var alphabetStarts = [...]struct{ latin, digit, greek rune }{
	italic: {'𝐴', 0, '𝛼'}, bold: {'𝐀', '𝟎', '𝛂'}, boldItalic: {'𝑨', '𝟎', '𝜶'}, script: {'𝒜', 0, 0}, fraktur: {'𝔄', 0, 0},
	doubleStruck: {'𝔸', '𝟘', 0}, sansSerif: {'𝖠', '𝟢', 0}, monospace: {'𝙰', '𝟶', 0},
}

// earlierLetters were in Unicode before their alphabets, which have holes in their places. Each follows its plain form.
var earlierLetters = map[alphabet]string{
	italic: "hℎ", script: "BℬEℰFℱHℋIℐLℒMℳRℛeℯgℊoℴ", fraktur: "CℭHℌIℑRℜZℨ", doubleStruck: "CℂHℍNℕPℙQℚRℝZℤ",
}

// letter returns a character's form in the alphabet, or the character if it has none.
func (a alphabet) letter(r rune) rune {
	const greek = "αβγδεζηθικλμνξοπρςστυφχψω∂ϵϑϰϕϱϖ" // in the order of the alphabets
	starts := alphabetStarts[a]
	_, earlier, isEarlier := strings.Cut(earlierLetters[a], string(r))
	before, _, isGreek := strings.Cut(greek, string(r))
	switch {
	case isLatin(r) && isEarlier:
		return []rune(earlier)[0]
	case r >= 'A' && r <= 'Z' && starts.latin != 0:
		return starts.latin + r - 'A'
	case r >= 'a' && r <= 'z' && starts.latin != 0:
		return starts.latin + 26 + r - 'a'
	case r >= '0' && r <= '9' && starts.digit != 0:
		return starts.digit + r - '0'
	case isGreek && starts.greek != 0:
		return starts.greek + rune(len([]rune(before)))
	}
	return r
}
