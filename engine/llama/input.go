package llama

import yzma "github.com/hybridgroup/yzma/pkg/llama"

// RowWidth is the number of values in an embedding that the model takes in place of a token.
func (m *Model) RowWidth() int { return int(yzma.ModelNEmbdInp(m.handle)) }

// TakesGrids reports whether the model places a picture's rows by line and column.
func (m *Model) TakesGrids() bool {
	kind := yzma.ModelRopeType(m.handle)
	return kind == yzma.RoPETypeMROPE || kind == yzma.RoPETypeIMROPE
}
