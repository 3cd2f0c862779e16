package vision

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shale/engine/enginetest"
	"shale/engine/ggml"
	"shale/engine/picture"
	"shale/engine/picture/picturetest"
	"shale/engine/synth"
)

var (
	python  = flag.String("python", "", "compare every row with transformers in this Python `program`, and rewrite testdata/reference.json")
	results = flag.String("results", "", "keep the rows from transformers in this `folder`, for the next run")
	sources = flag.String("smolvlm", "", "the `folder` of SmolVLM-256M-Instruct's safetensors, for -python")
)

const leastCosine = 0.999

// sample is an encoder and a picture that transformers has a result for.
type sample struct {
	name, encoder      string
	width, height, cap int
	edge               int  // the longest edge that the processor of idefics3 is given
	quick              bool // it runs in every test
}

func samples() []sample {
	return []sample{
		{"tiny-square", "tiny", 256, 256, 300, 0, true},
		{"tiny-wide", "tiny", 900, 70, 300, 0, true},
		{"tiny-small", "tiny", 3, 2, 300, 0, true},
		{"tiny-capped", "tiny", 500, 610, 100, 0, true},
		{"deepstack", "deepstack", 300, 200, 300, 0, true},
		{"smolvlm-square", "smolvlm", 512, 512, 300, 512, false},
		{"smolvlm-wide", "smolvlm", 720, 360, 300, 1024, false},
		{"smolvlm-small", "smolvlm", 3, 2, 300, 512, false},
		{"flagship-square", "flagship", 512, 512, 300, 0, false},
		{"flagship-wide", "flagship", 900, 70, 300, 0, false},
		{"flagship-small", "flagship", 3, 2, 300, 0, false},
	}
}

func generate(t testing.TB, spec synth.Encoder) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "mmproj.gguf")
	if err := synth.WriteEncoder(t.Context(), path, spec); err != nil {
		t.Fatal(err)
	}
	return path
}

// encoders returns a function that finds or makes each mmproj file, once.
func encoders(parent *testing.T) func(t *testing.T, name string) string {
	deep := synth.TinyEncoder()
	deep.Deepstack = []int{0, 1}
	specs := map[string]synth.Encoder{"tiny": synth.TinyEncoder(), "deepstack": deep, "flagship": synth.FlagshipEncoder()}
	paths := map[string]string{"smolvlm": os.Getenv("SHALE_TEST_MMPROJ")}
	return func(t *testing.T, name string) string {
		if spec, ok := specs[name]; ok && paths[name] == "" {
			paths[name] = generate(parent, spec)
		}
		if paths[name] == "" {
			t.Skip("SHALE_TEST_MMPROJ does not name the encoder of starter-vision; run `make test`")
		}
		return paths[name]
	}
}

func open(t testing.TB, path string, o Options) *Encoder {
	t.Helper()
	file, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	e := New(enginetest.Library(t), file, o)
	t.Cleanup(e.Close)
	return e
}

