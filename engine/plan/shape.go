package plan

import (
	"cmp"
	"slices"

	"shale/engine/gguf"
)

// shape is the dimensions that set the size of llama.cpp's buffers.
type shape struct {
	width, vocabulary        int64
	heads, kvHeads           int64
	keySize, valueSize       int64
	ffnWidth                 int64 // of a dense layer
	expertWidth, expertsUsed int64
	streams                  int64 // of hyper-connections
	indexerSize              int64 // of sparse attention
	ssmWidth, ssmState       int64
	ssmGroups, ssmKernel     int64
}

func shapeOf(m *gguf.Model) shape {
	key := func(name string) int64 {
		if perLayer, ok := m.Ints(m.Architecture() + "." + name); ok && len(perLayer) > 0 {
			return max(slices.Max(perLayer), 0)
		}
		return int64(max(count(m, name), 0))
	}
	width, heads := key("embedding_length"), max(key("attention.head_count"), 1)
	s := shape{
		width: width, heads: heads, kvHeads: cmp.Or(key("attention.head_count_kv"), heads),
		keySize: cmp.Or(key("attention.key_length"), width/heads), valueSize: cmp.Or(key("attention.value_length"), width/heads),
		ffnWidth: key("feed_forward_length"), expertsUsed: key("expert_used_count"),
		expertWidth: cmp.Or(key("expert_feed_forward_length"), key("feed_forward_length")), streams: key("hyper_connection.count"),
		indexerSize: key("attention.indexer.key_length"),
		ssmWidth:    key("ssm.inner_size"), ssmState: key("ssm.state_size"), ssmGroups: key("ssm.group_count"), ssmKernel: key("ssm.conv_kernel"),
	}
	if embedding := embeddingShape(m); len(embedding) == 2 {
		s.vocabulary = embedding[1]
	}
	return s
}

// cells is the KV that llama.cpp allocates for a context.
func cells(tokens int) int64 { return (int64(tokens) + 255) / 256 * 256 }

// kvBytes is the KV of one layer that attends. It errs high for models that window their KV.
func (s shape) kvBytes(tokens int, int8KV bool) int64 {
	values := cells(tokens) * (s.kvHeads*(s.keySize+s.valueSize) + 2*s.indexerSize)
	if int8KV {
		return values * 34 / 32
	}
	return values * 2
}

// stateBytes is one copy of one layer's recurrent state.
func (s shape) stateBytes() int64 {
	return 4 * (s.ssmWidth*s.ssmState + max(s.ssmKernel-1, 0)*(s.ssmWidth+2*s.ssmGroups*s.ssmState))
}

// maskBytes is the attention mask of one token of a pass. Sparse attention holds its own selection beside it.
func (s shape) maskBytes(tokens int) int64 {
	if s.indexerSize > 0 {
		return cells(tokens) * 7 / 2
	}
	return cells(tokens) * 2
}

// computeBytes estimates the compute buffer of a device that runs layers. It is fullest in the feed-forward part.
func (s shape) computeBytes(chunk, tokens int) int64 {
	activations := (3+2*s.streams)*s.width + max(2*s.expertsUsed*s.width, 3*s.expertsUsed*s.expertWidth, 3*s.ffnWidth+s.width)
	return int64(chunk) * (4*activations + s.maskBytes(tokens))
}

// inputBytes estimates the host's compute buffer beside a card, from which a pass's inputs are copied.
func (s shape) inputBytes(chunk, tokens int) int64 {
	return int64(chunk) * (16*s.width + 2*cells(tokens))
}
