package llama

import (
	"unicode"

	yzma "github.com/hybridgroup/yzma/pkg/llama"
)

// Token is an index into a vocabulary.
type Token = int32

// Vocabulary is a model's tokenizer. It lives as long as the model, and is safe for concurrent use.
type Vocabulary struct {
	handle yzma.Vocab
	size   int
	kind   yzma.VocabType
}

func newVocabulary(m yzma.Model) Vocabulary {
	handle := yzma.ModelGetVocab(m)
	return Vocabulary{handle, int(yzma.VocabNTokens(handle)), yzma.GetVocabType(handle)}
}

// Size is the number of tokens.
func (v Vocabulary) Size() int { return v.size }

// HasText is false for a model without a tokenizer. llama.cpp would abort in any method below for such a model.
func (v Vocabulary) HasText() bool { return v.kind != yzma.VocabTypeNone }

// Encode appends a text's tokens. Markers in the text become their special tokens, and none is added.
func (v Vocabulary) Encode(tokens []Token, text string) []Token { return v.encode(tokens, text, true) }

func (v Vocabulary) encode(tokens []Token, text string, markers bool) []Token {
	for text != "" {
		end := len(text)
		if v.kind == yzma.VocabTypeBPE {
			end = safeEnd(text)
		}
		for _, t := range yzma.Tokenize(v.handle, text[:end], false, markers) {
			tokens = append(tokens, Token(t))
		}
		text = text[end:]
	}
	return tokens
}

// longestRun is the most characters without the end of a word that llama.cpp is given at once. It splits some models'
// text with std::regex, which recurses for each character of a match, so an endless word or gap overflows the stack.
const longestRun = 2048

// safeEnd returns how much of a text can be tokenised in one call. It cuts a long run in the middle, far from any marker.
func safeEnd(text string) int {
	run, middle, inWord := 0, 0, false
	for i, r := range text {
		word := unicode.IsLetter(r) || unicode.IsNumber(r)
		if inWord && !word && !unicode.IsMark(r) {
			run = 0
		}
		inWord = word
		switch run++; run {
		case longestRun/2 + 1:
			middle = i
		case longestRun + 1:
			return middle
		}
	}
	return len(text)
}

// Piece returns a token's bytes in buf's memory, or in new memory if that is too small. They need not be whole UTF-8.
func (v Vocabulary) Piece(buf []byte, t Token) []byte {
	buf = buf[:cap(buf)]
	n := yzma.TokenToPiece(v.handle, yzma.Token(t), buf, 0, true)
	if n < 0 {
		return v.Piece(make([]byte, -n), t)
	}
	return buf[:n]
}

// Ends reports whether a token ends the model's turn.
func (v Vocabulary) Ends(t Token) bool { return yzma.VocabIsEOG(v.handle, yzma.Token(t)) }

// Special reports whether a token is one of the tokenizer's control tokens.
func (v Vocabulary) Special(t Token) bool { return yzma.VocabIsControl(v.handle, yzma.Token(t)) }

// Opener is the token that every text must start with, if the model has one.
func (v Vocabulary) Opener() (Token, bool) {
	t := Token(yzma.VocabBOS(v.handle))
	return t, t >= 0 && yzma.VocabGetAddBOS(v.handle)
}

// Closer is the token that ends a text.
func (v Vocabulary) Closer() Token { return Token(yzma.VocabEOS(v.handle)) }

// NoToken stands for a special token that a model lacks.
const NoToken Token = -1

// InfillMarkers are the tokens of a prompt that asks for the middle of a text. Project and File may be NoToken.
type InfillMarkers struct{ Prefix, Suffix, Middle, Project, File Token }

// Infill returns the model's markers, and whether it has the three that every such prompt needs.
func (v Vocabulary) Infill() (InfillMarkers, bool) {
	m := InfillMarkers{
		Prefix: Token(yzma.VocabFIMPre(v.handle)), Suffix: Token(yzma.VocabFIMSuf(v.handle)), Middle: Token(yzma.VocabFIMMid(v.handle)),
		Project: Token(yzma.VocabFIMRep(v.handle)), File: Token(yzma.VocabFIMSep(v.handle)),
	}
	return m, m.Prefix != NoToken && m.Suffix != NoToken && m.Middle != NoToken
}

// Markers returns the texts of the BOS and EOS tokens, and of every token that Encode treats as special.
func (v Vocabulary) Markers() (bos, eos string, all []string) {
	text := func(t yzma.Token) string {
		if t < 0 {
			return ""
		}
		return yzma.VocabGetText(v.handle, t)
	}
	for t := range yzma.Token(v.size) {
		if yzma.VocabGetAttr(v.handle, t)&(yzma.TokenAttrControl|yzma.TokenAttrUserDef|yzma.TokenAttrUnknown) != 0 {
			all = append(all, text(t))
		}
	}
	return text(yzma.VocabBOS(v.handle)), text(yzma.VocabEOS(v.handle)), all
}
