package synth

import (
	"cmp"
	"slices"

	"shale/engine/gguf"
)

// Mix is the tensor types of a published file. The flagship's counts of each type are those of ISTA-DASLab's files;
// which layer has which is not published, so the types are spread evenly over the layers.
type Mix struct {
	Name string

	up, down       shares // of the routed experts; the gate has the type of up
	dense          map[string]shares
	others         shares // the quantized dense matrices that dense does not name
	router, output gguf.Type
}

// share is how many tensors have a type.
type share struct {
	typ   gguf.Type
	count int
}

type shares []share

// spread returns the type of each tensor. Any stretch of the result has about the same shares as the whole.
func (s shares) spread() []gguf.Type {
	type place struct {
		at  float64
		typ gguf.Type
	}
	var places []place
	for _, one := range s {
		for i := range one.count {
			places = append(places, place{(float64(i) + 0.5) / float64(one.count), one.typ})
		}
	}
	slices.SortStableFunc(places, func(a, b place) int { return cmp.Compare(a.at, b.at) })
	types := make([]gguf.Type, len(places))
	for i, p := range places {
		types[i] = p.typ
	}
	return types
}

// Mixes are the files that setup recommends for 48 and 64 GB of RAM. The first is the default.
func Mixes() []Mix {
	// The dense types of the IQ3_S file are not published. It gets those of IQ3_XXS.
	dense := map[string]shares{
		"attn_qkv":       {{gguf.Q6_K, 14}, {gguf.IQ4_XS, 11}, {gguf.Q4_K, 8}, {gguf.Q5_K, 3}},
		"attn_gate":      {{gguf.IQ4_XS, 11}, {gguf.IQ3_S, 10}, {gguf.Q4_K, 7}, {gguf.Q6_K, 5}, {gguf.Q5_K, 3}},
		"ssm_out":        {{gguf.Q6_K, 19}, {gguf.IQ4_XS, 6}, {gguf.Q4_K, 4}, {gguf.Q5_K, 4}, {gguf.IQ3_S, 3}},
		"attn_q":         {{gguf.IQ4_XS, 4}, {gguf.Q6_K, 4}, {gguf.Q4_K, 3}, {gguf.IQ3_S, 1}},
		"attn_output":    {{gguf.Q6_K, 10}, {gguf.Q5_K, 1}, {gguf.Q4_K, 1}},
		"ffn_down_shexp": {{gguf.IQ4_NL, 40}, {gguf.Q2_0, 8}},
	}
	others := shares{{gguf.IQ3_S, 2}, {gguf.IQ4_XS, 2}, {gguf.Q4_K, 1}, {gguf.Q5_K, 1}, {gguf.Q6_K, 1}}
	return []Mix{
		{
			Name:   "Q2_0",
			up:     shares{{gguf.Q2_0, 1}},
			down:   shares{{gguf.Q2_0, 1}},
			dense:  map[string]shares{"ffn_down_shexp": {{gguf.Q2_0, 16}, {gguf.Q4_0, 16}, {gguf.Q5_0, 7}, {gguf.IQ4_NL, 7}, {gguf.Q8_0, 2}}},
			others: shares{{gguf.Q3_K, 91}, {gguf.IQ4_XS, 56}, {gguf.Q2_0, 42}, {gguf.Q4_K, 38}, {gguf.Q5_K, 16}, {gguf.Q6_K, 12}},
			router: gguf.BF16,
			output: gguf.Q5_K,
		},
		{
			Name:   "IQ3_XXS",
			up:     shares{{gguf.IQ3_S, 13}, {gguf.IQ2_S, 10}, {gguf.IQ2_XS, 10}, {gguf.IQ2_XXS, 9}, {gguf.IQ3_XXS, 6}},
			down:   shares{{gguf.Q2_0, 30}, {gguf.IQ4_NL, 18}},
			dense:  dense,
			others: others,
			router: gguf.BF16,
			output: gguf.Q5_K,
		},
		{
			Name:   "IQ3_S",
			up:     shares{{gguf.IQ2_S, 20}, {gguf.IQ3_XXS, 17}, {gguf.IQ3_S, 10}, {gguf.IQ4_XS, 1}},
			down:   shares{{gguf.IQ4_NL, 39}, {gguf.Q2_0, 9}},
			dense:  dense,
			others: others,
			router: gguf.BF16,
			output: gguf.Q6_K,
		},
	}
}

// headMix is that of ggml-org's draft head.
func headMix() Mix {
	all := shares{{gguf.Q4_0, 1}}
	return Mix{up: all, down: all, others: all, router: gguf.BF16, output: gguf.Q4_0}
}

// layouts are the experts of each layer.
func (m Mix) layouts() []expertLayout {
	up, down := m.up.spread(), m.down.spread()
	layouts := make([]expertLayout, len(up))
	for i := range layouts {
		layouts[i] = expertLayout{up: up[i], down: down[i%len(down)]}
	}
	return layouts
}

// denseType returns the type of the next quantized dense matrix with that name.
func (n *network) denseType(name string) gguf.Type {
	if n.tiny {
		return gguf.F32
	}
	types, named := n.mix.dense[name]
	if !named {
		types, name = n.mix.others, ""
	}
	all := types.spread()
	typ := all[n.dealt[name]%len(all)]
	n.dealt[name]++
	return typ
}
