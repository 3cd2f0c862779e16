package engine

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shale/engine/gguf"
	"shale/engine/synth"
)

// sparseFrom is the length past which NGramModel attends to chosen blocks only.
const sparseFrom = 32

// NGramModel is the tiny qwen4exp with all the state that the flagship has: it gets an n-gram table, and an indexer
// that chooses among few tokens. Without a table, llama.cpp leaves two of the indexer's three positions out of a saved
// state, and chooses other blocks after a restore.
func NGramModel(t testing.TB) string {
	t.Helper()
	spec := synth.TinyQwen4Exp()
	spec.Layers = 4
	plain := SharedModel(t, spec)
	path := filepath.Join(filepath.Dir(plain), "ngram.gguf")
	generated.Lock()
	defer generated.Unlock()
	if _, err := os.Stat(path); err != nil {
		if err := addNGrams(t, plain, path); err != nil {
			t.Fatal(err)
		}
	}
	return path
}

func addNGrams(t testing.TB, from, to string) error {
	model, err := gguf.Open(from)
	if err != nil {
		return err
	}
	file, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	const width, streams, heads, rows = 256, 4, 2, 101
	d := gguf.Draft{Metadata: model.Metadata, Tensors: slices.Clone(model.Tensors), Scratch: true}
	for key, n := range map[string]uint32{
		"attention.indexer.top_k": sparseFrom, "embedding_length_per_layer_input": width / heads,
		"ple.ngram_size": heads + 1, "ple.heads_per_ngram": 1, "ple.conv_kernel": 4, "ple.eos_token_id": 377,
	} {
		gguf.Set(&d.Metadata, "qwen4exp."+key, n)
	}
	gguf.Set(&d.Metadata, "qwen4exp.ple.layers", []int32{1})
	// These are arrays of uint64, which the writer does not have, so they go in as pairs and get their type afterwards.
	wide := map[string][]int32{"layer_multipliers": {7919, 0, 104729, 0, 1299709, 0}, "head_offsets": {0, 0, rows, 0}, "head_vocab_sizes": {rows, 0, rows, 0}}
	for key, pairs := range wide {
		gguf.Set(&d.Metadata, "qwen4exp.ple."+key, pairs)
	}
	add := func(name string, shape ...int64) {
		d.Tensors = append(d.Tensors, gguf.Tensor{Name: name + ".weight", Type: gguf.F32, Shape: shape})
	}
	add("per_layer_token_embd", width/heads, heads*rows)
	add("blk.1.ple_key", width, streams*width)
	add("blk.1.ple_value", width, width)
	add("blk.1.ple_conv1d", 4, streams*width)
	for _, norm := range []string{"key", "query", "conv"} {
		add("blk.1.ple_norm_"+norm, streams*width)
	}
	random := rand.New(rand.NewPCG(1, 2))
	d.Weights = func(i int, w io.Writer) error {
		x := d.Tensors[i]
		if i < len(model.Tensors) {
			_, err := w.Write(file[x.Offset:][:x.Bytes()])
			return err
		}
		values := make([]float32, x.Bytes()/4)
		for j := range values {
			if values[j] = 1; !strings.Contains(x.Name, "norm") {
				values[j] = (random.Float32() - 0.5) / 2
			}
		}
		return binary.Write(w, binary.LittleEndian, values)
	}
	if err := d.Write(t.Context(), to, nil); err != nil {
		return err
	}
	if file, err = os.ReadFile(to); err != nil {
		return err
	}
	for key := range wide {
		const uint64Kind = 10
		element := file[bytes.Index(file, []byte(key))+len(key)+4:] // its type, and then the count
		element[0], element[4] = uint64Kind, element[4]/2
	}
	return os.WriteFile(to, file, 0o600)
}
