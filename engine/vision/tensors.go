package vision

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"shale/engine/gguf"
)

// The names of the tensors outside the layers.
const (
	patchWeights  = "v.patch_embd"
	secondFrame   = "v.patch_embd.weight.1" // Qwen's kernel for the second frame of a video; a picture is both
	positionTable = "v.position_embd.weight"
	lastNorm      = "v.post_ln"
	ideficsOut    = "mm.model.fc"
)

func layerName(layer int64) string     { return fmt.Sprintf("v.blk.%d.", layer) }
func deepstackName(layer int64) string { return fmt.Sprintf("v.deepstack.%d.", layer) }

// inventory moves a file's tensors to the File as it checks them. It keeps the first error.
type inventory struct {
	*File
	left map[string]gguf.Tensor
	err  error
}

// readTensors finds every tensor of the graph. One left over is a part that the graph would silently leave out.
func (f *File) readTensors(header *gguf.Model) error {
	v := inventory{File: f, left: map[string]gguf.Tensor{}}
	for _, t := range header.Tensors {
		v.left[t.Name] = t
	}
	pixels, merged := int64(channels*f.patch*f.patch), f.width*int64(f.merge*f.merge)
	v.linear(patchWeights, pixels, f.width)
	v.take(positionTable, f.width, int64(f.side*f.side))
	for layer := range f.layers {
		v.layer(layerName(layer))
		if name := deepstackName(layer); f.Projector == qwen && v.left[name+"norm.weight"].Name != "" {
			f.deepstack = append(f.deepstack, layer)
			v.norm(name+"norm", merged)
			v.linear(name+"fc1", merged, merged)
			v.linear(name+"fc2", merged, f.outWidth)
		}
	}
	v.norm(lastNorm, f.width)
	if f.Projector == qwen {
		v.take(secondFrame, pixels, f.width)
		v.linear("mm.0", merged, merged)
		v.linear("mm.2", merged, f.outWidth)
	} else {
		v.take(ideficsOut+".weight", merged, f.outWidth)
	}
	for _, name := range slices.Sorted(maps.Keys(v.left)) {
		if strings.HasPrefix(name, "v.") { // the others are an audio encoder's
			v.err = cmp.Or(v.err, fmt.Errorf("it has the tensor %q", name))
		}
	}
	return v.err
}

func (v *inventory) layer(name string) {
	v.norm(name+"ln1", v.width)
	if v.Projector == qwen {
		v.linear(name+"attn_qkv", v.width, 3*v.width)
	} else {
		for _, part := range []string{"attn_q", "attn_k", "attn_v"} {
			v.linear(name+part, v.width, v.width)
		}
	}
	v.linear(name+"attn_out", v.width, v.width)
	v.norm(name+"ln2", v.width)
	// The published files of SmolVLM have these two names the wrong way round.
	if down := v.left[name+"ffn_down.weight"]; len(down.Shape) > 0 && down.Shape[0] == v.width && v.width != v.ffnWidth {
		for _, part := range []string{".weight", ".bias"} {
			up, down := name+"ffn_up"+part, name+"ffn_down"+part
			v.left[up], v.left[down] = v.left[down], v.left[up]
		}
	}
	v.linear(name+"ffn_up", v.width, v.ffnWidth)
	v.linear(name+"ffn_down", v.ffnWidth, v.width)
}

func (v *inventory) norm(name string, width int64) {
	v.take(name+".weight", width, 1)
	v.take(name+".bias", width, 1)
}

func (v *inventory) linear(name string, in, out int64) {
	v.take(name+".weight", in, out)
	v.take(name+".bias", out, 1)
}

func (v *inventory) take(name string, cols, rows int64) {
	t := v.left[name]
	delete(v.left, name)
	cells := int64(1)
	for _, n := range t.Shape {
		cells *= n
	}
	// ggml has no kernels for its other types, or none that every backend has.
	known := []gguf.Type{gguf.F32, gguf.F16, gguf.BF16, gguf.Q8_0, gguf.Q6_K, gguf.Q5_K, gguf.Q5_1, gguf.Q5_0, gguf.Q4_K, gguf.Q4_1, gguf.Q4_0}
	var err error
	switch {
	case t.Name == "":
		err = fmt.Errorf("it lacks the tensor %q", name)
	case cells != cols*rows || len(t.Shape) == 0 || t.Shape[0] != cols && t.Shape[len(t.Shape)-1] != rows || cols%t.Type.BlockWeights() != 0:
		err = fmt.Errorf("the tensor %q has the shape %v instead of [%d %d]", name, t.Shape, cols, rows)
	case !slices.Contains(known, t.Type) || rows == 1 && t.Type != gguf.F32:
		err = fmt.Errorf("the tensor %q is stored as %v", name, t.Type)
	}
	t.Shape = []int64{cols, rows}
	v.tensors[name], v.Bytes, v.err = t, v.Bytes+t.Bytes(), cmp.Or(v.err, err)
}
