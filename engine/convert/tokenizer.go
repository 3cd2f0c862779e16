package convert

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"shale/engine/gguf"
	"shale/internal/fault"
)

// tokenizer is tokenizer.json.
type tokenizer struct {
	Added         []addedToken `json:"added_tokens"`
	Normalizer    stage        `json:"normalizer"`
	PreTokenizer  stage        `json:"pre_tokenizer"`
	PostProcessor stage        `json:"post_processor"`
	Model         struct {
		Type         string          `json:"type"`
		Vocabulary   json.RawMessage `json:"vocab"` // its form depends on the type
		Merges       []merge         `json:"merges"`
		Unknown      string          `json:"unk_token"`
		ByteFallback bool            `json:"byte_fallback"`
		IgnoreMerges bool            `json:"ignore_merges"`
		WordPrefix   string          `json:"continuing_subword_prefix"`
		WordSuffix   string          `json:"end_of_word_suffix"`
		LongestWord  int             `json:"max_input_chars_per_word"`
	} `json:"model"`
}

type addedToken struct {
	ID         int64  `json:"id"`
	Content    string `json:"content"`
	Special    bool   `json:"special"`
	StripLeft  bool   `json:"lstrip"`
	StripRight bool   `json:"rstrip"`
}

// textRules are those that the engine applies before llama.cpp sees a text.
func (t *tokenizer) textRules() gguf.TextRules {
	r := gguf.TextRules{NFC: summary(t.Normalizer.flat()) == "NFC"}
	for _, a := range t.Added {
		if a.StripLeft && !slices.Contains(r.StripLeft, a.Content) {
			r.StripLeft = append(r.StripLeft, a.Content)
		}
		if a.StripRight && !slices.Contains(r.StripRight, a.Content) {
			r.StripRight = append(r.StripRight, a.Content)
		}
	}
	return r
}

// merge is a pair of pieces with a space between them. Newer files write it as a list of two.
type merge string

func (m *merge) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(m))
	}
	var pair []string
	err := json.Unmarshal(data, &pair)
	*m = merge(strings.Join(pair, " "))
	return err
}

// vocabulary has an entry for every row of the embedding.
type vocabulary struct {
	tokens []string
	types  []int32
	ids    map[string]int64
}

// vocabulary lays the tokens out by id. Rows that no token uses get a filler.
func (t *tokenizer) vocabulary(path string, rows int64) (vocabulary, error) {
	v := vocabulary{tokens: make([]string, rows), types: make([]int32, rows)}
	if json.Unmarshal(t.Model.Vocabulary, &v.ids) != nil || len(v.ids) == 0 {
		return v, impossible(path, "vocab")
	}
	for _, a := range t.Added {
		v.ids[a.Content] = a.ID
	}
	for text, id := range v.ids {
		if id < 0 || id >= rows || text == "" || v.types[id] != 0 {
			return v, fault.New(fault.Damaged, "The token %q of %s has the id %d, which is taken or not among the model's %d.", text, path, id, rows).
				Fix("Take all the files from the same release of the model.")
		}
		v.tokens[id], v.types[id] = text, gguf.TokenNormal
	}
	for _, a := range t.Added {
		v.types[v.ids[a.Content]] = gguf.TokenUserDefined
		if a.Special {
			v.types[v.ids[a.Content]] = gguf.TokenControl
		}
	}
	for id := range v.tokens {
		if v.types[id] != 0 {
			continue
		}
		filler := fmt.Sprintf("[PAD%d]", id)
		for _, taken := v.ids[filler]; taken; _, taken = v.ids[filler] { // llama.cpp aborts on equal tokens
			filler += "_"
		}
		v.tokens[id], v.types[id] = filler, gguf.TokenUnused
	}
	return v, nil
}

// describe stores the tokens and the rules that cut a text into them.
func (t *tokenizer) describe(m *gguf.Metadata, path string, rows int64) (vocabulary, error) {
	if t.Model.Type != "BPE" || t.Model.WordPrefix != "" || t.Model.WordSuffix != "" {
		return vocabulary{}, fault.New(fault.Unsupported, "The model's tokenizer (%q) is not plain BPE, the only kind that Shale converts.", t.Model.Type).
			Fix(useGGUF)
	}
	v, err := t.vocabulary(path, rows)
	if err != nil {
		return v, err
	}
	if t.Model.ByteFallback {
		err = t.describeSentencePiece(m, path, v)
	} else {
		err = t.describeByteLevel(m)
	}
	gguf.Set(m, "tokenizer.ggml.tokens", v.tokens)
	gguf.Set(m, "tokenizer.ggml.token_type", v.types)
	return v, err
}

func (t *tokenizer) describeByteLevel(m *gguf.Metadata) error {
	name, err := t.byteLevelRules()
	if err != nil {
		return err
	}
	merges := make([]string, len(t.Model.Merges))
	for i, pair := range t.Model.Merges {
		merges[i] = string(pair)
	}
	gguf.Set(m, "tokenizer.ggml.model", "gpt2")
	gguf.Set(m, "tokenizer.ggml.pre", name)
	gguf.Set(m, "tokenizer.ggml.merges", merges)
	gguf.Set(m, "tokenizer.ggml.clean_spaces", false) // or "a , b" would come back as "a, b"
	return nil
}

// describeSentencePiece restates merges as scores: llama.cpp joins the pair whose result scores highest.
func (t *tokenizer) describeSentencePiece(m *gguf.Metadata, path string, v vocabulary) error {
	prefix, err := t.sentencePieceRules()
	if err != nil {
		return err
	}
	scores := slices.Repeat([]float32{-1e9}, len(v.tokens))
	for rank, pair := range slices.Backward(t.Model.Merges) {
		if id, ok := v.ids[strings.Replace(string(pair), " ", "", 1)]; ok {
			scores[id] = -float32(rank)
		}
	}
	for b := range 256 {
		id, ok := v.ids[fmt.Sprintf("<0x%02X>", b)]
		if !ok {
			return fault.New(fault.Unsupported, "%s has no token for the byte %d.", path, b).Fix(useGGUF)
		}
		v.types[id] = gguf.TokenByte
	}
	if id, ok := v.ids[t.Model.Unknown]; ok {
		v.types[id] = gguf.TokenUnknown
		gguf.Set(m, "tokenizer.ggml.unknown_token_id", uint32(id))
	}
	gguf.Set(m, "tokenizer.ggml.model", "llama")
	gguf.Set(m, "tokenizer.ggml.scores", scores)
	gguf.Set(m, "tokenizer.ggml.add_space_prefix", prefix)
	return nil
}
