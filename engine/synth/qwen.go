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

func (s Spec) qwenMetadata(k keys) {
	k.count("expert_shared_feed_forward_length", s.ffnWidth)
	k.count("full_attention_interval", attentionInterval)
	k.count("ssm.conv_kernel", convKernel)
	k.count("ssm.inner_size", stateSize*s.valueHeads)
	k.count("ssm.state_size", stateSize)
	k.count("ssm.time_step_rank", s.valueHeads)
	k.count("ssm.group_count", s.keyHeads)
	k.count("rope.dimension_count", 64)
	set(k, "rope.dimension_sections", []int32{11, 11, 10, 0})
	if s.family == qwen4Exp {
		k.count("hyper_connection.count", streams)
		k.count("hyper_connection.low_rank", s.lowRank)
		k.count("attention.indexer.head_count", indexerHeads)
		k.count("attention.indexer.key_length", indexerSize)
		k.count("attention.indexer.top_k", s.AttendedTokens)
		set(k, "attention.compress_ratios", s.compressRatios())
	}
	if s.hasTable() {
		s.setTable(k.Metadata)
	}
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

// qwenLayer also serves the llama architecture, whose layers are a part of Qwen's.
func (n *network) qwenLayer(layer int) {
	if n.hasTable() && layer == ngramLayer {
		n.ngramMixer()
	}
	n.input("hc_attn", "attn_norm")
	if n.attends(layer) {
		n.attention()
	} else {
		n.deltaNet()
	}
	n.feedForward(layer)
}

// input adds what feeds a block from the residual stream: a hyper-connection in qwen4exp, otherwise a norm.
func (n *network) input(connection, norm string) {
	if n.family != qwen4Exp {
		n.norms(norm)
		return
	}
	n.mixer(connection)
	if n.prefix != "" {
		n.matrix(connection+"_inject", gguf.BF16, role{full: .005, gain: .5}, streams*n.width, streams)
	}
}

// mixer adds the part of a hyper-connection that merges the streams.
func (n *network) mixer(connection string) {
	wide := streams * n.width
	if connection == "hc_ffn" && !n.tiny {
		n.add(connection+"_norm.weight", recipe{gguf.F32, gains, gainSpread}, wide)
	} else {
		n.filled(connection+"_norm.weight", 1, wide)
	}
	n.matrix(connection+"_down", gguf.BF16, role{full: .005, gain: .5}, wide, n.lowRank)
	n.matrix(connection+"_up", gguf.BF16, role{full: .005, gain: .5, writes: true}, n.lowRank, wide)
}

func (n *network) attention() {
	if n.family == llama {
		n.plainAttention()
		return
	}
	queries := n.heads * n.headSize
	n.project("attn_k", n.kvHeads*n.headSize)
	n.project("attn_v", n.kvHeads*n.headSize)
	n.writeBack("attn_output", queries)
	n.project("attn_q", 2*queries) // with the output gate
	sharpness := 1.0
	if n.Pictures {
		sharpness = 3
	}
	n.filled("attn_q_norm.weight", sharpness, n.headSize)
	n.filled("attn_k_norm.weight", 1, n.headSize)
	if n.family == qwen4Exp {
		n.matrix("indexer.q_proj", gguf.BF16, role{full: .02, gain: 1}, n.width, indexerHeads*indexerSize)
		n.matrix("indexer.k_proj", gguf.BF16, role{full: .02, gain: 1}, n.width, indexerSize)
		n.filled("indexer.q_norm.weight", 1, indexerSize)
		n.filled("indexer.k_norm.weight", 1, indexerSize)
	}
}

func (n *network) deltaNet() {
	keys, values := stateSize*n.keyHeads, stateSize*n.valueHeads
	n.project("attn_qkv", 2*keys+values)
	n.project("attn_gate", values)
	n.filled("ssm_conv1d.weight", 1.0/convKernel, convKernel, 2*keys+values)
	n.filled("ssm_dt.bias", 0, n.valueHeads)
	n.filled("ssm_a", -1, n.valueHeads)
	if gates := (role{full: .02, gain: 1}); n.family == qwen3Next {
		n.matrix("ssm_ba", gguf.BF16, gates, n.width, 2*n.valueHeads)
	} else {
		n.matrix("ssm_beta", gguf.BF16, gates, n.width, n.valueHeads)
		n.matrix("ssm_alpha", gguf.BF16, gates, n.width, n.valueHeads)
	}
	n.filled("ssm_norm.weight", 1, stateSize)
	n.writeBack("ssm_out", values)
}

func (n *network) feedForward(layer int) {
	if n.family == llama {
		n.input("", "ffn_norm")
	} else {
		n.input("hc_ffn", "post_attention_norm")
		n.filled("ffn_gate_inp_shexp.weight", 0, n.width)
		n.dense("_shexp")
	}
	if n.experts == 0 {
		n.dense("")
		return
	}
	n.router()
	up := role{full: .0244, gain: 1}
	if n.family == qwen4Exp {
		up.gain = 2 // a hyper-connection halves its input
	}
	n.routed(layer, up, role{full: .0122, gain: 1.5, writes: true})
}
