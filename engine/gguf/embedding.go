package gguf

import (
	"slices"
	"strings"
)

const (
	poolingKey     = ".pooling_type" // after the architecture
	unitLengthKey  = "shale.embedding.normalize"
	longestTextKey = "shale.embedding.max_tokens"
)

// Pooling is how a model makes one vector of those of a text's tokens. The values are llama.cpp's.
type Pooling uint32

// The poolings that give a text a vector.
const (
	PoolMean  Pooling = 1
	PoolFirst Pooling = 2 // the vector of [CLS]
	PoolLast  Pooling = 3
)

// Embedding is how an embedding model turns a text into a vector.
type Embedding struct {
	Pooling    Pooling
	Normalized bool // the vector is scaled to a length of 1
	MaxTokens  int  // of one text, with those that the model puts around it; 0 if unknown
}

// SetEmbedding stores how the model embeds. llama.cpp has a key for the pooling only.
func (m *Metadata) SetEmbedding(architecture string, e Embedding) {
	Set(m, architecture+poolingKey, uint32(e.Pooling))
	Set(m, unitLengthKey, e.Normalized)
	Set(m, longestTextKey, uint32(e.MaxTokens))
}

// Embedding reports whether this is an embedding model, which is one with a pooling and no classifier. For a file that
// another program made, vectors are normalized and a text may fill the model's positions, as with llama-server.
func (m *Model) Embedding() (e Embedding, embeds bool) {
	pooling, _ := m.Int(m.Architecture() + poolingKey)
	if pooling < int64(PoolMean) || pooling > int64(PoolLast) || m.Classifies() {
		return e, false
	}
	normalized, stated := m.Bool(unitLengthKey)
	tokens, _ := m.Int(m.Architecture() + ".context_length")
	if own, _ := m.Int(longestTextKey); own > 0 {
		tokens = min(tokens, own)
	}
	return Embedding{Pooling: Pooling(pooling), Normalized: normalized || !stated, MaxTokens: int(max(tokens, 0))}, true
}

// Classifies reports whether the model scores texts, as a reranker does.
func (m *Model) Classifies() bool {
	return slices.ContainsFunc(m.Tensors, func(t Tensor) bool { return strings.HasPrefix(t.Name, "cls.output.") })
}

// Bidirectional reports whether the file says that a token attends to later ones too.
func (m *Model) Bidirectional() bool {
	causal, stated := m.Bool(m.Architecture() + ".attention.causal")
	return stated && !causal
}
