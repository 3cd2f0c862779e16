package synth

import "shale/engine/gguf"

// The n-gram table of qwen4exp: layer 1 adds rows that are chosen by a hash of the last two and three tokens.
const (
	ngramLayer = 1
	ngramSize  = 3
)

// ngramTable is the size of a table. It has heads rows for each token, which together are as wide as the model.
type ngramTable struct {
	heads, rowsPerHead int64
}

// flagshipTable takes 4.5 GiB, a sixth of the real one, and enough for llama.cpp to leave it on disk.
func flagshipTable() ngramTable { return ngramTable{heads: 16, rowsPerHead: 3_355_439} }

// SparseFrom is the length past which TinyWithNGrams attends to chosen blocks only.
const SparseFrom = 32

// TinyWithNGrams is TinyQwen4Exp with all the state that the flagship has: an n-gram table, and an indexer that
// chooses among few tokens. Without a table, llama.cpp leaves two of the indexer's three positions out of a saved
// state, and chooses other blocks after a restore.
func TinyWithNGrams() Spec {
	s := TinyQwen4Exp()
	s.Layers = 4
	s.table = ngramTable{heads: 2, rowsPerHead: 101}
	s.AttendedTokens = SparseFrom
	return s
}

func (s Spec) hasTable() bool { return s.table.heads > 0 && s.Head != HeadAlone }

func (s Spec) setTable(m *gguf.Metadata) {
	var offsets, sizes []uint64
	for head := range s.table.heads {
		offsets = append(offsets, uint64(head*s.table.rowsPerHead))
		sizes = append(sizes, uint64(s.table.rowsPerHead))
	}
	gguf.Set(m, "qwen4exp.embedding_length_per_layer_input", uint32(s.width/s.table.heads))
	gguf.Set(m, "qwen4exp.ple.layers", []int32{ngramLayer})
	gguf.Set(m, "qwen4exp.ple.ngram_size", uint32(ngramSize))
	gguf.Set(m, "qwen4exp.ple.heads_per_ngram", uint32(s.table.heads/(ngramSize-1)))
	gguf.Set(m, "qwen4exp.ple.conv_kernel", uint32(convKernel))
	gguf.Set(m, "qwen4exp.ple.eos_token_id", uint32(s.tokens()-specialTokens))
	gguf.Set(m, "qwen4exp.ple.layer_multipliers", []uint64{7_919_000_003, 104_729_000_041, 1_299_709_000_027})
	gguf.Set(m, "qwen4exp.ple.head_offsets", offsets)
	gguf.Set(m, "qwen4exp.ple.head_vocab_sizes", sizes)
}

// ngramRows adds the table itself.
func (n *network) ngramRows() {
	n.matrix("per_layer_token_embd", gguf.IQ4_NL, role{full: .1, gain: 8}, n.width/n.table.heads, n.table.heads*n.table.rowsPerHead)
}

// ngramMixer adds what brings a token's rows into the residual stream. In the flagship that is too little to change
// the routing.
func (n *network) ngramMixer() {
	wide := streams * n.width
	n.matrix("ple_key", gguf.BF16, role{full: .02, gain: 1}, n.width, wide)
	n.matrix("ple_value", gguf.BF16, role{full: .005, gain: 1, writes: true}, n.width, n.width)
	n.matrix("ple_conv1d", gguf.F32, role{full: .01, gain: .3, writes: true}, convKernel, wide)
	n.filled("ple_norm_key.weight", 1, wide)
	n.filled("ple_norm_query.weight", 1, wide)
	n.filled("ple_norm_conv.weight", 1, wide)
}
