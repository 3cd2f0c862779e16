package embed_test

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"shale/engine"
	"shale/engine/embed"
	"shale/engine/enginetest"
	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/internal/fault"
	"shale/internal/options"
)

// leastCosine is how near a vector must be to that of sentence-transformers.
const leastCosine = 0.999

// reference is testdata/reference.json, which reference.py writes.
type reference struct {
	MaxTokens int `json:"max_tokens"`
	Cases     []struct {
		Text   string
		Tokens []llama.Token
		Vector []byte // 32-bit floats
	}
}

// readReference takes another model's file from SHALE_TEST_EMBED_REFERENCE, to go with SHALE_TEST_EMBED.
func readReference(t *testing.T) (r reference) {
	t.Helper()
	path := os.Getenv("SHALE_TEST_EMBED_REFERENCE")
	if path == "" {
		path = "testdata/reference.json"
	}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if err != nil || len(r.Cases) == 0 {
		t.Fatalf("got %d cases, %v", len(r.Cases), err)
	}
	return r
}

func open(t testing.TB, path string, o options.Engine) *engine.Model {
	t.Helper()
	config := engine.Config{FreeRAM: func() (int64, error) { return 16 << 30, nil }}
	o.Threads = 1 // threads that wait for each other crawl on a busy machine
	m, err := engine.Open(t.Context(), config, engine.Files{ID: "embedder", Runtime: enginetest.Runtime(t), Model: path}, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return m
}

func dot(a, b []float32) (sum float64) {
	for i := range a {
		sum += float64(a[i]) * float64(b[i])
	}
	return sum
}

func cosine(a, b []float32) float64 { return dot(a, b) / math.Sqrt(dot(a, a)*dot(b, b)) }

func texts(all ...string) (inputs []embed.Input) {
	for _, text := range all {
		inputs = append(inputs, embed.Input{Text: text})
	}
	return inputs
}

func vectorsOf(t *testing.T, m *engine.Model, r engine.EmbedRequest) [][]float32 {
	t.Helper()
	got, err := m.Embed(t.Context(), r)
	if err != nil || len(got.Vectors) != len(r.Inputs) {
		t.Fatalf("got %d vectors, %v; want %d", len(got.Vectors), err, len(r.Inputs))
	}
	return got.Vectors
}

func wantReferenceVectors(t *testing.T, m *engine.Model, r reference) {
	t.Helper()
	request := engine.EmbedRequest{Truncate: true}
	for _, c := range r.Cases {
		request.Inputs = append(request.Inputs, embed.Input{Text: c.Text})
	}
	worst := 1.0
	for i, got := range vectorsOf(t, m, request) {
		want := make([]float32, len(got))
		if n, err := binary.Decode(r.Cases[i].Vector, binary.LittleEndian, want); err != nil || n != len(r.Cases[i].Vector) {
			t.Fatalf("got %d dimensions, want %d", len(got), len(r.Cases[i].Vector)/4)
		}
		near, lengths := cosine(got, want), math.Sqrt(dot(got, got)/dot(want, want))
		worst = min(worst, near)
		if !(near >= leastCosine) || math.Abs(lengths-1) > 0.01 {
			t.Errorf("%.40q: got a cosine of %.6f, and %.4f times the length", r.Cases[i].Text, near, lengths)
		}
	}
	t.Logf("the least cosine of %d texts is %.7f", len(r.Cases), worst)
	if got := m.Info().ContextTokens; got != r.MaxTokens {
		t.Errorf("got a limit of %d tokens, want %d", got, r.MaxTokens)
	}
}

func TestVectorsMatchSentenceTransformers(t *testing.T) {
	wantReferenceVectors(t, open(t, enginetest.Embedder(t), options.Engine{CPUOnly: true}), readReference(t))
}

func TestVectorsMatchOnACard(t *testing.T) {
	enginetest.Long(t)
	enginetest.Card(t)
	m := open(t, enginetest.Embedder(t), options.Engine{})
	if len(m.Info().Devices) == 0 {
		t.Fatalf("got %s, want a card", m.Info().Placement)
	}
	const mostTokens = 64 // in a longer pass, the tests' Vulkan driver gets a product wrong: see lavapipe.c
	all := readReference(t)
	for i, c := range all.Cases {
		if len(c.Tokens) <= mostTokens {
			wantReferenceVectors(t, m, reference{MaxTokens: all.MaxTokens, Cases: all.Cases[i : i+1]})
		}
	}
}

func newEmbedder(t *testing.T, maxTokens int) *embed.Embedder {
	t.Helper()
	header, err := gguf.Open(enginetest.Embedder(t))
	if err != nil {
		t.Fatal(err)
	}
	model, err := enginetest.Library(t).Load(t.Context(), header.Paths[0], llama.ModelOptions{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(model.Close)
	return embed.New(header, model, maxTokens)
}

func TestTokensMatchTransformers(t *testing.T) {
	r := readReference(t)
	e := newEmbedder(t, r.MaxTokens)
	for _, c := range r.Cases {
		if got, err := e.Tokens(embed.Input{Text: c.Text}, 0, true); err != nil || !slices.Equal(got, c.Tokens) {
			t.Errorf("%+.60q:\n got %v, %v\nwant %v", c.Text, got, err, c.Tokens)
		}
	}
}

func TestAnyTextIsFramedOnceAndFits(t *testing.T) {
	const cls, sep, limit = 101, 102, 16
	e := newEmbedder(t, limit)
	pieces := []string{"[SEP]", "[CLS]", "##", " ", "\xff", "\xe4\xb8", "\x00", "é", "\u0301", "中", "play", "ing", "▁", "😀", "\n"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var text strings.Builder
		for range random.IntN(20) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		got, err := e.Tokens(embed.Input{Text: text.String()}, 0, true)
		if err != nil || len(got) > limit || got[0] != cls || slices.Contains(got[1:], cls) || slices.Index(got, sep) != len(got)-1 {
			t.Fatalf("%q: got %v, %v", text.String(), got, err)
		}
		if again, err := e.Tokens(embed.Input{Tokens: got}, 0, false); err != nil || !slices.Equal(again, got) {
			t.Fatalf("%v: got %v, %v", got, again, err)
		}
	}
}

func TestTheLimitIsExact(t *testing.T) {
	m := open(t, enginetest.Embedder(t), options.Engine{CPUOnly: true, ContextTokens: 131072, Parallel: 4, KV: options.KVInt8})
	fits := strings.Repeat("word ", 254)
	whole := vectorsOf(t, m, engine.EmbedRequest{Inputs: texts(fits)})[0]
	for name, text := range map[string]string{"257 tokens": fits + "more", "MiB of text": fits + strings.Repeat(" ", 2<<20)} {
		_, err := m.Embed(t.Context(), engine.EmbedRequest{Inputs: texts("short", text)})
		if !errors.Is(err, fault.TooLong) || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), "Input 1 ") {
			t.Errorf("%s: got %v", name, err)
		}
		if cut := vectorsOf(t, m, engine.EmbedRequest{Inputs: texts(text), Truncate: true})[0]; !slices.Equal(cut, whole) {
			t.Errorf("%s: its start has another vector", name)
		}
	}
}

func TestATextHasItsVectorWhereverItStandsInABatch(t *testing.T) {
	m := open(t, enginetest.Embedder(t), options.Engine{CPUOnly: true})
	words := []string{"cat", "", "a graphics card", "rain"}
	var alone [][]float32
	for _, word := range words {
		alone = append(alone, vectorsOf(t, m, engine.EmbedRequest{Inputs: texts(word)})[0])
	}
	batch := slices.Concat(slices.Repeat(words[1:2], 17*len(words)), words) // more short texts than one pass takes
	for i, got := range vectorsOf(t, m, engine.EmbedRequest{Inputs: texts(batch...)}) {
		if near := cosine(got, alone[slices.Index(words, batch[i])]); !(near > 0.9999) {
			t.Errorf("input %d: got a cosine of %f", i, near)
		}
	}
	if near := cosine(alone[0], alone[3]); near > 0.9 {
		t.Errorf("two texts have a cosine of %f", near)
	}
}

func TestCancellingEndsARequestAndLeavesTheModelWhole(t *testing.T) {
	m := open(t, enginetest.Embedder(t), options.Engine{CPUOnly: true})
	before := vectorsOf(t, m, engine.EmbedRequest{Inputs: texts("rain")})[0]
	release := enginetest.Hold(t, m.Inspect)
	ctx, cancel := context.WithCancel(t.Context())
	job := m.SubmitEmbed(ctx, engine.Ticket{}, engine.EmbedRequest{Inputs: texts("a", "b")})
	context.AfterFunc(t.Context(), cancel)
	go func() {
		<-job.Started()
		cancel()
	}()
	if _, err := job.Run(); !errors.Is(err, context.Canceled) || job.Record().Finish != engine.FinishCancelled {
		t.Errorf("got %v, %s", err, job.Record().Finish)
	}
	release()
	if after := vectorsOf(t, m, engine.EmbedRequest{Inputs: texts("rain")})[0]; !slices.Equal(after, before) || m.Stats().State != engine.Ready {
		t.Errorf("the vector has changed, or the model is %s", m.Stats().State)
	}
}
