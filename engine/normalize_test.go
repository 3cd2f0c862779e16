package engine

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"shale/engine/chat"
	"shale/engine/enginetest"
	"shale/engine/gguf"
	"shale/engine/synth"
	"shale/internal/options"
	"shale/internal/units"
)

func TestTextIsNormalizedBetweenMarkers(t *testing.T) {
	rules := gguf.TextRules{NFC: true, StripLeft: []string{"<l>"}, StripRight: []string{"<r>"}}
	n, err := newNormalizer(rules, []string{"<l>", "<r>", "<K>"})
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"cafe\u0301":         "caf\u00e9",
		"a \n<l> b <r>\t c ": "a<l> b <r>c ",
		"<r>  <l>":           "<r><l>",
		"<K>\u0338":          "<K>\u0338", // composed, the bracket would become another sign
		"<\u212a>":           "<\u212a>",  // and this a marker
	} {
		if got := n.normalize(text); got != want {
			t.Errorf("%+q: got %+q, want %+q", text, got, want)
		}
	}
}

// withRules returns a copy of a model that has the rules.
func withRules(t *testing.T, path string, rules gguf.TextRules) string {
	t.Helper()
	model, err := gguf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	file, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	d := gguf.Draft{Metadata: model.Metadata, Tensors: model.Tensors, Weights: func(i int, w io.Writer) error {
		_, err := w.Write(file[model.Tensors[i].Offset:][:model.Tensors[i].Bytes()])
		return err
	}}
	d.Metadata.SetTextRules(rules)
	path = filepath.Join(t.TempDir(), "rules.gguf")
	if err := d.Write(t.Context(), path, nil); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAConvertedModelsTextRulesHold(t *testing.T) {
	path := withRules(t, SharedModel(t, synth.TinyDense()), gguf.TextRules{NFC: true, MoreEnds: []int32{'#'}})
	config := Config{
		FreeRAM: func() (int64, error) { return 64 * units.GiB, nil },
		Script:  func(Request, string) string { return "ab#cd" },
	}
	e, err := Open(t.Context(), config, Files{Runtime: enginetest.Runtime(t), Model: path}, options.Engine{CPUOnly: true, ContextTokens: 256, Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	var results []Result
	for _, text := range []string{"caf\u00e9", "cafe\u0301"} {
		result, err := e.Generate(t.Context(), Request{Messages: []chat.Message{{Role: chat.User, Text: text}}, Effort: chat.EffortOff}, nil)
		if err != nil {
			t.Fatal(err)
		}
		results = append(results, result)
	}
	if got := results[1]; got.PromptTokens != results[0].PromptTokens || got.Miss.Token != 0 || got.Answer != "ab" {
		t.Errorf("got %q with %+v; want the tokens of the composed text, and an end at the fourth end token", got.Answer, got.Usage)
	}
}
