package vision

import (
	"math"
	"slices"

	"shale/engine/ggml"
	"shale/engine/gguf"
)

// tensorsPerLayer bounds what a layer adds to a graph, with a deepstack projector, unused attempts and its weights.
const tensorsPerLayer = 96

// network is the transformer's graph for one number of patches.
type network struct {
	*File
	*ggml.Builder
	device  ggml.Device
	weights map[string]*ggml.Tensor

	pixels, positions *ggml.Tensor
	nearest, shares   [corners]*ggml.Tensor
}

// build describes the whole pass, and returns its rows.
func (n *network) build(patches int64) *ggml.Tensor {
	x := n.embed(patches)
	var deep []*ggml.Tensor
	for layer := range n.layers {
		name := layerName(layer)
		x = n.Add(n.attend(name, n.norm(name+"ln1", x)), x)
		x = n.Add(n.feed(name+"ffn_up", name+"ffn_down", n.norm(name+"ln2", x)), x)
		if name := deepstackName(layer); slices.Contains(n.deepstack, layer) {
			deep = append(deep, n.feed(name+"fc1", name+"fc2", n.norm(name+"norm", n.merged(x))))
		}
	}
	x = n.merged(n.norm(lastNorm, x))
	if n.Projector == idefics3 {
		return n.Product(n.weights[ideficsOut+".weight"], x)
	}
	x = n.feed("mm.0", "mm.2", x)
	for _, features := range deep {
		x = n.Join(x, features)
	}
	return x
}

func (n *network) embed(patches int64) *ggml.Tensor {
	n.pixels = n.Input(gguf.F32, int64(channels*n.patch*n.patch), patches)
	x := n.linear(patchWeights, n.pixels)
	if n.Projector == qwen {
		x, n.positions = n.Add(x, n.Product(n.weights[secondFrame], n.pixels)), n.Input(gguf.I32, 4*patches, 1)
	}
	for c := range corners {
		n.nearest[c], n.shares[c] = n.Input(gguf.I32, patches, 1), n.Input(gguf.F32, 1, patches)
		x = n.Add(x, n.Mul(n.Rows(n.weights[positionTable], n.nearest[c]), n.shares[c]))
	}
	return x
}

func (n *network) attend(layer string, x *ggml.Tensor) *ggml.Tensor {
	size := n.width / n.heads
	heads := func(t *ggml.Tensor, part int64) *ggml.Tensor { return n.Heads(t, part*n.width, size, n.heads) }
	var q, k, v *ggml.Tensor
	if n.Projector == qwen {
		all := n.linear(layer+"attn_qkv", x)
		q, k, v = n.Rotate(heads(all, 0), n.positions), n.Rotate(heads(all, 1), n.positions), heads(all, 2)
	} else {
		q, k, v = heads(n.linear(layer+"attn_q", x), 0), heads(n.linear(layer+"attn_k", x), 0), heads(n.linear(layer+"attn_v", x), 0)
	}
	return n.linear(layer+"attn_out", n.Attend(n.device, q, k, v, float32(1/math.Sqrt(float64(size)))))
}

func (n *network) feed(up, down string, x *ggml.Tensor) *ggml.Tensor {
	return n.linear(down, n.GELU(n.linear(up, x)))
}

func (n *network) linear(name string, x *ggml.Tensor) *ggml.Tensor {
	return n.Add(n.Product(n.weights[name+".weight"], x), n.weights[name+".bias"])
}

func (n *network) norm(name string, x *ggml.Tensor) *ggml.Tensor {
	return n.Add(n.Mul(n.Norm(x, n.epsilon), n.weights[name+".weight"]), n.weights[name+".bias"])
}

// merged has a row for each token, made of its patches.
func (n *network) merged(x *ggml.Tensor) *ggml.Tensor {
	return n.Reshape(x, n.width*int64(n.merge*n.merge))
}

// fill copies a picture into a graph that has its memory.
func (n *network) fill(ops *ggml.Operations, in input) {
	ggml.Write(ops, n.pixels, 0, in.pixels)
	if n.positions != nil {
		ggml.Write(ops, n.positions, 0, in.positions)
	}
	for c := range corners {
		ggml.Write(ops, n.nearest[c], 0, in.nearest[c])
		ggml.Write(ops, n.shares[c], 0, in.shares[c])
	}
}
