package embed

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"shale/engine/gguf"
	"shale/engine/llama"
)

// wordPiece is BERT's tokenizer, as transformers has it. llama.cpp's own differs: it keeps only the first letter of a
// Korean syllable, drops the vowel signs of Indian scripts, and cuts up words that BERT leaves unknown.
type wordPiece struct {
	starts, continuations map[string]llama.Token // the pieces that begin a word, and those that go on with one
	longestBytes          int
	unknown               llama.Token
	lowers, stripsAccents bool
}

// newWordPiece returns nil for a model with another tokenizer.
func newWordPiece(header *gguf.Model) *wordPiece {
	if kind, _ := header.String("tokenizer.ggml.model"); kind != "bert" {
		return nil
	}
	flag := func(key string, usual bool) bool {
		set, stated := header.Bool(key)
		return set || !stated && usual
	}
	pieces, _ := header.Strings("tokenizer.ggml.tokens")
	unknown, stated := header.Int("tokenizer.ggml.unknown_token_id")
	if !stated {
		unknown = int64(slices.Index(pieces, "[UNK]"))
	}
	if unknown < 0 || unknown >= int64(len(pieces)) {
		return nil
	}
	w := &wordPiece{starts: map[string]llama.Token{}, continuations: map[string]llama.Token{}, unknown: llama.Token(unknown)}
	w.lowers = flag(gguf.LowercaseKey, true)
	w.stripsAccents = flag(gguf.StripAccentsKey, w.lowers)
	for id, piece := range pieces {
		if start, ok := strings.CutPrefix(piece, gguf.WordStart); ok {
			w.starts[start] = llama.Token(id)
		} else {
			w.continuations[piece] = llama.Token(id)
		}
		w.longestBytes = max(w.longestBytes, len(piece))
	}
	return w
}

// encode appends a text's tokens. A marker such as [SEP] stays text.
func (w *wordPiece) encode(tokens []llama.Token, text string) []llama.Token {
	for word := range strings.FieldsSeq(w.normalize(text)) {
		tokens = w.appendWord(tokens, word)
	}
	return tokens
}

// normalize leaves white space between all words, of which each ideograph and each punctuation mark is one.
func (w *wordPiece) normalize(text string) string {
	text = strings.Map(dropControl, text)
	if w.stripsAccents {
		text = strings.Map(dropAccent, norm.NFD.String(text))
	}
	if w.lowers {
		text = strings.ToLower(strings.ReplaceAll(text, "İ", "i\u0307")) // the one capital that becomes two characters
	}
	var words strings.Builder
	for _, r := range text {
		if isPunctuation(r) || isIdeograph(r) {
			words.WriteString(" " + string(r) + " ")
		} else {
			words.WriteRune(r)
		}
	}
	return words.String()
}

func dropControl(r rune) rune {
	isBlank := r == '\t' || r == '\n' || r == '\r'
	if r == utf8.RuneError || !isBlank && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co) {
		return -1
	}
	return r
}

func dropAccent(r rune) rune {
	if unicode.Is(unicode.Mn, r) {
		return -1
	}
	return r
}

// isPunctuation counts ASCII's symbols too.
func isPunctuation(r rune) bool {
	return unicode.IsPunct(r) || r < utf8.RuneSelf && unicode.IsSymbol(r)
}

// isIdeograph has the blocks that transformers has, which are fewer than Unicode's.
func isIdeograph(r rune) bool {
	within := func(first, last rune) bool { return r >= first && r <= last }
	return within(0x3400, 0x4DBF) || within(0x4E00, 0x9FFF) || within(0xF900, 0xFAFF) ||
		within(0x20000, 0x2A6DF) || within(0x2A700, 0x2B81F) || within(0x2B920, 0x2CEAF) || within(0x2F800, 0x2FA1F)
}

// appendWord takes the longest piece each time. A word that the pieces cannot spell is one unknown token.
func (w *wordPiece) appendWord(tokens []llama.Token, word string) []llama.Token {
	if utf8.RuneCountInString(word) > gguf.LongestWord {
		return append(tokens, w.unknown)
	}
	before := len(tokens)
	for pieces := w.starts; word != ""; pieces = w.continuations {
		end := min(len(word), w.longestBytes)
		for ; end > 0; end-- {
			if id, ok := pieces[word[:end]]; ok {
				tokens = append(tokens, id)
				break
			}
		}
		if end == 0 {
			return append(tokens[:before], w.unknown)
		}
		word = word[end:]
	}
	return tokens
}
