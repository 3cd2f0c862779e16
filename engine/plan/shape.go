package plan

import (
	"cmp"
	"slices"

	"shale/engine/gguf"
)

// shape is the dimensions that set the size of llama.cpp's buffers. Where layers differ, it has the largest.
type shape struct {
	width, vocabulary        int64
	heads, kvHeads           int64
	keySize, valueSize       int64
	ffnWidth                 int64 // of a dense layer
	expertWidth, expertsUsed int64
	expertInput              int64 // the width of the experts' input and output, if it is not the model's
	gateless                 bool  // the experts have no gate
	streams                  int64 // of hyper-connections
	indexerSize              int64 // of sparse attention
	ssmWidth, ssmState       int64
	ssmGroups, ssmKernel     int64
	deltaHeadSize            int64 // of Kimi Delta Attention

	window                         int64 // of sliding attention, in tokens
	windowKeySize, windowValueSize int64 // if they are not those of the other layers
	// Under latent attention (MLA), keySize and valueSize are those of the latent, and these of a head outside it.
	outerKeySize, outerValueSize int64
	compresses                   bool // its KV is DeepSeek V4's
	selects                      bool // its attention is sparse, in a graph whose KV the tier can stream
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
		expertWidth: cmp.Or(key("expert_feed_forward_length"), key("feed_forward_length")), expertInput: key("moe_latent_size"),
		streams: key("hyper_connection.count"), indexerSize: key("attention.indexer.key_length"),
		ssmWidth: key("ssm.inner_size"), ssmState: key("ssm.state_size"), ssmGroups: key("ssm.group_count"), ssmKernel: key("ssm.conv_kernel"),
		deltaHeadSize: key("kda.head_dim"),

		window: key("attention.sliding_window"), windowKeySize: key("attention.key_length_swa"), windowValueSize: key("attention.value_length_swa"),
		outerKeySize: key("attention.key_length_mla"), outerValueSize: key("attention.value_length_mla"),
		compresses: m.Architecture() == "deepseek4",
		gateless:   len(layersWith(m, ".ffn_up_exps.weight")) > 0 && len(layersWith(m, ".ffn_gate_exps.weight")) == 0,
	}
	s.selects = m.Architecture() == "qwen4exp" && s.indexerSize > 0
	if embedding := embeddingShape(m); len(embedding) == 2 {
		s.vocabulary = embedding[1]
	}
	return s
}

func (s shape) latent() bool { return s.outerKeySize > 0 }

// maskBytes is the attention masks of one token of a pass. Sparse attention holds its own selection beside them.
func (s shape) maskBytes(chunk, tokens int) int64 {
	var bytes int64
	switch {
	case s.compresses:
		bytes = cells(tokens) * 3 / 2
	case s.indexerSize > 0:
		bytes = cells(tokens) * 7 / 2
	default:
		bytes = cells(tokens) * 2
	}
	if s.window > 0 {
		bytes += s.windowCells(tokens, chunk, 1) * 2
	}
	return bytes
}

// computeBytes estimates the compute buffer of a device that runs layers.
func (s shape) computeBytes(chunk, tokens int) int64 {
	activations := (3+2*s.streams)*s.width + max(s.expertValues(), 3*s.ffnWidth+s.width, s.attentionValues())
	return int64(chunk) * (4*activations + s.maskBytes(chunk, tokens))
}

// expertValues is the most that one token's routed experts hold at once.
func (s shape) expertValues() int64 {
	input := cmp.Or(s.expertInput, s.width)
	if s.gateless {
		return s.expertsUsed * max(2*input, s.expertWidth+input)
	}
	return s.expertsUsed * max(2*input, 3*s.expertWidth)
}

// attentionValues is the same for attention, where its heads are so large that it may hold more than the experts.
func (s shape) attentionValues() int64 {
	switch {
	case s.compresses:
		return s.heads * s.keySize * 5 / 2
	case s.latent():
		return s.heads * (s.keySize + s.valueSize + s.outerKeySize + s.outerValueSize)
	}
	return 0
}

// inputBytes estimates the host's compute buffer beside a card, from which a pass's inputs are copied.
func (s shape) inputBytes(chunk, tokens int) int64 {
	return int64(chunk) * (16*s.width + 2*cells(tokens))
}
