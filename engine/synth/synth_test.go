package synth

import (
	"bytes"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shale/engine/ggml"
	"shale/engine/gguf"
	native "shale/engine/llama"
	"shale/internal/fault"
)

// Relative differences of logits. A test of the expert cache can put its tolerance between the two.
const (
	mostRounding = 0.03
	leastSwap    = 0.08
)

func tinies() []Spec {
	return []Spec{
		TinyQwen4Exp(), TinyQwen35MoE(), TinyDense(), TinyGateless(),
		TinyGPTOSS(), TinyGemma4(), TinyDeepSeek3(), TinyDeepSeek4(), TinyNemotron(), TinyStep35(), TinyLlama4(),
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func generate(t *testing.T, s Spec) (*gguf.Model, []byte) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "m.gguf")
	check(t, Write(t.Context(), path, s, nil))
	m, err := gguf.Open(path)
	check(t, err)
	file, err := os.ReadFile(path)
	check(t, err)
	return m, file
}

func TestSameSpecSameBytes(t *testing.T) {
	pooled := TinyDense()
	pooled.tiny, pooled.Layers, pooled.mix = false, 1, headMix()
	for _, s := range append(tinies(), pooled) {
		_, first := generate(t, s)
		if _, second := generate(t, s); !bytes.Equal(first, second) || int64(len(first)) != s.Bytes() {
			t.Errorf("%s: got files of %d and %d bytes, want equal ones of %d", s.name, len(first), len(second), s.Bytes())
		}
	}
}

// The published files' sizes are from Strata's data/gguf_fingerprints.json.
func TestEachMixHasItsFilesBytes(t *testing.T) {
	published := map[string]struct{ experts, others int64 }{
		"Q2_0": {33_973_862_400, 3_638_853_120}, "IQ3_XXS": {42_912_972_800, 4_115_863_040}, "IQ3_S": {50_292_326_400, 4_514_173_440},
	}
	const realEmbeddings = 273_152_000 // the generated ones are F16
	for _, mix := range Mixes() {
		experts, others := int64(0), int64(realEmbeddings)
		for _, x := range Flagship(mix).tensors() {
			switch {
			case strings.Contains(x.Name, "_exps"):
				experts += x.Bytes()
			case !strings.Contains(x.Name, "token_embd"):
				others += x.Bytes()
			}
		}
		want := published[mix.Name]
		if experts != want.experts || math.Abs(float64(others)/float64(want.others)-1) > 0.1 {
			t.Errorf("%s: got %d bytes of experts and %d of others, want %d and within a tenth of %d", mix.Name, experts, others, want.experts, want.others)
		}
		t.Log(mix.Name, others, want.others)
	}
}

// The published size is that of the three files of ggml-org/gpt-oss-120b-GGUF, headers included.
func TestGPTOSSHasItsFilesBytes(t *testing.T) {
	const published = 63_387_346_464
	var bytes int64
	for _, x := range GPTOSS120B().tensors() {
		if x.Name == "token_embd.weight" {
			x.Type = gguf.Q8_0 // the generated ones are F16
		}
		bytes += x.Bytes()
	}
	const header = 14 << 20
	if bytes > published || bytes < published-header {
		t.Errorf("got %d bytes of tensors, want %d less a header", bytes, published)
	}
}

func TestImpossibleLayers(t *testing.T) {
	for _, layers := range []int{-1, 3, 49} {
		s := TinyQwen4Exp()
		s.Layers = layers
		if err := Write(t.Context(), filepath.Join(t.TempDir(), "m.gguf"), s, nil); !errors.Is(err, fault.Invalid) {
			t.Errorf("%d layers: got %v, want an invalid fault", layers, err)
		}
	}
}

func openRuntime(t *testing.T) *native.Library {
	t.Helper()
	dir := os.Getenv("SHALE_TEST_RUNTIME")
	if dir == "" {
		t.Skip("SHALE_TEST_RUNTIME does not name a runtime pack")
	}
	library, err := native.Open(dir)
	check(t, err)
	return library
}

// decode returns the logits after each of the first count tokens. A nil gpu means the CPU.
func decode(t *testing.T, path string, count native.Token, gpu *ggml.Device) (rows [][]float32) {
	t.Helper()
	library := openRuntime(t)
	threads, err := library.NewThreads(1, true)
	check(t, err)
	defer threads.Close()
	model, err := library.Load(t.Context(), path, native.ModelOptions{GPU: gpu, GPULayers: -1})
	check(t, err)
	defer model.Close()
	context, err := model.NewContext(native.ContextOptions{Tokens: 256, ChunkTokens: 32, Threads: threads})
	check(t, err)
	defer context.Close()
	for token := range count {
		check(t, context.Read([]native.Token{token}, 1))
		logits, err := context.Logits(0)
		check(t, err)
		rows = append(rows, slices.Clone(logits))
	}
	return rows
}

