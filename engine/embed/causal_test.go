package embed_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shale/engine"
	"shale/engine/embed"
	"shale/engine/enginetest"
	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/synth"
	"shale/internal/options"
)

// withPooling copies a chat model as an embedding model, as Qwen3-Embedding is one.
func withPooling(t *testing.T, path string, pooling gguf.Pooling) string {
	t.Helper()
	header, err := gguf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	draft := gguf.Draft{Metadata: header.Metadata, Tensors: header.Tensors, Scratch: true, Weights: func(i int, w io.Writer) error {
		_, err := w.Write(data[header.Tensors[i].Offset:][:header.Tensors[i].Bytes()])
		return err
	}}
	gguf.Set(&draft.Metadata, header.Architecture()+".pooling_type", uint32(pooling))
	out := filepath.Join(t.TempDir(), "embedder.gguf")
	if err := draft.Write(t.Context(), out, nil); err != nil {
		t.Fatal(err)
	}
	return out
}

// inOnePass embeds tokens on a new context that needs no chunks.
func inOnePass(t *testing.T, path string, tokens []llama.Token) []float32 {
	t.Helper()
	lib := enginetest.Library(t)
	model, err := lib.Load(t.Context(), path, llama.ModelOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	threads, err := lib.NewThreads(1, false)
	if err != nil {
		t.Fatal(err)
	}
	defer threads.Close()
	c, err := model.NewContext(llama.ContextOptions{Tokens: 2048, ChunkTokens: 2048, Threads: threads, Embeddings: true})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	vectors, err := c.Embed(t.Context(), [][]llama.Token{tokens})
	if err != nil {
		t.Fatal(err)
	}
	return vectors[0]
}

func TestACausalModelEmbedsLongAndShortTextsInOneRequest(t *testing.T) {
	chat := enginetest.Generate(t, synth.TinyDense())
	for name, pooling := range map[string]gguf.Pooling{"last": gguf.PoolLast, "mean": gguf.PoolMean} {
		t.Run(name, func(t *testing.T) {
			path := withPooling(t, chat, pooling)
			m := open(t, path, options.Engine{CPUOnly: true})
			inputs := []embed.Input{{Text: "one"}, {Text: "two more"}, {Text: strings.Repeat("9 8 7 6 5 ", 70)}, {Text: "three"}}
			got := vectorsOf(t, m, engine.EmbedRequest{Inputs: inputs})
			for i, in := range inputs {
				tokens, err := m.Tokenize(t.Context(), in.Text, engine.TokenizeOptions{Opener: true})
				if err != nil || i == 2 && len(tokens) <= 512 {
					t.Fatalf("got %d tokens, %v; want more than a chunk", len(tokens), err)
				}
				if near := cosine(got[i], inOnePass(t, path, tokens)); !(near > leastCosine) {
					t.Errorf("input %d: got a cosine of %f", i, near)
				}
			}
			if near := cosine(got[0], got[1]); near > 0.99 {
				t.Errorf("two texts have a cosine of %f", near)
			}
		})
	}
}
