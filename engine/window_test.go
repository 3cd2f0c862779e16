package engine_test

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shale/engine"
	"shale/engine/gguf"
	"shale/engine/synth"
)

// windowed writes the tiny dense model as a cohere2, most of whose layers attend to the last 24 tokens only.
func windowed(t *testing.T) string {
	t.Helper()
	path := engine.SharedModel(t, synth.TinyDense())
	model, err := gguf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	file, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	d := gguf.Draft{Metadata: model.Metadata, Scratch: true, Tensors: slices.DeleteFunc(model.Tensors, func(x gguf.Tensor) bool {
		return x.Name == "output.weight" || strings.Contains(x.Name, "ffn_norm")
	})}
	d.Weights = func(i int, w io.Writer) error {
		_, err := w.Write(file[d.Tensors[i].Offset:][:d.Tensors[i].Bytes()])
		return err
	}
	for _, key := range []string{"block_count", "context_length", "embedding_length", "feed_forward_length", "attention.head_count", "attention.head_count_kv"} {
		n, _ := model.Int("llama." + key)
		gguf.Set(&d.Metadata, "cohere2."+key, uint32(n))
	}
	gguf.Set(&d.Metadata, "general.architecture", "cohere2")
	gguf.Set(&d.Metadata, "cohere2.attention.sliding_window", uint32(24))
	gguf.Set(&d.Metadata, "cohere2.attention.layer_norm_epsilon", float32(1e-5))
	gguf.Set(&d.Metadata, "cohere2.logit_scale", float32(0.1))
	path = filepath.Join(t.TempDir(), "windowed.gguf")
	if err := d.Write(t.Context(), path, nil); err != nil {
		t.Fatal(err)
	}
	return path
}

// A saved state has only the window's last tokens, so going back in it needs a snapshot too.
func TestSlidingWindowReturnsToItsSnapshots(t *testing.T) {
	path := windowed(t)
	e, cold := loaded(t, setup{}, path, roomy()), newColdRuns(t, path, roomy())
	a := newAgent(t, "Build", 100)
	first := a.say(e, "one")
	early := a.fork()
	a.say(e, filler("Two", 60))
	newAgent(t, "Title", 60).say(e, "Name this chat.")
	for _, c := range []*agent{a, early} {
		got := c.say(e, "go on")
		if got.CachedTokens < first.PromptTokens-15 {
			t.Errorf("got %+v, want at least the first turn reused", got.Usage)
		}
		cold.check("a sliding window", got, c.lastRequest(), 4*tolerance)
	}
}
