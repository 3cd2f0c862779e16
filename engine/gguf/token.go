package gguf

// The entries of tokenizer.ggml.token_type.
const (
	TokenNormal      int32 = 1
	TokenUnknown     int32 = 2
	TokenControl     int32 = 3 // read from text only when special tokens are parsed, and never shown
	TokenUserDefined int32 = 4 // always read from text as one token, and shown
	TokenUnused      int32 = 5
	TokenByte        int32 = 6
)

// How a file holds BERT's tokenizer, WordPiece.
const (
	WordStart       = "▁" // comes before a piece that begins a word; the others lose their "##"
	LowercaseKey    = "tokenizer.ggml.normalizer.lowercase"
	StripAccentsKey = "tokenizer.ggml.normalizer.strip_accents"
	LongestWord     = 100 // in characters; a longer one is an unknown token
)
