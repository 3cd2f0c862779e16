package synth

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"shale/engine/gguf"
)

// routedWidth is how many leading dimensions of a tiny model's residual stream belong to the routers. The routers
// read nothing else and no layer writes there, which makes routing a function of the token.
const routedWidth = 32

// tensor is a tensor with the recipe for its weights.
type tensor struct {
	gguf.Tensor
	recipe
	zero  func(row, column int64) bool // which blocks are cleared; nil for none
	drift drift                        // of a walk
}

// role is a matrix's place in the network. It sets the size of the weights.
type role struct {
	full   float64 // the weights' root mean square in a full-size model, chosen for realistic routing
	gain   float64 // in a tiny model, the size of the output when the input has size 1
	writes bool    // the output goes into the residual stream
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
	n.embeddings()
	head := n.matrix("output", s.mix.output, role{full: .0185, gain: 2}, s.width, s.tokens())
	if s.tiny {
		ordinary, _ := bytePairs()
		head.zero = func(row, _ int64) bool { return row >= int64(len(ordinary)) }
	}
	n.input("output_hc", "output_norm")
	if s.hasTable() {
		n.ngramRows()
	}
	for layer := 0; layer < s.Layers && s.Head != HeadAlone; layer++ {
		n.layer(layer)
	}
	if s.headLayers() > 0 {
		n.head()
	}
	return n.list
}

func (n *network) embeddings() {
	r := recipe{gguf.F16, walk, 0}
	if n.tiny {
		r = recipe{gguf.BF16, noise, 1} // so that a short text reaches most experts
	}
	if n.family == gemma4 {
		r.scale /= math.Sqrt(float64(n.width)) // its graph multiplies them by that
	}
	n.add("token_embd.weight", r, n.width, n.tokens()).drift = n.drift
}

func (n *network) layer(layer int) {
	n.prefix = fmt.Sprintf("blk.%d.", layer)
	switch n.family {
	case qwen4Exp, qwen35MoE, qwen3Next, llama:
		n.qwenLayer(layer)
	case gptOSS:
		n.gptOSSLayer(layer)
	case gemma4:
		n.gemmaLayer(layer)
	case deepSeek2:
		n.deepSeek2Layer(layer)
	case deepSeek4:
		n.deepSeek4Layer(layer)
	case nemotron:
		n.nemotronLayer(layer)
	case step35:
		n.stepLayer(layer)
	case llama4:
		n.llama4Layer(layer)
	}
}

// global adds tensors that belong to no layer.
func (n *network) global(add func()) {
	prefix := n.prefix
	n.prefix = ""
	add()
	n.prefix = prefix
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
		return n.add(name+".weight", recipe{typ, noise, r.full / spread(typ)}, shape...)
	}
	if !strings.HasSuffix(name, "_exps") {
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

// project adds a matrix that reads the residual stream.
func (n *network) project(name string, rows int64) {
	n.matrix(name, n.denseType(name), role{full: .0186, gain: 1}, n.width, rows)
}

// writeBack adds the matrix that returns attention's or DeltaNet's result to the residual stream.
func (n *network) writeBack(name string, columns int64) {
	n.matrix(name, n.denseType(name), role{full: .00046, gain: .3, writes: true}, columns, n.width)
}

// plainAttention adds the four matrices that most architectures have.
func (n *network) plainAttention() {
	n.project("attn_k", n.kvHeads*n.headSize)
	n.project("attn_v", n.kvHeads*n.headSize)
	n.writeBack("attn_output", n.heads*n.headSize)
	n.project("attn_q", n.heads*n.headSize)
}

// norms adds norms of the residual stream that change no channel's weight.
func (n *network) norms(names ...string) {
	for _, name := range names {
		n.filled(name+".weight", 1, n.width)
	}
}

func (s Spec) mlpWidth() int64 { return cmp.Or(s.denseWidth, s.ffnWidth) }

// dense adds a layer's MLP, or with the suffix "_shexp" its shared expert.
func (n *network) dense(suffix string) {
	width := n.ffnWidth
	if suffix == "" {
		width = n.mlpWidth()
	}
	n.project("ffn_gate"+suffix, width)
	n.project("ffn_up"+suffix, width)
	n.matrix("ffn_down"+suffix, n.denseType("ffn_down"+suffix), role{full: .0046, gain: .5, writes: true}, width, n.width)
}

func (n *network) router() {
	if !n.tiny {
		n.matrix("ffn_gate_inp", n.mix.router, role{full: .02}, n.width, n.experts)
		return
	}
	// F32, because a backend rounds its input to the type of the weights.
	t := n.matrix("ffn_gate_inp", gguf.F32, role{gain: 1}, n.width, n.experts)
	t.zero = func(_, column int64) bool { return column >= routedWidth }
}

// selectionBias adds the bias with which a router chooses experts, but does not weigh them. It is as large as the
// differences between the scores.
func (n *network) selectionBias() {
	n.add("exp_probs_b.bias", recipe{gguf.F32, noise, 0.1}, n.experts)
}

func (n *network) routed(layer int, up, down role) {
	l := n.layouts[layer%len(n.layouts)]
	width := cmp.Or(n.latentWidth, n.width)
	names := []string{"ffn_gate_exps", "ffn_up_exps"}
	if l.gateless {
		names = names[1:]
	}
	if l.fused {
		names = nil
		n.matrix("ffn_gate_up_exps", l.up, up, width, 2*n.ffnWidth, n.experts)
	}
	for _, name := range names {
		n.matrix(name, l.up, up, width, n.ffnWidth, n.experts)
		if l.scaled {
			n.expertScales(name)
		}
	}
	n.matrix("ffn_down_exps", l.down, down, n.ffnWidth, width, n.experts)
}

// expertScales adds a scale for each expert's product. They differ in sign too, so that another expert's shows.
func (n *network) expertScales(product string) {
	n.add(product+".scale", recipe{gguf.F32, noise, 1}, n.experts)
}
