package synth

import "shale/engine/gguf"

// keys is the metadata under an architecture's name.
type keys struct {
	*gguf.Metadata
	family family
}

func set[T gguf.Value](k keys, key string, value T) {
	gguf.Set(k.Metadata, string(k.family)+"."+key, value)
}

func (k keys) count(key string, n int64) { set(k, key, uint32(n)) }

// byLayer returns a value for each layer.
func byLayer[T any](s Spec, value func(layer int) T) []T {
	values := make([]T, s.Layers)
	for layer := range values {
		values[layer] = value(layer)
	}
	return values
}

// The values of the key expert_gating_func.
const (
	gatingSigmoid      = 2
	gatingSqrtSoftplus = 4
)

func (s Spec) metadata() gguf.Metadata {
	var m gguf.Metadata
	gguf.Set(&m, "general.architecture", string(s.family))
	gguf.Set(&m, "general.name", s.name)
	k := keys{&m, s.family}
	s.commonMetadata(k)
	switch s.family {
	case qwen4Exp, qwen35MoE, qwen3Next:
		s.qwenMetadata(k)
	case llama:
	case gptOSS:
		s.gptOSSMetadata(k)
	case gemma4:
		s.gemmaMetadata(k)
	case deepSeek2:
		s.deepSeek2Metadata(k)
	case deepSeek4:
		s.deepSeek4Metadata(k)
	case nemotron:
		s.nemotronMetadata(k)
	case step35:
		s.stepMetadata(k)
	case llama4:
		s.llama4Metadata(k)
	}
	s.setTokenizer(&m)
	return m
}

// commonMetadata sets the keys that all architectures read. Their own functions replace some.
func (s Spec) commonMetadata(k keys) {
	k.count("block_count", int64(s.Layers+s.headLayers()))
	if s.headLayers() > 0 {
		k.count("nextn_predict_layers", int64(s.headLayers()))
	}
	k.count("context_length", s.ContextTokens)
	k.count("embedding_length", s.width)
	k.count("vocab_size", s.tokens())
	k.count("attention.head_count", s.heads)
	k.count("attention.head_count_kv", s.kvHeads)
	k.count("attention.key_length", s.headSize)
	k.count("attention.value_length", s.headSize)
	k.count("expert_count", s.experts)
	k.count("expert_used_count", s.used)
	set(k, "attention.layer_norm_rms_epsilon", float32(1e-6))
	set(k, "rope.freq_base", float32(1e7))
	if s.Pictures {
		set(k, "rope.freq_base", float32(20))
	}
	if !s.family.isQwen() {
		k.count("feed_forward_length", s.mlpWidth())
	}
	if s.family != llama {
		k.count("expert_feed_forward_length", s.ffnWidth)
	}
	if s.window > 0 {
		k.count("attention.sliding_window", s.window)
	}
}
