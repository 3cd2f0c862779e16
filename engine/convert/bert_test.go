package convert

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"shale/engine/gguf"
	"shale/internal/fault"
)

const (
	poolingFile = "1_Pooling/config.json"
	lengthFile  = "sentence_bert_config.json"
)

// tinyBERT is a folder as sentence-transformers saves it. engine/embed compares a real one with its original.
func tinyBERT() folder {
	shapes := map[string][]int{
		"embeddings.word_embeddings.weight": {8, 8}, "embeddings.position_embeddings.weight": {32, 8},
		"embeddings.token_type_embeddings.weight": {2, 8}, "pooler.dense.bias": {8},
	}
	const layer = "encoder.layer.0."
	for _, norm := range []string{"embeddings", layer + "attention.output", layer + "output"} {
		shapes[norm+".LayerNorm.weight"] = []int{8}
		shapes[norm+".LayerNorm.bias"] = []int{8}
	}
	for _, linear := range []string{"attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense", "intermediate.dense", "output.dense"} {
		shapes[layer+linear+".weight"] = []int{8, 8}
		shapes[layer+linear+".bias"] = []int{8}
	}
	return folder{
		singleFile: safetensors("F16", shapes),
		configFile: `{"model_type": "bert", "architectures": ["BertModel"], "num_hidden_layers": 1, "hidden_size": 8, "intermediate_size": 8,
			"vocab_size": 8, "num_attention_heads": 2, "max_position_embeddings": 32}`,
		"modules.json": `[{"path": "", "type": "s.Transformer"}, {"path": "1_Pooling", "type": "s.Pooling"}, {"type": "s.Normalize"}]`,
		poolingFile:    `{"pooling_mode_cls_token": false, "pooling_mode_mean_tokens": true}`,
		lengthFile:     `{"max_seq_length": 16}`,
		"tokenizer.json": `{"added_tokens": [{"id": 0, "content": "[PAD]", "special": true}], "pre_tokenizer": {"type": "BertPreTokenizer"},
			"normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "strip_accents": null, "lowercase": true},
			"post_processor": {"single": [{"SpecialToken": {"id": "[CLS]"}}, {"Sequence": {}}, {"SpecialToken": {"id": "[SEP]"}}]},
			"model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
				"vocab": {"[PAD]": 0, "[UNK]": 1, "[CLS]": 2, "[SEP]": 3, "play": 4, "##ing": 5, "ing": 6}}}`,
	}
}

func TestAnEmbeddingModelKeepsItsRecipe(t *testing.T) {
	for _, c := range []struct {
		name   string
		change func(folder)
		want   string // the Embedding, lower case, and accents stripped
	}{
		{"as it is", func(folder) {}, "{1 true 16} true true"},
		{"cls", put(poolingFile, `{"pooling_mode_cls_token": true}`), "{2 true 16} true true"},
		{"a named mode, from Notepad", put(poolingFile, "\ufeff{\"pooling_mode\": \"lasttoken\"}\r\n"), "{3 true 16} true true"},
		{"not normalized", edit("modules.json", `, {"type": "s.Normalize"}`, ""), "{1 false 16} true true"},
		{"past its positions", edit(lengthFile, "16", "999"), "{1 true 32} true true"},
		{"the tokenizer's length", func(f folder) { f[lengthFile], f["tokenizer_config.json"] = "{}", `{"model_max_length": 20}` }, "{1 true 20} true true"},
		{"cased", put("tokenizer_config.json", `{"do_lower_case": false, "model_max_length": 1e30}`), "{1 true 16} false false"},
		{"with accents", edit("tokenizer.json", "null", "false"), "{1 true 16} true false"},
	} {
		f := tinyBERT()
		c.change(f)
		m, _ := f.converted(t)
		embedding, _ := m.Embedding()
		lowers, _ := m.Bool(gguf.LowercaseKey)
		strips, _ := m.Bool(gguf.StripAccentsKey)
		if got := fmt.Sprint(embedding, lowers, strips); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
		if got, _ := m.Strings("tokenizer.ggml.tokens"); !slices.Equal(got, []string{"[PAD]", "[UNK]", "[CLS]", "[SEP]", "▁play", "ing", "▁ing", "[PAD7]"}) {
			t.Errorf("%s: got the tokens %q", c.name, got)
		}
	}
}

func TestAnEmbeddingModelWhoseVectorsWouldDifferIsRefusedBeforeItsWeights(t *testing.T) {
	const tokens = "tokenizer.json"
	for want, change := range map[string]func(folder){
		"BertForMaskedLM":    edit(configFile, "BertModel", "BertForMaskedLM"),
		"relative_key":       edit(configFile, "{", `{"position_embedding_type": "relative_key",`),
		"relu":               edit(configFile, "{", `{"hidden_act": "relu",`),
		"no modules.json":    func(f folder) { delete(f, "modules.json") },
		"Dense":              edit("modules.json", "Normalize", "Dense"),
		"cls and mean":       edit(poolingFile, "false", "true"),
		"pools by max":       put(poolingFile, `{"pooling_mode": "max"}`),
		`"query: "`:          put("config_sentence_transformers.json", `{"default_prompt_name": "q", "prompts": {"q": "query: "}}`),
		"Unigram":            edit(tokens, "WordPiece", "Unigram"),
		"ideographs false":   put("tokenizer_config.json", `{"tokenize_chinese_chars": false}`),
		"of 200 characters":  edit(tokens, "100", "200"),
		"the added token":    edit(tokens, `"special": true`, `"special": false`),
		"between two tokens": edit(tokens, `, {"SpecialToken": {"id": "[SEP]"}}`, ""),
		"spells alike":       edit(tokens, `"ing": 6`, `"##▁play": 6`),
	} {
		f := tinyBERT()
		change(f)
		delete(f, singleFile)
		if err := CheckFolder(f.save(t, t.TempDir())); !errors.Is(err, fault.Unsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestACorruptEmbeddingModelGivesAFault(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	clean := tinyBERT()
	dir := clean.save(t, t.TempDir())
	for _, name := range []string{configFile, "modules.json", poolingFile, lengthFile, "tokenizer.json"} {
		for range 100 {
			data := []byte(clean[name])
			data[random.IntN(len(data))] = "0019-\"{[ .\xff"[random.IntN(11)]
			folder{name: string(data)}.save(t, dir)
			if err := CheckFolder(dir); err != nil {
				if _, remedy := fault.Explain(err); remedy == "" {
					t.Fatalf("%s: got %v, want a fault with a remedy", data, err)
				}
			}
		}
		clean.save(t, dir)
	}
}
