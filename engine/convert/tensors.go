package convert

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"shale/engine/gguf"
	"shale/internal/fault"
)

// planner matches the tensors that llama.cpp wants with those that are stored. After an error it does nothing.
type planner struct {
	config
	stored map[string]source
	unused map[string]source
	steps  []step
	err    error
}

// planTensors lists the output's tensors, the token embedding first. Every stored tensor must find its place: one
// that does not belongs to a part of the model that llama.cpp would silently leave out.
func planTensors(c config, stored map[string]source) ([]step, error) {
	if c.bert != nil {
		return planBERT(c, stored)
	}
	p := &planner{config: c, stored: stored, unused: maps.Clone(stored)}
	const head = "lm_head.weight"
	embedding := "model.embed_tokens.weight"
	if _, ok := stored[embedding]; !ok && c.Tied && stored[head].path != "" {
		embedding = head
	}
	p.add("token_embd.weight", embedding, c.Vocabulary, c.Width)
	for layer := range c.Layers {
		p.layer(fmt.Sprintf("blk.%d.", layer), fmt.Sprintf("model.layers.%d.", layer))
	}
	p.add("output_norm.weight", "model.norm.weight", c.Width)
	if !c.Tied {
		p.add("output.weight", head, c.Vocabulary, c.Width)
	}
	if p.err != nil {
		return nil, p.err
	}
	for _, name := range slices.Sorted(maps.Keys(p.unused)) {
		if name != head && !strings.HasSuffix(name, ".rotary_emb.inv_freq") { // both follow from other data
			return nil, foreign(name, c.ModelType)
		}
	}
	if c.Rope.Type == "llama3" {
		tensor := gguf.Tensor{Name: "rope_freqs.weight", Type: gguf.F32, Shape: []int64{c.HeadSize / 2}}
		p.steps = append(p.steps, step{Tensor: tensor, computed: c.Rope.divisors(c.HeadSize)})
	}
	return p.steps, nil
}

func foreign(tensor, architecture string) error {
	return fault.New(fault.Unsupported, "The model has the tensor %q, which is no part of a plain %s model.", tensor, architecture).Fix(useGGUF)
}

func (p *planner) layer(to, from string) {
	queries, keys := p.Heads*p.HeadSize, p.KVHeads*p.HeadSize
	linear := func(name, stored string, bias bool, rows, columns int64, order rowOrder) {
		p.add(to+name+".weight", from+stored+".weight", rows, columns).order = order
		if bias {
			p.add(to+name+".bias", from+stored+".bias", rows).order = order
		}
	}
	p.add(to+"attn_norm.weight", from+"input_layernorm.weight", p.Width)
	linear("attn_q", "self_attn.q_proj", p.AttentionBias, queries, p.Width, pairRotations(p.HeadSize))
	linear("attn_k", "self_attn.k_proj", p.AttentionBias, keys, p.Width, pairRotations(p.HeadSize))
	linear("attn_v", "self_attn.v_proj", p.AttentionBias, keys, p.Width, nil)
	linear("attn_output", "self_attn.o_proj", p.AttentionBias, p.Width, queries, nil)
	p.add(to+"ffn_norm.weight", from+"post_attention_layernorm.weight", p.Width)
	if p.ModelType == graniteMoE {
		p.experts(to, from+"block_sparse_moe.")
		return
	}
	linear("ffn_gate", "mlp.gate_proj", p.FFNBias, p.FFNWidth, p.Width, nil)
	linear("ffn_up", "mlp.up_proj", p.FFNBias, p.FFNWidth, p.Width, nil)
	linear("ffn_down", "mlp.down_proj", p.FFNBias, p.Width, p.FFNWidth, nil)
}

func (p *planner) experts(to, from string) {
	// A backend rounds its input to the type of the weights, which in a router could change the choice of experts.
	p.add(to+"ffn_gate_inp.weight", from+"router.layer.weight", p.Experts, p.Width).Type = gguf.F32
	rows := p.FFNWidth
	for half, name := range []string{"ffn_gate_exps.weight", "ffn_up_exps.weight"} { // fused in each stored expert
		s := p.add(to+name, from+"input_linear.weight", p.Experts, 2*rows, p.Width)
		s.Shape = []int64{p.Width, rows, p.Experts}
		s.order = func(row int64) int64 { return (row/rows*2+int64(half))*rows + row%rows }
	}
	p.add(to+"ffn_down_exps.weight", from+"output_linear.weight", p.Experts, p.Width, rows)
}

// pairRotations reorders each head's rows: transformers rotates dimension i with i + size/2, and llama.cpp with its
// neighbour.
func pairRotations(size int64) rowOrder {
	return func(row int64) int64 {
		i := row % size
		return row - i + i/2 + i%2*(size/2)
	}
}

// add plans a copy of a stored tensor of the given shape, outermost first. The pointer is good until the next call.
func (p *planner) add(name, storedName string, shape ...int64) *step {
	if p.err != nil {
		return &step{}
	}
	from, found := p.stored[storedName]
	typ, known := map[string]gguf.Type{"F32": gguf.F32, "F16": gguf.F16, "BF16": gguf.BF16}[from.Type]
	s := step{Tensor: gguf.Tensor{Name: name, Type: typ, Shape: slices.Clone(shape)}, from: from, fromType: typ}
	slices.Reverse(s.Shape)
	switch {
	case !found:
		p.err = fault.New(fault.Damaged, "The model lacks the tensor %s.", storedName).Fix("Download it again, or choose a GGUF release of it.")
	case !known:
		p.err = fault.New(fault.Unsupported, "The tensor %s is stored as %q, and Shale converts only BF16, F16 and F32.", storedName, from.Type).
			Fix(useGGUF)
	case !slices.Equal(from.Shape, shape):
		p.err = fault.New(fault.Damaged, "The tensor %s has the shape %v, but %s calls for %v.", storedName, from.Shape, configFile, shape).
			Fix("Take all the files from the same release of the model.")
	case from.Range[1]-from.Range[0] != s.Bytes():
		p.err = fault.New(fault.Damaged, "%s gives the tensor %s the wrong size.", from.path, storedName).Fix(downloadAgain)
	}
	if len(shape) == 1 {
		s.Type = gguf.F32 // ggml's element-wise operations want it
	}
	delete(p.unused, storedName)
	p.steps = append(p.steps, s)
	return &p.steps[len(p.steps)-1]
}