func pattern(t testing.TB, width, height int, seed uint64) *picture.Picture {
	t.Helper()
	p, err := picture.Decode(picturetest.Pattern(t, width, height, seed))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func encode(t testing.TB, e *Encoder, p *picture.Picture) []float32 {
	t.Helper()
	rows, err := e.Encode(t.Context(), e.Layout(p))
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// text spells a layout as reference.py does.
func text(l Layout) string {
	var all strings.Builder
	for _, s := range l.Spans {
		all.WriteString(s.Before + strings.Repeat("#", s.Rows))
	}
	return all.String() + l.After
}

// worstCosine compares rows one by one. Rows whose lengths differ by more than 2% count as unlike.
func worstCosine(got, want []float32, width int) float64 {
	if len(got) != len(want) || len(got) == 0 {
		return -1
	}
	worst := 1.0
	for at := 0; at < len(got); at += width {
		var dot, a, b float64
		for i := at; i < at+width; i++ {
			x, y := float64(got[i]), float64(want[i])
			dot, a, b = dot+x*y, a+x*x, b+y*y
		}
		if !(math.Abs(math.Sqrt(a/b)-1) < 0.02) {
			return 0
		}
		worst = min(worst, dot/math.Sqrt(a*b))
	}
	return worst
}

// reference is what is kept of a result from transformers.
type reference struct {
	Text   string
	Values []float32 // as thinned
}

const keptValues = 32

// thinned takes values from all along the first row, the last, and one between.
func thinned(rows []float32, width int) (values []float32) {
	count := len(rows) / width
	for _, row := range []int{0, count * 3 / 7, count - 1} {
		for i := range keptValues {
			values = append(values, float32(math.Round(float64(rows[row*width+i*width/keptValues])*1e3)/1e3))
		}
	}
	return values
}

func TestRowsMatchKeptValues(t *testing.T) {
	var kept map[string]reference
	data, err := os.ReadFile("testdata/reference.json")
	if err != nil || json.Unmarshal(data, &kept) != nil {
		t.Fatalf("reading the reference: %v", err)
	}
	find := encoders(t)
	for _, s := range samples() {
		t.Run(s.name, func(t *testing.T) {
			if !s.quick && os.Getenv("SHALE_TEST_LONG") == "" {
				t.Skip("it takes seconds; set SHALE_TEST_LONG=1")
			}
			e, p := open(t, find(t, s.encoder), Options{MaxTokens: s.cap}), pattern(t, s.width, s.height, 1)
			if got, want := text(e.Layout(p)), kept[s.name].Text; got != want {
				t.Fatalf("got the layout %q, want %q", got, want)
			}
			if got := worstCosine(thinned(encode(t, e, p), e.file.RowWidth()), kept[s.name].Values, keptValues); got < leastCosine {
				t.Errorf("got a cosine of %.5f, want %v or more", got, leastCosine)
			}
		})
	}
}

func TestEveryRowMatchesTransformers(t *testing.T) {
	if *python == "" {
		t.Skip("it needs -python and -smolvlm")
	}
	type job struct {
		Model, Picture, Out string
		Cap, Edge           int
	}
	var jobs []job
	find, dir := encoders(t), cmp.Or(*results, t.TempDir())
	for _, s := range samples() {
		j := job{find(t, s.encoder), filepath.Join(dir, s.name+".png"), filepath.Join(dir, s.name), s.cap, s.edge}
		if s.edge != 0 {
			j.Model = *sources
		}
		must(t, os.WriteFile(j.Picture, picturetest.Pattern(t, s.width, s.height, 1), 0o600))
		jobs = append(jobs, j)
	}
	input, err := json.Marshal(jobs)
	must(t, err)
	cmd := exec.CommandContext(t.Context(), *python, "testdata/reference.py")
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), os.Stderr
	output, err := cmd.Output()
	must(t, err)
	var texts, lines []string
	must(t, json.Unmarshal(output, &texts))
	for i, s := range samples() {
		e, p := open(t, find(t, s.encoder), Options{MaxTokens: s.cap}), pattern(t, s.width, s.height, 1)
		file, err := os.ReadFile(jobs[i].Out)
		must(t, err)
		want, line := ggml.View[float32](file), bytes.NewBufferString(`"`+s.name+`": `)
		writer := json.NewEncoder(line)
		writer.SetEscapeHTML(false)
		must(t, writer.Encode(reference{texts[i], thinned(want, e.file.RowWidth())}))
		lines = append(lines, strings.TrimSpace(line.String()))
		t.Run(s.name, func(t *testing.T) {
			defer e.Close()
			got, cosine := text(e.Layout(p)), worstCosine(encode(t, e, p), want, e.file.RowWidth())
			if t.Logf("%d tokens, lowest cosine %.7f", e.Layout(p).Tokens(), cosine); cosine < leastCosine || got != texts[i] {
				t.Errorf("got %q with a cosine of %.5f, want %q", got, cosine, texts[i])
			}
		})
	}
	slices.Sort(lines)
	must(t, os.WriteFile("testdata/reference.json", []byte("{\n"+strings.Join(lines, ",\n")+"\n}\n"), 0o600))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
