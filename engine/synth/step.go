package synth

// TinyStep35 has the architecture of Step 3.5. Its experts clamp the gate after the SiLU, where DeepSeek V4's clamp it
// before, and llama.cpp spells that out in four nodes.
func TinyStep35() Spec {
	s := tiny("Tiny step35", step35)
	s.Layers = 4
	s.window = tinyWindow
	s.layouts = s.layouts[1:2]
	return s
}

func (s Spec) stepMetadata(k keys) {
	set(k, "attention.sliding_window_pattern", byLayer(s, func(layer int) bool { return layer%attentionInterval != 0 }))
	set(k, "swiglu_clamp_exp", byLayer(s, func(int) float32 { return tinyClamp }))
	k.count("expert_shared_feed_forward_length", s.ffnWidth)
	k.routing(gatingSigmoid)
}

func (n *network) stepLayer(layer int) {
	n.norms("attn_norm", "ffn_norm")
	n.plainAttention()
	n.selectionBias()
	n.sharedAndRouted(layer)
}