// difference returns the largest relative difference of any row, or NaN if a logit is not finite.
func difference(a, b [][]float32) (worst float64) {
	for i := range a {
		var apart, size float64
		for j, x := range a[i] {
			apart, size = apart+math.Pow(float64(x-b[i][j]), 2), size+float64(x*x)
		}
		worst = max(worst, math.Sqrt(apart/size))
	}
	return worst
}

// long is what enginetest.Long asks, which imports this package.
func long() bool { return os.Getenv("SHALE_TEST_LONG") != "" }

func TestOneWrongExpertShows(t *testing.T) {
	const tokens = 128 // enough to reach the first expert in every layer
	for _, s := range tinies() {
		m, file := generate(t, s)
		want := decode(t, m.Paths[0], tokens, nil)
		if got := difference(want, decode(t, m.Paths[0], tokens, nil)); got != 0 {
			t.Errorf("%s: got a difference of %v between two runs, want 0", s.name, got)
		}
		for _, x := range m.Tensors {
			if !strings.HasSuffix(x.Name, "down_exps.weight") {
				continue
			}
			got, size := 0.0, x.Bytes()/s.experts
			for expert := int64(0); got == 0 && expert < s.experts-1; expert++ { // a router's bias may rule one out
				swapped := slices.Clone(file)
				at := x.Offset + expert*size
				copy(swapped[at:][:size], file[at+size:])
				check(t, os.WriteFile(m.Paths[0], swapped, 0o600))
				got = difference(want, decode(t, m.Paths[0], tokens, nil))
			}
			if !(got >= leastSwap) {
				t.Errorf("%s, %s: got a difference of %.3f, want at least %v", s.name, x.Name, got, leastSwap)
			}
			if !long() {
				break // the first layer stands for the others
			}
		}
	}
}

// The expert tier gives products slots in place of experts. A bias or a scale that went by slot would be as wrong as here.
func TestWrongBiasesAndScalesShow(t *testing.T) {
	const tokens = 4
	for _, s := range []Spec{TinyGPTOSS(), TinyGemma4(), TinyNemotron()} {
		m, file := generate(t, s)
		want := decode(t, m.Paths[0], tokens, nil)
		tried := 0
		for _, x := range m.Tensors {
			if !strings.HasSuffix(x.Name, "_exps.bias") && !strings.HasSuffix(x.Name, "_exps.scale") {
				continue
			}
			tried++
			shifted, size := slices.Clone(file), x.Bytes()/s.experts
			copy(shifted[x.Offset:][:x.Bytes()-size], file[x.Offset+size:])
			check(t, os.WriteFile(m.Paths[0], shifted, 0o600))
			if got := difference(want, decode(t, m.Paths[0], tokens, nil)); !(got >= leastSwap) {
				t.Errorf("%s, %s: got a difference of %.3f, want at least %v", s.name, x.Name, got, leastSwap)
			}
		}
		if tried == 0 {
			t.Errorf("%s has no bias and no scale", s.name)
		}
	}
}

func TestGPUAgreesWithCPU(t *testing.T) {
	if !long() {
		t.Skip("it is slow; set SHALE_TEST_LONG=1")
	}
	devices := openRuntime(t).Devices()
	gpu := slices.IndexFunc(devices, func(d ggml.Device) bool { return d.Kind != ggml.CPU })
	if gpu < 0 {
		t.Skip("there is no GPU; GGML_VK_VISIBLE_DEVICES=0 admits Mesa's software Vulkan")
	}
	for _, s := range tinies() {
		m, _ := generate(t, s)
		if got := difference(decode(t, m.Paths[0], 4, nil), decode(t, m.Paths[0], 4, &devices[gpu])); !(got <= mostRounding) {
			t.Errorf("%s: got a difference of %.3f, want at most %v", s.name, got, mostRounding)
		}
	}
}

func TestTokenizer(t *testing.T) {
	m, _ := generate(t, TinyDense())
	model, err := openRuntime(t).Load(t.Context(), m.Paths[0], native.ModelOptions{})
	check(t, err)
	defer model.Close()
	v := model.Vocabulary
	want := []string{"<|im_start|>", "user", "\n", "Hello", " world", "\xc3", "\xa9", "\x00", "<think>", "</think>", "<|im_end|>"}
	var got []string
	for i, token := range v.Encode(nil, strings.Join(want, "")) {
		got = append(got, string(v.Piece(nil, token)))
		if last := i == len(want)-1; v.Ends(token) != last {
			t.Errorf("%q: got an end of turn: %t, want %t", got[i], !last, last)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
