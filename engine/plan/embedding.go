package plan

import (
	"cmp"

	"shale/engine/gguf"
	"shale/internal/options"
	"shale/internal/units"
)

// The longest text of an embedding model, however long its own limit is. It works beside a larger model, and llama.cpp
// takes a row of the vocabulary in RAM for each token of its pass.
const (
	usualTextTokens = 2048
	mostTextTokens  = 8192
)

// measureEmbedding adds what sets an embedding model apart.
func (n *Footprint) measureEmbedding(m *gguf.Model) {
	e, embeds := m.Embedding()
	if !embeds {
		return
	}
	n.Embeds = true
	n.TrainedTokens = e.MaxTokens
	n.onePass = e.Pooling != gguf.PoolLast || m.Bidirectional()
}

// forEmbedding drops the options that are about replies, which may be the user's defaults for all models.
func forEmbedding(o options.Engine) options.Engine {
	o.Drafts = options.DraftsOff
	o.Vision = options.VisionOff
	o.Parallel = 1
	o.KV = options.KVF16
	o.KVInRAM = ""
	o.CacheBytes = 0
	return o
}

// chooseTextLimit takes the place of chooseContext.
func (pl *planner) chooseTextLimit(t trial) trial {
	t.tokens = min(cmp.Or(pl.o.ContextTokens, usualTextTokens), cmp.Or(pl.n.TrainedTokens, mostTextTokens), mostTextTokens)
	pl.explain("context", "This is an embedding model. It takes texts of up to %s tokens.", units.Count(t.tokens))
	return t
}

// chunkFor is the length of a pass, unless the tier chooses a longer one.
func (n Footprint) chunkFor(contextTokens int) int {
	if n.onePass {
		return max(leastChunk, contextTokens)
	}
	return leastChunk
}

// unusedLogitBytes is what llama.cpp allocates for the logits of an embedding model's pass, though nobody reads them.
func (n Footprint) unusedLogitBytes(chunk int) int64 {
	if !n.Embeds {
		return 0
	}
	return 4 * int64(chunk) * n.shape.vocabulary
}
