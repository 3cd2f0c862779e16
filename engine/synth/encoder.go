package synth

import (
	"context"
	"fmt"
	"math"

	"shale/engine/gguf"
)

// Encoder describes a picture encoder with Qwen's projector. Start from one of the constructors.
type Encoder struct {
	Deepstack []int // the layers that have a projector of their own, as in Qwen3-VL
	// Unplaced leaves the table of learned positions zero, for comparing with versions of libmtmd that stretch it
	// otherwise than transformers does.
	Unplaced bool

	layers                       int
	width, ffnWidth, heads, side int64
	outWidth                     int64
	pooled                       bool
}

// FlagshipEncoder has the shapes and types of Qwen3.8-Flash-Next's mmproj file, and takes 0.9 GB.
func FlagshipEncoder() Encoder {
	return Encoder{layers: 27, width: 1152, ffnWidth: 4304, heads: 16, side: 48, outWidth: Flagship(Mix{}).width, pooled: true}
}

// TinyEncoder fits the tiny Qwen models whose Spec has Pictures set. Its heads have the flagship's odd size.
func TinyEncoder() Encoder {
	return Encoder{layers: 2, width: 144, ffnWidth: 208, heads: 2, side: 12, outWidth: TinyQwen4Exp().width}
}

// Reader is a tiny language model that takes the encoder's rows.
func (e Encoder) Reader() Spec {
	s := TinyQwen35MoE()
	s.Layers, s.Pictures, s.width = attentionInterval, true, e.outWidth
	return s
}

const patchSide = 16

// WriteEncoder generates the mmproj file at path, whole or not at all. The same Encoder gives the same bytes.
func WriteEncoder(ctx context.Context, path string, e Encoder) error {
	tensors := e.tensors()
	weights := newFiller(tensors, e.pooled)
	weights.poolBlocks = 1 << 21 // package vision keeps transformers' results for these very weights
	d := gguf.Draft{Scratch: true, Weights: weights.write}
	for _, t := range tensors {
		d.Tensors = append(d.Tensors, t.Tensor)
	}
	m := &d.Metadata
	count := func(key string, n int64) { gguf.Set(m, "clip.vision."+key, uint32(n)) }
	gguf.Set(m, "general.architecture", "clip")
	gguf.Set(m, "general.type", "mmproj")
	gguf.Set(m, "clip.has_vision_encoder", true)
	gguf.Set(m, "clip.projector_type", "qwen3vl_merger")
	gguf.Set(m, "clip.use_gelu", true)
	count("block_count", int64(e.layers))
	count("embedding_length", e.width)
	count("feed_forward_length", e.ffnWidth)
	count("attention.head_count", e.heads)
	count("image_size", e.side*patchSide)
	count("patch_size", patchSide)
	count("projection_dim", e.outWidth)
	count("spatial_merge_size", 2)
	gguf.Set(m, "clip.vision.attention.layer_norm_epsilon", float32(1e-6))
	gguf.Set(m, "clip.vision.image_mean", []float32{0.5, 0.5, 0.5})
	gguf.Set(m, "clip.vision.image_std", []float32{0.5, 0.5, 0.5})
	return d.Write(ctx, path, nil)
}

// tensors gives every part a weight in the result, so that a comparison notices any that is wrong.
func (e Encoder) tensors() []tensor {
	n, merged := &network{}, 4*e.width
	vector := func(name string, size int64) { n.add(name, recipe{gguf.F32, noise, 0.25}, size) }
	norm := func(name string, size int64) {
		n.add(name+".weight", recipe{gguf.F32, gains, gainSpread}, size)
		vector(name+".bias", size)
	}
	linear := func(name string, in, out int64) {
		n.add(name+".weight", recipe{gguf.BF16, noise, 1 / math.Sqrt(float64(in))}, in, out)
		vector(name+".bias", out)
	}
	for _, frame := range []string{"v.patch_embd.weight", "v.patch_embd.weight.1"} {
		n.add(frame, recipe{gguf.F32, noise, 0.05}, patchSide, patchSide, 3, e.width)
	}
	vector("v.patch_embd.bias", e.width)
	table := recipe{gguf.F32, noise, 1}
	if e.Unplaced {
		table = recipe{gguf.F32, constant, 0}
	}
	n.add("v.position_embd.weight", table, e.width, e.side*e.side)
	for layer := range e.layers {
		name := fmt.Sprintf("v.blk.%d.", layer)
		norm(name+"ln1", e.width)
		linear(name+"attn_qkv", e.width, 3*e.width)
		linear(name+"attn_out", e.width, e.width)
		norm(name+"ln2", e.width)
		linear(name+"ffn_up", e.width, e.ffnWidth)
		linear(name+"ffn_down", e.ffnWidth, e.width)
	}
	norm("v.post_ln", e.width)
	linear("mm.0", merged, merged)
	linear("mm.2", merged, e.outWidth)
	for _, layer := range e.Deepstack {
		name := fmt.Sprintf("v.deepstack.%d.", layer)
		norm(name+"norm", merged)
		linear(name+"fc1", merged, merged)
		linear(name+"fc2", merged, e.outWidth)
	}
	return n.list
}
