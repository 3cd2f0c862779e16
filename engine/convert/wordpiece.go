package convert

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"shale/engine/gguf"
	"shale/internal/fault"
)

// bertRules is the summary of the stages that the engine's WordPiece has.
const bertRules = "BertNormalizer(clean true, ideographs true) + BertPreTokenizer"

// wordPieceConfig is tokenizer_config.json. As in transformers, it overrules tokenizer.json.
type wordPieceConfig struct {
	Lowercase    *bool `json:"do_lower_case"`
	StripAccents *bool `json:"strip_accents"`
	Ideographs   *bool `json:"tokenize_chinese_chars"`
}

// describeWordPiece stores BERT's tokenizer. With lowers, text is put in lower case whatever the tokenizer says.
func describeWordPiece(m *gguf.Metadata, dir string, c config, lowers bool) error {
	var (
		t        tokenizer
		settings wordPieceConfig
		path     = filepath.Join(dir, "tokenizer.json")
	)
	if err := cmp.Or(readJSON(path, &t), optional(readJSON(filepath.Join(dir, "tokenizer_config.json"), &settings))); err != nil {
		return err
	}
	if settings.Ideographs != nil {
		t.Normalizer.Ideographs = *settings.Ideographs
	}
	if err := t.checkWordPiece(); err != nil {
		return err
	}
	v, err := t.vocabulary(path, c.Vocabulary)
	if err != nil {
		return err
	}
	if err := cmp.Or(t.describeFrame(m, path, v), v.markWordStarts(path)); err != nil {
		return err
	}
	lowercase := *cmp.Or(settings.Lowercase, &t.Normalizer.Lowercase)
	gguf.Set(m, gguf.LowercaseKey, lowercase || lowers)
	gguf.Set(m, gguf.StripAccentsKey, *cmp.Or(settings.StripAccents, t.Normalizer.StripAccents, &lowercase))
	gguf.Set(m, "tokenizer.ggml.model", bert)
	gguf.Set(m, "tokenizer.ggml.tokens", v.tokens)
	gguf.Set(m, "tokenizer.ggml.token_type", v.types)
	return nil
}

func (t *tokenizer) checkWordPiece() error {
	if t.Model.Type != "WordPiece" {
		return fault.New(fault.Unsupported, "The model's tokenizer is %q, and Shale converts BERT only with WordPiece.", t.Model.Type).Fix(useGGUF)
	}
	if rules := summary([]stage{t.Normalizer, t.PreTokenizer}); rules != bertRules {
		return unknownRules(rules)
	}
	if t.Model.WordPrefix != "##" || t.Model.LongestWord != gguf.LongestWord {
		return unknownRules(fmt.Sprintf("the prefix %q, and words of %d characters", t.Model.WordPrefix, t.Model.LongestWord))
	}
	for _, a := range t.Added {
		if !a.Special {
			return unknownRules(fmt.Sprintf("the added token %.100q", a.Content))
		}
	}
	return nil
}

// describeFrame names the tokens that stand around every text, and the one for an unknown word.
func (t *tokenizer) describeFrame(m *gguf.Metadata, path string, v vocabulary) error {
	single := t.PostProcessor.Single
	if len(single) != 3 || single[0].SpecialToken == nil || single[1].SpecialToken != nil || single[2].SpecialToken == nil {
		return unknownRules("a post-processor that does not put a text between two tokens")
	}
	for _, role := range []struct{ key, token string }{
		{"bos", single[0].SpecialToken.ID},
		{"seperator", single[2].SpecialToken.ID}, //nolint:misspell // as llama.cpp spells it
		{"unknown", t.Model.Unknown},
	} {
		id, ok := v.ids[role.token]
		if !ok {
			return fault.New(fault.Damaged, "%s lacks its token %.100q.", path, role.token).Fix(downloadAgain)
		}
		v.types[id] = gguf.TokenControl
		gguf.Set(m, "tokenizer.ggml."+role.key+"_token_id", uint32(id))
	}
	return nil
}

// markWordStarts spells the pieces as llama.cpp does, which marks those that begin a word and not those that go on.
func (v vocabulary) markWordStarts(path string) error {
	taken := map[string]bool{}
	for id, piece := range v.tokens {
		if rest, goesOn := strings.CutPrefix(piece, "##"); goesOn && rest != "" {
			piece = rest
		} else if v.types[id] == gguf.TokenNormal {
			piece = gguf.WordStart + piece
		}
		if taken[piece] { // llama.cpp would abort
			return fault.New(fault.Unsupported, "%s has two tokens that a GGUF file spells alike, as %.100q.", path, piece).Fix(chooseEmbedder)
		}
		taken[piece] = true
		v.tokens[id] = piece
	}
	return nil
}
