package synth

import "shale/engine/gguf"

const ropeSize = 64

// TinyDeepSeek3 has the architecture of DeepSeek V3, Kimi K2, GLM-4.7-Flash and Mistral Small 4: latent attention, a
// dense first layer, and routers with a sigmoid and a selection bias that choose within the best groups of experts.
func TinyDeepSeek3() Spec {
	s := tiny("Tiny deepseek2", deepSeek2)
	s.Layers = 5
	s.lowRank = 64
	s.layouts = s.layouts[1:2]
	return s
}

func (s Spec) deepSeek2Metadata(k keys) {
	k.count("leading_dense_block_count", 1)
	k.count("attention.q_lora_rank", s.lowRank)
	k.count("attention.kv_lora_rank", s.lowRank)
	k.count("attention.key_length", s.lowRank+ropeSize)
	k.count("attention.value_length", s.lowRank)
	k.count("attention.key_length_mla", s.headSize)
	k.count("attention.value_length_mla", s.headSize)
	k.count("rope.dimension_count", ropeSize)
	k.count("expert_group_count", 4)
	k.count("expert_group_used_count", 2)
	k.routing(gatingSigmoid)
}

// routing sets the keys of routers that have a selection bias, beside a shared expert.
func (k keys) routing(gating int64) {
	k.count("expert_shared_count", 1)
	k.count("expert_gating_func", gating)
	set(k, "expert_weights_norm", true)
	set(k, "expert_weights_scale", float32(1.5))
}

func (n *network) deepSeek2Layer(layer int) {
	n.norms("attn_norm", "ffn_norm")
	n.latentQueries()
	n.project("attn_kv_a_mqa", n.lowRank+ropeSize)
	n.filled("attn_kv_a_norm.weight", 1, n.lowRank)
	n.matrix("attn_k_b", gguf.F32, role{gain: 1}, n.headSize-ropeSize, n.lowRank, n.heads)
	n.matrix("attn_v_b", gguf.F32, role{gain: 1}, n.lowRank, n.headSize, n.heads)
	n.writeBack("attn_output", n.heads*n.headSize)
	if layer == 0 {
		n.dense("")
		return
	}
	n.selectionBias()
	n.sharedAndRouted(layer)
}

func (n *network) latentQueries() {
	n.project("attn_q_a", n.lowRank)
	n.filled("attn_q_a_norm.weight", 1, n.lowRank)
	n.matrix("attn_q_b", gguf.F32, role{gain: 1}, n.lowRank, n.heads*n.headSize)
}

func (n *network) sharedAndRouted(layer int) {
	n.dense("_shexp")
	n.router()
	n.routed(layer, role{gain: 1}, role{gain: 1, writes: true})
}

// TinyDeepSeek4 has experts whose SwiGLU is clamped, and hyper-connections. The first layer's experts are a hash of the
// token; the other routers score by the root of softplus, with a selection bias. Layers 2 and 3 compress their KV.
func TinyDeepSeek4() Spec {
	s := tiny("Tiny deepseek4", deepSeek4)
	s.headSize = 256 // llama.cpp crashes if it equals the indexer's
	s.Layers = 4
	s.window = tinyWindow
	s.lowRank = 64
	s.layouts = s.layouts[1:2]
	return s
}

// tinyClamp is so low that a tiny model's activations often pass it.
const tinyClamp = float32(0.75)

// compression is how many tokens of a V4 layer share a cell of its compressed KV, or 0 if it has none.
func compression(layer int) int32 { return [...]int32{0, 0, 4, 128}[layer%4] }

func (s Spec) deepSeek4Metadata(k keys) {
	k.count("attention.q_lora_rank", s.lowRank)
	k.count("attention.output_group_count", s.heads)
	k.count("attention.output_lora_rank", s.lowRank)
	k.count("attention.indexer.head_count", indexerHeads)
	k.count("attention.indexer.key_length", indexerSize)
	k.count("attention.indexer.top_k", s.AttendedTokens)
	set(k, "attention.compress_ratios", byLayer(s, compression))
	set(k, "attention.compress_rope_freq_base", float32(160000))
	k.count("rope.dimension_count", ropeSize)
	k.count("hyper_connection.count", streams)
	k.count("hyper_connection.sinkhorn_iterations", 2)
	set(k, "hyper_connection.epsilon", float32(1e-6))
	k.count("hash_layer_count", 1)
	set(k, "swiglu_clamp_exp", byLayer(s, func(int) float32 { return tinyClamp }))
	k.routing(gatingSqrtSoftplus)
}

func (n *network) deepSeek4Layer(layer int) {
	const mixes = (2 + streams) * streams
	n.norms("attn_norm", "ffn_norm")
	n.streamMixer("hc_attn", mixes, 3)
	n.streamMixer("hc_ffn", mixes, 3)
	n.deepSeek4Attention(int64(compression(layer)))
	if layer == 0 {
		n.global(func() { n.streamMixer("output_hc", streams, 1) })
		n.add("ffn_gate_tid2eid.weight", recipe{gguf.I32, hashes, float64(n.experts)}, n.used, n.tokens())
	} else {
		n.selectionBias()
	}
	n.sharedAndRouted(layer)
}

// streamMixer adds a hyper-connection of V4's.
func (n *network) streamMixer(name string, mixes, scales int64) {
	n.matrix(name+"_fn", gguf.F32, role{gain: .3}, streams*n.width, mixes)
	n.filled(name+"_base.weight", 0, mixes)
	n.filled(name+"_scale.weight", 1, scales)
}

func (n *network) deepSeek4Attention(ratio int64) {
	n.latentQueries()
	n.project("attn_kv", n.headSize)
	n.filled("attn_kv_a_norm.weight", 1, n.headSize)
	n.filled("attn_sinks.weight", 0, n.heads)
	n.matrix("attn_output_a", gguf.F32, role{gain: 1}, n.headSize, n.lowRank*n.heads)
	n.writeBack("attn_output_b", n.lowRank*n.heads)
	switch ratio {
	case 4: // whose cells overlap, and are chosen by an indexer
		n.compressor("attn_compressor", ratio, 2*n.headSize, n.headSize)
		n.compressor("indexer_compressor", ratio, 2*indexerSize, indexerSize)
		n.project("indexer.proj", indexerHeads)
		n.matrix("indexer.attn_q_b", gguf.F32, role{gain: 1}, n.lowRank, indexerHeads*indexerSize)
	case 128:
		n.compressor("attn_compressor", ratio, n.headSize, n.headSize)
	}
}

func (n *network) compressor(name string, ratio, rows, cellSize int64) {
	n.project(name+"_kv", rows)
	n.project(name+"_gate", rows)
	n.filled(name+"_ape.weight", 0, rows, ratio)
	n.filled(name+"_norm.weight", 1, cellSize)
}
