package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"shale/internal/fault"
)

// stage is a normalizer, pre-tokenizer or post-processor of tokenizer.json, or a sequence of them.
type stage struct {
	Type          string  `json:"type"`
	Normalizers   []stage `json:"normalizers"`
	PreTokenizers []stage `json:"pretokenizers"`
	Processors    []stage `json:"processors"`

	Pattern          struct{ Regex, String string } `json:"pattern"`
	Behavior         string                         `json:"behavior"`
	Invert           bool                           `json:"invert"`
	Content          string                         `json:"content"`
	Prepend          string                         `json:"prepend"`
	Replacement      string                         `json:"replacement"`
	PrependScheme    string                         `json:"prepend_scheme"`
	Split            *bool                          `json:"split"`
	UseRegex         *bool                          `json:"use_regex"`
	AddPrefixSpace   bool                           `json:"add_prefix_space"`
	IndividualDigits bool                           `json:"individual_digits"`

	CleanText    bool  `json:"clean_text"`
	Ideographs   bool  `json:"handle_chinese_chars"`
	Lowercase    bool  `json:"lowercase"`
	StripAccents *bool `json:"strip_accents"` // null follows Lowercase

	Single []struct {
		SpecialToken *struct{ ID string }
	} `json:"single"`
}

func (s stage) flat() []stage {
	if s.Type != "Sequence" && s.Type != "" {
		return []stage{s}
	}
	var list []stage
	for _, inner := range slices.Concat(s.Normalizers, s.PreTokenizers, s.Processors) {
		list = append(list, inner.flat()...)
	}
	return list
}

// summary spells out everything in the stages that bears on where a text is cut, so that equal summaries mean
// equal rules.
func summary(stages []stage) string {
	var parts []string
	for _, s := range stages {
		part := s.Type
		switch s.Type {
		case "ByteLevel":
			part += fmt.Sprintf("(words %t, prefix %t)", s.UseRegex == nil || *s.UseRegex, s.AddPrefixSpace)
		case "BertNormalizer":
			part += fmt.Sprintf("(clean %t, ideographs %t)", s.CleanText, s.Ideographs)
		case "Digits":
			part += fmt.Sprintf("(single %t)", s.IndividualDigits)
		case "Split":
			part += fmt.Sprintf("(%s, invert %t, %s)", s.Behavior, s.Invert, cmp.Or(s.Pattern.Regex, "text "+s.Pattern.String))
		case "Prepend":
			part += fmt.Sprintf("(%q)", s.Prepend)
		case "Replace":
			part += fmt.Sprintf("(%q, %q)", s.Pattern.String, s.Content)
		case "Metaspace":
			part += fmt.Sprintf("(%q, %s, split %t)", s.Replacement, s.PrependScheme, s.Split == nil || *s.Split)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " + ")
}

// The summaries of the byte-level pre-tokenizers that llama.cpp has built in.
const (
	gpt2Rules   = "ByteLevel(words true, prefix false)"
	smolLMRules = "Digits(single true) + " + gpt2Rules
	llama3Rules = splitStart + `\p{N}{1,3}` + splitEnd
	qwen2Rules  = splitStart + `\p{N}` + splitEnd

	splitStart = `Split(Isolated, invert false, (?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|`
	splitEnd   = `| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+) + ByteLevel(words false, prefix false)`
)

// byteLevelRules returns llama.cpp's name for the pre-tokenizer. A near match would run, and make the model subtly
// worse, so only an exact one counts. NFC is among the textRules.
func (t *tokenizer) byteLevelRules() (string, error) {
	normalizer, rules := summary(t.Normalizer.flat()), summary(t.PreTokenizer.flat())
	if normalizer != "" && normalizer != "NFC" {
		return "", unknownRules(normalizer)
	}
	if t.Model.IgnoreMerges {
		rules += " + ignore_merges"
	}
	name, ok := map[string]string{
		gpt2Rules:                        "gpt-2",
		smolLMRules:                      "smollm",
		qwen2Rules:                       "qwen2",
		llama3Rules:                      "smaug-bpe",
		llama3Rules + " + ignore_merges": "llama-bpe",
	}[rules]
	if !ok {
		return "", unknownRules(rules)
	}
	return name, nil
}

// sentencePieceRules reports whether a text gets a space before it.
func (t *tokenizer) sentencePieceRules() (prefix bool, err error) {
	switch rules := summary(slices.Concat(t.Normalizer.flat(), t.PreTokenizer.flat())); rules {
	case `Prepend("▁") + Replace(" ", "▁")`:
		return true, nil
	case `Replace(" ", "▁")`, `Metaspace("▁", never, split false)`:
		return false, nil
	default:
		return false, unknownRules(rules)
	}
}

func unknownRules(rules string) error {
	return fault.New(fault.Unsupported, "The model's tokenizer cuts text by rules that Shale cannot convert: %s.", cmp.Or(rules, "none")).
		Fix(useGGUF)
}

// leadingToken returns the token that the post-processor puts before every text, or "".
func (t *tokenizer) leadingToken() string {
	for _, s := range t.PostProcessor.flat() {
		if len(s.Single) > 0 && s.Single[0].SpecialToken != nil {
			return s.Single[0].SpecialToken.ID
		}
	}
	return ""
}
