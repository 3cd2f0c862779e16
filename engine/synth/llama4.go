package synth

// TinyLlama4 weighs each route's input, not its result, so a token's experts do not share one row.
func TinyLlama4() Spec {
	s := tiny("Tiny llama4", llama4)
	s.Layers = 4
	s.layouts = s.layouts[1:2]
	return s
}

func (s Spec) llama4Metadata(k keys) {
	k.count("interleave_moe_layer_step", 1)
}

func (n *network) llama4Layer(layer int) {
	n.norms("attn_norm", "ffn_norm")
	n.plainAttention()
	n.sharedAndRouted(layer)
}
