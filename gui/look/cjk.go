package look

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"fyne.io/fyne/v2"
)

// ChooseFont makes Chinese, Japanese and Korean text share one of the system's fonts. Call it before text is first
// measured or drawn in the style.
//
// Fyne takes the first font that has a letter, and then prefers it for all others. So a Japanese font that is found for
// 直す leaves 简 to a second font, within one word. A font that has 简 has kana and the other Han letters too, so that
// letter is asked for first. The font of the user's own language still comes before it.
func (s Style) ChooseFont(text string) {
	if strings.ContainsFunc(text, isCJK) {
		fyne.MeasureText("简", s.TextSize(), s.Font)
	}
}

// OnBaseline returns text as it must be drawn to line up with its neighbours. Fyne takes the baseline from the font of
// the first letter, and that of a CJK font lies lower. A space without width stands in for a first letter.
func OnBaseline(text string) string {
	if first, _ := utf8.DecodeRuneInString(text); isCJK(first) {
		return "\u200b" + text
	}
	return text
}

func isCJK(r rune) bool {
	const firstJamo = 0x1100
	punctuation, fullWidth := r >= 0x3000 && r <= 0x33ff, r >= 0xff00 && r <= 0xffef
	return r >= firstJamo && (punctuation || fullWidth || unicode.In(r, unicode.Han, unicode.Hangul))
}
