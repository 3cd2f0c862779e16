package kernel

import (
	"math/rand/v2"
	"slices"

	"shale/engine/gguf"
)

// ReferenceTypes lists the types of weights that Reference knows, whatever the CPU.
func ReferenceTypes() (types []gguf.Type) {
	for _, f := range allFormats() {
		types = append(types, f.typ)
	}
	return types
}

// Reference returns a random matrix of one of ReferenceTypes, and its rows as the type's plain definition reads them.
// No kernel has a part in that, so any kernel can be checked against it.
func Reference(t gguf.Type, rng *rand.Rand, rows, cols int) (m Matrix, weights [][]float64) {
	formats := allFormats()
	f := formats[slices.IndexFunc(formats, func(f format) bool { return f.typ == t })]
	m = f.random(rng, rows, cols)
	for row := range slices.Chunk(m.Data, f.rowBytes(cols)) {
		weights = append(weights, f.decodeRow(row))
	}
	return m, weights
}
