package synth

import "shale/engine/gguf"

// What every generated Qwen model shares with the real ones.
const (
	attentionInterval = 4   // every fourth layer attends; the others are Gated DeltaNet
	stateSize         = 128 // of a DeltaNet head
	convKernel        = 4
	streams           = 4 // of the hyper-connections
	indexerHeads      = 4
	indexerSize       = 128
)

func (s Spec) attends(layer int) bool {
	return s.family == llama || (layer+1)%attentionInterval == 0 || layer == s.Layers
}

func (s Spec) metadata() gguf.Metadata {
	var m gguf.Metadata
	prefix := string(s.family) + "."
	count := func(key string, n int64) { gguf.Set(&m, prefix+key, uint32(n)) }

	gguf.Set(&m, "general.architecture", string(s.family))
	gguf.Set(&m, "general.name", s.name)
	count("block_count", int64(s.Layers+s.headLayers()))
	if s.headLayers() > 0 {
		count("nextn_predict_layers", int64(s.headLayers()))
	}
	count("context_length", s.ContextTokens)
	count("embedding_length", s.width)
	count("vocab_size", s.tokens())
	count("attention.head_count", s.heads)
	count("attention.head_count_kv", s.kvHeads)
	count("attention.key_length", s.headSize)
	count("attention.value_length", s.headSize)
	count("expert_count", s.experts)
	count("expert_used_count", s.used)
	gguf.Set(&m, prefix+"attention.layer_norm_rms_epsilon", float32(1e-6))
	gguf.Set(&m, prefix+"rope.freq_base", float32(1e7))
	if s.Pictures {
		gguf.Set(&m, prefix+"rope.freq_base", float32(20))
	}
	if s.family == llama {
		count("feed_forward_length", s.ffnWidth)
	} else {
		count("expert_feed_forward_length", s.ffnWidth)
		count("expert_shared_feed_forward_length", s.ffnWidth)
		count("full_attention_interval", attentionInterval)
		count("ssm.conv_kernel", convKernel)
		count("ssm.inner_size", stateSize*s.valueHeads)
		count("ssm.state_size", stateSize)
		count("ssm.time_step_rank", s.valueHeads)
		count("ssm.group_count", s.keyHeads)
		count("rope.dimension_count", 64)
		gguf.Set(&m, prefix+"rope.dimension_sections", []int32{11, 11, 10, 0})
	}
	if s.family == qwen4Exp {
		count("hyper_connection.count", streams)
		count("hyper_connection.low_rank", s.lowRank)
		count("attention.indexer.head_count", indexerHeads)
		count("attention.indexer.key_length", indexerSize)
		count("attention.indexer.top_k", s.attendedTokens)
		gguf.Set(&m, prefix+"attention.compress_ratios", s.compressRatios())
	}
	if s.hasTable() {
		s.setTable(&m)
	}
	s.setTokenizer(&m)
	return m
}

// compressRatios gives each layer's number of cells in a block of the sparse indexer.
func (s Spec) compressRatios() []int32 {
	var ratios []int32
	for layer := range s.Layers + s.headLayers() {
		ratios = append(ratios, 0)
		if s.attends(layer) {
			ratios[layer] = 4
		}
	}
	return ratios
}
