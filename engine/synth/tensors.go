package synth

import (
	"fmt"
	"math"

	"shale/engine/gguf"
)

// routedWidth is how many leading dimensions of a tiny model's residual stream belong to the routers. The routers
// read nothing else and no layer writes there, which makes routing a function of the token.
const routedWidth = 32

// tensor is a tensor with the recipe for its weights.
type tensor struct {
	gguf.Tensor
	recipe
	zero func(row, column int64) bool // which blocks are cleared; nil for none
}

// role is a matrix's place in the network. It sets the size of the weights.
type role struct {
	flagship float64 // the weights' root mean square in the flagship, chosen for realistic routing
	gain     float64 // in a tiny model, the size of the output when the input has size 1
	writes   bool    // the output goes into the residual stream
}

// network collects a model's tensors.
type network struct {
	Spec
	prefix string
	list   []tensor
	dealt  map[string]int // how many of each class of the mix's dense matrices there are so far
}

func (s Spec) tensors() []tensor {
	n := &network{Spec: s, dealt: map[string]int{}}
	embedding := recipe{gguf.F16, walk, 0}
	if s.tiny {
		embedding = recipe{gguf.BF16, noise, 1} // so that a short text reaches most experts
	}
	n.add("token_embd.weight", embedding, s.width, s.tokens())
	head := n.matrix("output", s.mix.output, role{flagship: .0185, gain: 2}, s.width, s.tokens())
	if s.tiny {
		ordinary, _ := bytePairs()
		head.zero = func(row, _ int64) bool { return row >= int64(len(ordinary)) }
	}
	n.input("output_hc", "output_norm")
	if s.hasTable() {
		n.ngramRows()
	}
	for layer := 0; layer < s.Layers && s.Head != HeadAlone; layer++ {
		n.prefix = fmt.Sprintf("blk.%d.", layer)
		if s.hasTable() && layer == ngramLayer {
			n.ngramMixer()
		}
		n.input("hc_attn", "attn_norm")
		if s.attends(layer) {
			n.attention()
		} else {
			n.deltaNet()
		}
		n.feedForward(layer)
	}
	if s.headLayers() > 0 {
		n.head()
	}
	return n.list
}

// add appends a tensor. The pointer is good until the next call.
func (n *network) add(name string, r recipe, shape ...int64) *tensor {
	n.list = append(n.list, tensor{Tensor: gguf.Tensor{Name: n.prefix + name, Type: r.typ, Shape: shape}, recipe: r})
	return &n.list[len(n.list)-1]
}

func (n *network) filled(name string, value float64, shape ...int64) {
	n.add(name, recipe{gguf.F32, constant, value}, shape...)
}

func (n *network) matrix(name string, typ gguf.Type, r role, shape ...int64) *tensor {
	if !n.tiny {
		return n.add(name+".weight", recipe{typ, noise, r.flagship / spread(typ)}, shape...)
	}
	if len(shape) < 3 {
		typ = gguf.F32 // software Vulkan takes minutes to compile a quantized product for every size of pass
	}
	if r.writes && n.Head != NoHead {
		r.gain *= quietGain
	}
	t := n.add(name+".weight", recipe{typ, noise, r.gain / math.Sqrt(float64(shape[0])) / spread(typ)}, shape...)
	if width := n.width; r.writes {
		t.zero = func(row, _ int64) bool { return row%width < routedWidth }
	}
	return t
}

// input adds what feeds a block from the residual stream: a hyper-connection in qwen4exp, otherwise a norm.
func (n *network) input(connection, norm string) {
	if n.family != qwen4Exp {
		n.filled(norm+".weight", 1, n.width)
		return
	}
	n.mixer(connection)
	if n.prefix != "" {
		n.matrix(connection+"_inject", gguf.BF16, role{flagship: .005, gain: .5}, streams*n.width, streams)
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
	n.matrix(connection+"_down", gguf.BF16, role{flagship: .005, gain: .5}, wide, n.lowRank)
	n.matrix(connection+"_up", gguf.BF16, role{flagship: .005, gain: .5, writes: true}, n.lowRank, wide)
}

// project adds a matrix that reads the residual stream.
func (n *network) project(name string, rows int64) {
	n.matrix(name, n.denseType(name), role{flagship: .0186, gain: 1}, n.width, rows)
}

// writeBack adds the matrix that returns attention's or DeltaNet's result to the residual stream.
func (n *network) writeBack(name string, columns int64) {
	n.matrix(name, n.denseType(name), role{flagship: .00046, gain: .3, writes: true}, columns, n.width)
}

func (n *network) attention() {
	queries := n.heads * n.headSize
	n.project("attn_k", n.kvHeads*n.headSize)
	n.project("attn_v", n.kvHeads*n.headSize)
	n.writeBack("attn_output", queries)
	if n.family == llama {
		n.project("attn_q", queries)
		return
	}
	n.project("attn_q", 2*queries) // with the output gate
	sharpness := 1.0
	if n.Pictures {
		sharpness = 3
	}
	n.filled("attn_q_norm.weight", sharpness, n.headSize)
	n.filled("attn_k_norm.weight", 1, n.headSize)
	if n.family == qwen4Exp {
		n.matrix("indexer.q_proj", gguf.BF16, role{flagship: .02, gain: 1}, n.width, indexerHeads*indexerSize)
		n.matrix("indexer.k_proj", gguf.BF16, role{flagship: .02, gain: 1}, n.width, indexerSize)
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
	if gates := (role{flagship: .02, gain: 1}); n.family == qwen3Next {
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
	n.routed(n.layouts[layer%len(n.layouts)])
}

func (n *network) dense(suffix string) {
	n.project("ffn_gate"+suffix, n.ffnWidth)
	n.project("ffn_up"+suffix, n.ffnWidth)
	n.matrix("ffn_down"+suffix, n.denseType("ffn_down"+suffix), role{flagship: .0046, gain: .5, writes: true}, n.ffnWidth, n.width)
}

func (n *network) router() {
	if !n.tiny {
		n.matrix("ffn_gate_inp", gguf.BF16, role{flagship: .02}, n.width, n.experts)
		return
	}
	// F32, because a backend rounds its input to the type of the weights.
	t := n.matrix("ffn_gate_inp", gguf.F32, role{gain: 1}, n.width, n.experts)
	t.zero = func(_, column int64) bool { return column >= routedWidth }
}

func (n *network) routed(l expertLayout) {
	up, down := role{flagship: .0244, gain: 1}, role{flagship: .0122, gain: 1.5, writes: true}
	if n.family == qwen4Exp {
		up.gain = 2 // a hyper-connection halves its input
	}
	if l.fused {
		n.matrix("ffn_gate_up_exps", l.up, up, n.width, 2*n.ffnWidth, n.experts)
	} else {
		if !l.gateless {
			n.matrix("ffn_gate_exps", l.up, up, n.width, n.ffnWidth, n.experts)
		}
		n.matrix("ffn_up_exps", l.up, up, n.width, n.ffnWidth, n.experts)
	}
	n.matrix("ffn_down_exps", l.down, down, n.ffnWidth, n.width, n.experts)
}
