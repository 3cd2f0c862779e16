package convert

import (
	"flag"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	native "shale/engine/llama"
)

var keepFixtures = flag.String("fixtures", "", "keep the tiny models in this `folder`, for testdata/reference.py")

// reference is what transformers computes in 32-bit floats, as written by testdata/reference.py.
type reference struct {
	Texts  []string
	Prompt string
	Models map[string]expected
}

type expected struct {
	IDs    [][]native.Token // of each text
	Prompt []native.Token   // with the leading token, if the model has one
	Logits map[int]float64  // after the prompt: the highest eight and a spread of others
}

func readReference(t *testing.T) (r reference) {
	t.Helper()
	if err := readJSON("testdata/reference.json", &r); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestTinyModelsMatchTransformers(t *testing.T) {
	for name, f := range fixtures() {
		t.Run(name, func(t *testing.T) {
			if *keepFixtures != "" {
				f.folder().save(t, filepath.Join(*keepFixtures, name))
			}
			path, err := f.folder().convert(t)
			if err != nil {
				t.Fatal(err)
			}
			compare(t, name, path, 0.02)
		})
	}
}

// The starter is a mixture of experts. Where two experts are nearly tied, the CPU's order of adding decides which one a
// token gets, and that moves its logits by up to 0.40 in place of 0.08: testdata/rounding.py measures both.
func TestRealModelsMatchTransformers(t *testing.T) {
	for _, c := range []struct {
		name, variable string
		tolerance      float64
	}{
		{"starter", "SHALE_TEST_STARTER", 0.6},
		{"smol", "SHALE_TEST_SMOL", 0.25},
	} {
		t.Run(c.name, func(t *testing.T) {
			if os.Getenv(c.variable) == "" {
				t.Skipf("%s does not name the converted model", c.variable)
			}
			compare(t, c.name, os.Getenv(c.variable), c.tolerance)
		})
	}
}

// compare wants equal token ids, and logits within the tolerance: llama.cpp rounds activations and KV to 16 bits.
func compare(t *testing.T, name, path string, tolerance float64) {
	t.Helper()
	model, context := load(t, path)
	r := readReference(t)
	want := r.Models[name]
	for i, text := range r.Texts {
		if got := model.Vocabulary.Encode(nil, text); !slices.Equal(got, want.IDs[i]) {
			t.Errorf("%q:\ngot  %v\nwant %v", text, got, want.IDs[i])
		}
	}
	var prompt []native.Token
	if opener, ok := model.Vocabulary.Opener(); ok {
		prompt = append(prompt, opener)
	}
	if prompt = model.Vocabulary.Encode(prompt, r.Prompt); !slices.Equal(prompt, want.Prompt) {
		t.Fatalf("prompt:\ngot  %v\nwant %v", prompt, want.Prompt)
	}
	if err := context.Read(prompt, 1); err != nil {
		t.Fatal(err)
	}
	logits, err := context.Logits(0)
	if err != nil {
		t.Fatal(err)
	}
	worst := 0.0
	for id, logit := range want.Logits {
		worst = max(worst, math.Abs(float64(logits[id])-logit))
	}
	t.Logf("%d logits differ by at most %.4f", len(want.Logits), worst)
	if len(want.Logits) == 0 || !(worst <= tolerance) { // NaN fails too
		t.Errorf("got a difference of %.4f, want at most %v", worst, tolerance)
	}
}

func load(t *testing.T, path string) (*native.Model, *native.Context) {
	t.Helper()
	dir := os.Getenv("SHALE_TEST_RUNTIME")
	if dir == "" {
		t.Skip("SHALE_TEST_RUNTIME does not name a runtime pack")
	}
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	library, err := native.Open(dir)
	must(err)
	threads, err := library.NewThreads(1, true)
	must(err)
	t.Cleanup(threads.Close)
	model, err := library.Load(t.Context(), path, native.ModelOptions{})
	must(err)
	t.Cleanup(model.Close)
	context, err := model.NewContext(native.ContextOptions{Tokens: 256, ChunkTokens: 256, Threads: threads})
	must(err)
	t.Cleanup(context.Close)
	return model, context
}
