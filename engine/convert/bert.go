package convert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"shale/engine/gguf"
	"shale/internal/fault"
)

// bert is the architecture of most small embedding models.
const bert = "bert"

// bertConfig is what config.json has for BERT alone.
type bertConfig struct {
	TokenTypes int64  `json:"type_vocab_size"`
	Epsilon    factor `json:"layer_norm_eps"`
	Positions  string `json:"position_embedding_type"`
	Decoder    bool   `json:"is_decoder"`
}

func parseBERT(path string, data []byte) (config, error) {
	// The defaults are those of transformers.
	c := config{Context: 512, Activation: "gelu", Epsilon: 1, EmbeddingScale: 1, AttentionScale: 1, ResidualScale: 1, LogitScale: 1}
	b := bertConfig{TokenTypes: 2, Epsilon: 1e-12, Positions: "absolute"}
	if err := cmp.Or(parseJSON(path, data, &c), parseJSON(path, data, &b)); err != nil {
		return c, err
	}
	c.bert = &b
	c.KVHeads = c.Heads
	c.HeadSize = c.Width / max(c.Heads, 1)
	switch {
	case !slices.Contains([]string{"gelu", "gelu_new", "gelu_pytorch_tanh"}, c.Activation):
		return c, fault.New(fault.Unsupported, "The model uses the activation %q, which Shale cannot convert.", c.Activation).Fix(useGGUF)
	case b.Positions != "absolute":
		return c, fault.New(fault.Unsupported, "The model has %q positions, and Shale converts only absolute ones.", b.Positions).Fix(useGGUF)
	case b.Decoder:
		return c, fault.New(fault.Unsupported, "The model is a BERT decoder, not an embedding model.").Fix(chooseEmbedder)
	case b.Epsilon <= 0:
		return c, impossible(path, "layer_norm_eps")
	case b.TokenTypes < 1:
		return c, impossible(path, "type_vocab_size")
	case c.HeadSize*c.Heads != c.Width:
		return c, impossible(path, "num_attention_heads")
	}
	return c, c.checkNumbers(path)
}

// planBERT is planTensors for BERT.
func planBERT(c config, stored map[string]source) ([]step, error) {
	p := &planner{config: c, stored: map[string]source{}}
	for name, s := range stored {
		p.stored[strings.TrimPrefix(name, "bert.")] = s
	}
	p.unused = maps.Clone(p.stored)
	norm := func(to, from string) {
		p.add(to+".weight", from+".LayerNorm.weight", c.Width)
		p.add(to+".bias", from+".LayerNorm.bias", c.Width)
	}
	linear := func(to, from string, rows, columns int64) {
		p.add(to+".weight", from+".weight", rows, columns)
		p.add(to+".bias", from+".bias", rows)
	}
	p.add("token_embd.weight", "embeddings.word_embeddings.weight", c.Vocabulary, c.Width)
	// llama.cpp adds these two as they are, which takes F32.
	p.add("token_types.weight", "embeddings.token_type_embeddings.weight", c.bert.TokenTypes, c.Width).Type = gguf.F32
	p.add("position_embd.weight", "embeddings.position_embeddings.weight", c.Context, c.Width).Type = gguf.F32
	norm("token_embd_norm", "embeddings")
	for layer := range c.Layers {
		to, from := fmt.Sprintf("blk.%d.", layer), fmt.Sprintf("encoder.layer.%d.", layer)
		linear(to+"attn_q", from+"attention.self.query", c.Width, c.Width)
		linear(to+"attn_k", from+"attention.self.key", c.Width, c.Width)
		linear(to+"attn_v", from+"attention.self.value", c.Width, c.Width)
		linear(to+"attn_output", from+"attention.output.dense", c.Width, c.Width)
		norm(to+"attn_output_norm", from+"attention.output")
		linear(to+"ffn_up", from+"intermediate.dense", c.FFNWidth, c.Width)
		linear(to+"ffn_down", from+"output.dense", c.Width, c.FFNWidth)
		norm(to+"layer_output_norm", from+"output")
	}
	if p.err != nil {
		return nil, p.err
	}
	for _, name := range slices.Sorted(maps.Keys(p.unused)) {
		if name != "embeddings.position_ids" && !strings.HasPrefix(name, "pooler.") { // sentence-transformers uses neither
			return nil, foreign(name, bert)
		}
	}
	return p.steps, nil
}

// describeBERT stores all that an embedding model needs besides weights.
func describeBERT(m *gguf.Metadata, dir string, c config) error {
	count := func(key string, n int64) { gguf.Set(m, bert+"."+key, uint32(n)) }
	gguf.Set(m, "general.architecture", bert)
	count("block_count", c.Layers)
	count("embedding_length", c.Width)
	count("feed_forward_length", c.FFNWidth)
	count("context_length", c.Context)
	count("attention.head_count", c.Heads)
	gguf.Set(m, bert+".attention.layer_norm_epsilon", float32(c.bert.Epsilon))
	gguf.Set(m, bert+".attention.causal", false)
	gguf.Set(m, "tokenizer.ggml.token_type_count", uint32(c.bert.TokenTypes))

	recipe, err := readRecipe(dir, c)
	if err != nil {
		return err
	}
	m.SetEmbedding(bert, recipe.Embedding)
	return describeWordPiece(m, dir, c, recipe.lowers)
}
