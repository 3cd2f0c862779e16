package engine

import (
	"slices"

	"shale/engine/chat"
	"shale/engine/gguf"
)

// Facts are what a model's header says of it.
type Facts struct {
	Architecture  string
	Parameters    int64
	Bytes         int64  // of its weights
	WeightType    string // the one that takes most of those, such as "Q4_K"
	TrainedTokens int    // the longest context that it was made for; 0 if unknown
	Width         int    // of a token's vector; 0 if unknown
	Template      string
	Infills       bool // its tokenizer has markers for filling a gap

	bos, eos string
}

// ReadFacts loads neither the model nor a native library.
func ReadFacts(path string) (Facts, error) {
	header, err := gguf.Open(path)
	if err != nil {
		return Facts{}, err
	}
	f := Facts{Architecture: header.Architecture()}
	f.Template, _ = header.String(templateKey)
	trained, _ := header.Int(f.Architecture + ".context_length")
	width, _ := header.Int(f.Architecture + ".embedding_length")
	f.TrainedTokens, f.Width = int(trained), int(width)
	f.addTensors(header.Tensors)
	f.addTokenizer(header.Metadata)
	return f, nil
}

func (f *Facts) addTensors(tensors []gguf.Tensor) {
	byType, most := map[gguf.Type]int64{}, int64(0)
	for _, t := range tensors {
		cells := int64(1)
		for _, n := range t.Shape {
			cells *= n
		}
		f.Parameters += cells
		f.Bytes += t.Bytes()
		byType[t.Type] += t.Bytes()
		if byType[t.Type] > most {
			most, f.WeightType = byType[t.Type], t.Type.String()
		}
	}
}

func (f *Facts) addTokenizer(m gguf.Metadata) {
	tokens, _ := m.Strings("tokenizer.ggml.tokens")
	text := func(key string) string {
		if id, ok := m.Int("tokenizer.ggml." + key + "_token_id"); ok && id >= 0 && id < int64(len(tokens)) {
			return tokens[id]
		}
		return ""
	}
	f.bos, f.eos = text("bos"), text("eos")
	// Where a file names no such token, llama.cpp looks for these.
	prefixMarkers := []string{"<|fim_prefix|>", "<fim-prefix>", "<fim_prefix>", "<｜fim▁begin｜>", "<PRE>", "▁<PRE>", "<|code_prefix|>"}
	f.Infills = text("fim_pre") != "" || slices.ContainsFunc(tokens, func(t string) bool { return slices.Contains(prefixMarkers, t) })
}

// Abilities tries the model's template out, in a child process.
func (f Facts) Abilities() (chat.Abilities, error) {
	template, err := chat.NewTemplate(f.Template, chat.Vocabulary{BOS: f.bos, EOS: f.eos})
	if err != nil {
		return chat.Abilities{}, err
	}
	return template.Abilities(), nil
}
