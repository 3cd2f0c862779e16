package engine

import (
	"slices"
	"unicode/utf8"

	"shale/engine/llama"
	"shale/internal/units"
)

// stretchBytes is about how much text is tokenised in one call. A call cannot be stopped, and llama.cpp takes about a
// hundred times the text's size for it.
const stretchBytes = 64 * units.KiB

// cutStretch takes the start off a long text, at a place where that changes no token. Tokenizers differ in where those
// are, so it tries places on the text around them.
func cutStretch(encode func([]llama.Token, string) []llama.Token, text string) (stretch, rest string) {
	const tries, around = 32, 256
	for from := stretchBytes; from+tries+around < len(text); from += stretchBytes {
		for at := from; at < from+tries; at++ {
			if !utf8.RuneStart(text[at]) {
				continue
			}
			start, end := runeStart(text, at-around), runeStart(text, at+around)
			whole := encode(nil, text[start:end])
			changesNothing := func(next int) bool {
				return slices.Equal(whole, encode(encode(nil, text[start:at]), text[next:end]))
			}
			if changesNothing(at) {
				return text[:at], text[at:]
			}
			if text[at] == ' ' && changesNothing(at+1) { // SentencePiece puts a space before every text
				return text[:at], text[at+1:]
			}
		}
	}
	return text, ""
}

func runeStart(text string, at int) int {
	for at > 0 && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}
