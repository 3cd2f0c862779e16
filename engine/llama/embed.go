package llama

import (
	"context"
	"fmt"
	"slices"

	yzma "github.com/hybridgroup/yzma/pkg/llama"

	"shale/internal/fault"
)

// MostTexts is how many texts Context.Embed takes at once.
const MostTexts = 64

// forEmbeddings has a context pool its tokens' states, as the model's file says, in place of giving logits.
func forEmbeddings(params *yzma.ContextParams) {
	params.Embeddings = 1
	params.NCtx = max(params.NCtx, params.NBatch)
	params.NSeqMax = MostTexts
	params.KVUnified = 1
	params.NOutputsMax = 0 // every token is an output
	params.NOutputsMaxPerSeq = 0
}

// EmbeddingWidth is the number of values in a vector that the model makes of a text.
func (m *Model) EmbeddingWidth() int { return int(yzma.ModelNEmbdOut(m.handle)) }

// Embed returns the pooled vector of each text, on a context that was made for Embeddings. The texts must fit one pass
// together. Only a model that pools its last token may be given a single text that takes several, between which ctx is
// checked.
func (c *Context) Embed(ctx context.Context, texts [][]Token) ([][]float32, error) {
	tokens := len(slices.Concat(texts...))
	splits := len(texts) == 1 && c.memory != 0 && yzma.GetPoolingType(c.handle) == yzma.PoolingTypeLast && yzma.GetCausalAttn(c.handle)
	if len(texts) > MostTexts || tokens > c.chunk && (!splits || tokens > c.size) {
		return nil, fmt.Errorf("embedding %d texts of %d tokens: out of the context's range", len(texts), tokens)
	}
	defer func() { _ = yzma.MemoryClear(c.memory, false) }() // fails only for a model that keeps no state
	if err := c.readTexts(ctx, texts); err != nil {
		return nil, err
	}
	vectors := make([][]float32, len(texts))
	for i := range texts {
		pooled, err := yzma.GetEmbeddingsSeq(c.handle, yzma.SeqId(i), int32(c.model.EmbeddingWidth()))
		if err != nil || pooled == nil {
			return nil, fault.New(fault.Unsupported, "The model gives no embeddings.").Fix("Choose another embedding model.")
		}
		vectors[i] = slices.Clone(pooled)
	}
	return vectors, nil
}

// readTexts reads each text as a sequence of its own.
func (c *Context) readTexts(ctx context.Context, texts [][]Token) error {
	if err := c.batch.Clear(); err != nil {
		return err
	}
	for i, text := range texts {
		id := []yzma.SeqId{yzma.SeqId(i)}
		for position, t := range text {
			if int(c.batch.NTokens) == c.chunk {
				if err := c.flush(ctx); err != nil {
					return err
				}
			}
			if err := c.batch.Add(yzma.Token(t), yzma.Pos(position), id, true); err != nil {
				return fmt.Errorf("filling a batch: %w", err)
			}
		}
	}
	return c.flush(ctx)
}

// flush runs a pass over the batch, and empties it.
func (c *Context) flush(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := c.decode(); err != nil {
		return err
	}
	return c.batch.Clear()
}

// EncodeText is Encode for a text in which markers stay text.
func (v Vocabulary) EncodeText(tokens []Token, text string) []Token {
	return v.encode(tokens, text, false)
}

// Frame returns the tokens that the model wants before and after a text that it embeds, such as [CLS] and [SEP].
func (v Vocabulary) Frame() (before, after []Token) {
	for _, t := range yzma.Tokenize(v.handle, "", true, false) {
		after = append(after, Token(t))
	}
	if _, opens := v.Opener(); len(after) > 0 && (opens || v.kind == yzma.VocabTypeWPM) {
		return after[:1], after[1:]
	}
	return nil, after
}
