package vision

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shale/engine/gguf"
	"shale/engine/synth"
	"shale/internal/fault"
)

// edited writes the tiny encoder's header again with a change, and zeros for weights.
func edited(t *testing.T, path string, change func(*gguf.Draft)) string {
	t.Helper()
	header, err := gguf.Open(path)
	must(t, err)
	d := gguf.Draft{Metadata: header.Metadata, Tensors: header.Tensors, Scratch: true}
	d.Weights = func(i int, w io.Writer) error {
		_, err := w.Write(make([]byte, d.Tensors[i].Bytes()))
		return err
	}
	change(&d)
	out := filepath.Join(t.TempDir(), "edited.gguf")
	must(t, d.Write(t.Context(), out, nil))
	return out
}

func TestOtherFilesAreRefusedByName(t *testing.T) {
	path := generate(t, synth.TinyEncoder())
	number := func(key string, n uint32) func(*gguf.Draft) {
		return func(d *gguf.Draft) { gguf.Set(&d.Metadata, "clip.vision."+key, n) }
	}
	for says, change := range map[string]func(*gguf.Draft){
		"not a picture encoder": func(d *gguf.Draft) { gguf.Set(&d.Metadata, "general.architecture", "llama") },
		`"qwen2.5vl_merger"`:    func(d *gguf.Draft) { gguf.Set(&d.Metadata, "clip.projector_type", "qwen2.5vl_merger") },
		"GELU":                  func(d *gguf.Draft) { gguf.Set(&d.Metadata, "clip.use_gelu", false) },
		"image_std":             func(d *gguf.Draft) { gguf.Set(&d.Metadata, "clip.vision.image_std", []float32{1}) },
		"head_count":            number("attention.head_count", 5),
		"patch_size":            number("patch_size", 0),
		"spatial_merge_size":    number("spatial_merge_size", 1),
		`lacks the tensor "v.`:  number("block_count", 3),
		`has the tensor "v.`:    number("block_count", 1),
		"has the shape":         number("feed_forward_length", 200),
		"stored as I32":         func(d *gguf.Draft) { d.Tensors[0].Type = gguf.I32 },
	} {
		_, err := Open(edited(t, path, change))
		if _, remedy := fault.Explain(errors.Join(err, io.EOF)); remedy == "" || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want a fault that says %q", err, says)
		}
	}
}

func TestSwappedNamesOfOlderFilesAreTakenBack(t *testing.T) {
	swap := strings.NewReplacer("ffn_up", "ffn_down", "ffn_down", "ffn_up")
	f, err := Open(edited(t, generate(t, synth.TinyEncoder()), func(d *gguf.Draft) {
		for i := range d.Tensors {
			d.Tensors[i].Name = swap.Replace(d.Tensors[i].Name)
		}
	}))
	if must(t, err); f.tensors["v.blk.1.ffn_up.bias"].Name != "v.blk.1.ffn_down.bias" {
		t.Errorf("got %+v for the bias of the way up", f.tensors["v.blk.1.ffn_up.bias"])
	}
}

// ggml ends the process on a shape that it does not expect, so whatever Open lets through must run.
func TestAChangedHeaderIsRefusedOrRuns(t *testing.T) {
	path, rng, p := generate(t, synth.TinyEncoder()), rand.New(rand.NewPCG(3, 4)), pattern(t, 64, 64, 1)
	whole, err := os.ReadFile(path)
	must(t, err)
	header, err := gguf.Open(path)
	must(t, err)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	defer file.Close()
	ran := 0
	for trial := 0; trial < 300 && ran < 4; trial++ {
		at := rng.Int64N(header.Tensors[0].Offset)
		_, err := file.WriteAt([]byte{whole[at] ^ 1<<rng.IntN(8)}, at)
		must(t, err)
		if _, err := Open(path); err == nil {
			e := open(t, path, Options{Threads: 1})
			if _, err := e.Encode(t.Context(), e.Layout(p)); err != nil && !errors.Is(err, fault.Runtime) {
				t.Errorf("byte %d: got %v", at, err)
			}
			ran++
		}
		_, err = file.WriteAt(whole[at:at+1], at)
		must(t, err)
	}
	if ran == 0 {
		t.Error("no changed file was let through, so none was tried")
	}
}

func TestLayoutsKeepUnderTheCap(t *testing.T) {
	files := []*File{{Projector: qwen, patch: 16, merge: 2}, {Projector: idefics3, patch: 16, merge: 4, side: 32, mostTiles: 4}}
	rng := rand.New(rand.NewPCG(5, 6))
	sizes := [][2]int{{1, 1}, {400, 9}, {9, 400}, {20000, 1}, {1, 20000}, {1100, 600}, {513, 2}}
	for range 8 {
		sizes = append(sizes, [2]int{1 + rng.IntN(3000), 1 + rng.IntN(30)})
	}
	for _, size := range sizes {
		p := pattern(t, size[0], size[1], 1)
		for _, f := range files {
			for _, most := range []int{LeastTokens, LeastTokens + rng.IntN(900), CPUTokens, MostTokens} {
				l := f.Layout(p, most)
				if n := l.Tokens(); n < 1 || n > most || slices.ContainsFunc(l.Spans[1:], func(s Span) bool { return s.Key == l.Spans[0].Key }) {
					t.Errorf("%s, %v under %d: got %d tokens in %d spans", f.Projector, size, most, n, len(l.Spans))
				}
			}
		}
	}
}

func TestTilesAreNumberedByLines(t *testing.T) {
	f := &File{Projector: idefics3, patch: 2, merge: 32, side: 32, mostTiles: 4}
	l := f.Layout(pattern(t, 100, 128, 1), CPUTokens)
	const want = "|<row_1_col_1>#|<row_1_col_2>#\n|<row_2_col_1>#|<row_2_col_2>#\n\n|<global-img>#|"
	if got := strings.ReplaceAll(text(l), tileEdge, "|"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if tiles := f.pixels(l); len(tiles) != 5 || tiles[1].Rect.Min.X != 64 || tiles[2].Rect.Min.Y != 64 || tiles[4].Rect.Dx() != 64 {
		t.Errorf("got %d tiles, want four by lines and an overview", len(tiles))
	}
}
