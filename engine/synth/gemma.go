package synth

import (
	"math"

	"shale/engine/gguf"
)

// TinyGemma4 has experts with GeGLU and a scale after down, beside a dense MLP. Its routers have an input of their
// own. Gate and up are fused, but in layers 1 and 3, where each has a scale. Most layers attend through a sliding
// window, with more and smaller heads than the others.
func TinyGemma4() Spec {
	s := tiny("Tiny gemma4", gemma4)
	s.Layers = 4
	s.window = tinyWindow
	s.layouts = []expertLayout{{up: gguf.Q4_K, down: gguf.Q8_0, fused: true}, {up: gguf.Q4_K, down: gguf.Q8_0, scaled: true}}
	return s
}

func gemmaSlides(layer int) bool { return (layer+1)%attentionInterval != 0 }

// gemmaHeads returns the number and the size of a layer's KV heads.
func (s Spec) gemmaHeads(layer int) (count, size int64) {
	if gemmaSlides(layer) {
		return min(4*s.kvHeads, s.heads), s.headSize / 2
	}
	return s.kvHeads, s.headSize
}

func (s Spec) gemmaMetadata(k keys) {
	set(k, "attention.sliding_window_pattern", byLayer(s, gemmaSlides))
	set(k, "attention.head_count_kv", byLayer(s, func(layer int) int32 {
		count, _ := s.gemmaHeads(layer)
		return int32(count)
	}))
	_, slidingSize := s.gemmaHeads(0)
	k.count("attention.key_length_swa", slidingSize)
	k.count("attention.value_length_swa", slidingSize)
	k.count("rope.dimension_count_swa", slidingSize)
	k.count("rope.dimension_count", s.headSize)
	k.count("embedding_length_per_layer_input", 0)
	set(k, "final_logit_softcapping", float32(30))
}

func (n *network) gemmaLayer(layer int) {
	if layer == 0 {
		n.global(func() { n.filled("rope_freqs.weight", 1, n.headSize/2) })
	}
	kvHeads, headSize := n.gemmaHeads(layer)
	n.norms("attn_norm")
	n.project("attn_q", n.heads*headSize)
	n.project("attn_k", kvHeads*headSize)
	if gemmaSlides(layer) { // the other layers take their keys for values
		n.project("attn_v", kvHeads*headSize)
	}
	n.writeBack("attn_output", n.heads*headSize)
	n.filled("attn_q_norm.weight", 1/math.Sqrt(float64(headSize)), headSize) // the graph does not scale the scores
	n.filled("attn_k_norm.weight", 1, headSize)
	n.filled("post_attention_norm.weight", 0.2, n.width)

	n.norms("ffn_norm", "post_ffw_norm_2")
	n.dense("")
	n.filled("post_ffw_norm_1.weight", 0.5, n.width)
	n.filled("post_ffw_norm.weight", 0.5, n.width)

	n.filled("ffn_gate_inp.scale", math.Sqrt(float64(n.width)), n.width)
	n.router()
	// The experts' input is so unlike the router's that it would guess nothing.
	n.add("pre_ffw_norm_2.weight", recipe{gguf.F32, noise, 1}, n.width)
	n.routed(layer, role{gain: 1}, role{gain: 1, writes: true})
	n.expertScales("ffn_down_exps")
}
