package synth

import "shale/engine/gguf"

const gptOSSLayers = 36

// GPTOSS120B has the shapes and types of ggml-org's file of gpt-oss-120b, and takes 64 GB. Its drift and its routers'
// bias are fitted to a trace of the real model; docs/performance.md compares the two.
func GPTOSS120B() Spec {
	return Spec{
		Layers: gptOSSLayers, name: "Synthetic gpt-oss-120b", family: gptOSS,
		width: 2880, vocabulary: 201088, ContextTokens: 131072, heads: 64, kvHeads: 8, headSize: 64, window: 128,
		experts: 128, used: 4, ffnWidth: 2880, layouts: []expertLayout{{up: gguf.MXFP4, down: gguf.MXFP4}},
		mix:   Mix{Name: "gpt-oss-120b", others: shares{{gguf.Q8_0, 1}}, router: gguf.F32, output: gguf.Q8_0},
		drift: drift{share: 0.55, correlation: 0.94},
	}
}

// TinyGPTOSS has a bias in its routers and after each of its experts' products. Every other layer attends through
// a sliding window.
func TinyGPTOSS() Spec {
	s := tiny("Tiny gpt-oss", gptOSS)
	s.Layers = 4
	s.window = tinyWindow
	s.ffnWidth = 96 // like the real width, no multiple of 64
	s.layouts = GPTOSS120B().layouts
	return s
}

func (s Spec) gptOSSMetadata(k keys) {
	set(k, "rope.freq_base", float32(150000))
}

func (n *network) gptOSSLayer(layer int) {
	n.norms("attn_norm")
	n.plainAttention()
	n.filled("attn_q.bias", 0, n.heads*n.headSize)
	n.filled("attn_k.bias", 0, n.kvHeads*n.headSize)
	n.filled("attn_v.bias", 0, n.kvHeads*n.headSize)
	n.filled("attn_output.bias", 0, n.width)
	n.filled("attn_sinks.weight", 0, n.heads)
	if n.tiny {
		n.norms("post_attention_norm")
	} else {
		n.add("post_attention_norm.weight", recipe{gguf.F32, gains, gainSpread}, n.width)
	}

	n.router()
	n.bias("ffn_gate_inp", role{full: .6, gain: .4}, n.experts)
	// In the tiny model, some results of gate and up pass the activation's limit of 7.
	n.routed(layer, role{full: .023, gain: 3}, role{full: .0014, gain: .15, writes: true})
	n.bias("ffn_gate_exps", role{full: .1, gain: 2}, n.ffnWidth, n.experts)
	n.bias("ffn_up_exps", role{full: .1, gain: 2}, n.ffnWidth, n.experts)
	n.bias("ffn_down_exps", role{full: .01, gain: .5, writes: true}, n.width, n.experts)
}

// bias adds a product's bias, whose size is the role's.
func (n *network) bias(product string, r role, shape ...int64) {
	if !n.tiny {
		n.add(product+".bias", recipe{gguf.F32, noise, r.full}, shape...)
		return
	}
	t := n.add(product+".bias", recipe{gguf.F32, noise, r.gain}, shape...)
	if r.writes {
		t.zero = func(_, column int64) bool { return column < routedWidth }
	}
}
