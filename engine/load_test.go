package engine_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"shale/engine"
	"shale/engine/enginetest"
	"shale/engine/gguf"
	"shale/engine/plan"
	"shale/engine/synth"
	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/units"
)

// shard writes a model again as two files, and returns their paths.
func shard(t *testing.T, path string) []string {
	t.Helper()
	whole, err := gguf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	file, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var paths []string
	dir := t.TempDir()
	for i, tensors := range [][]gguf.Tensor{whole.Tensors[:9], whole.Tensors[9:]} {
		d := gguf.Draft{Tensors: tensors, Scratch: true, Weights: func(j int, w io.Writer) error {
			_, err := w.Write(file[tensors[j].Offset:][:tensors[j].Bytes()])
			return err
		}}
		if i == 0 {
			d.Metadata = whole.Metadata
		}
		gguf.Set(&d.Metadata, "split.no", uint16(i))
		gguf.Set(&d.Metadata, "split.count", uint16(2))
		gguf.Set(&d.Metadata, "split.tensors.count", int32(len(whole.Tensors)))
		paths = append(paths, filepath.Join(dir, "测试 é", "m-0000"+strconv.Itoa(i+1)+"-of-00002.gguf"))
		if err := d.Write(t.Context(), paths[i], nil); err != nil {
			t.Fatal(err)
		}
	}
	return paths
}

func TestShardedModelAnswersLikeTheWholeOne(t *testing.T) {
	path := engine.SharedModel(t, synth.TinyQwen35MoE())
	want := answer(t, loaded(t, setup{}, path, onCPU()), ask("hi", 12))
	got := answer(t, loaded(t, setup{}, shard(t, path)[1], onCPU()), ask("hi", 12))
	if got.Thinking+got.Answer != want.Thinking+want.Answer || want.Thinking+want.Answer == "" {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestBadModelsAreExplained(t *testing.T) {
	good := engine.SharedModel(t, synth.TinyDense())
	file, err := os.ReadFile(good)
	if err != nil {
		t.Fatal(err)
	}
	write := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "bad.gguf")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	shards := shard(t, good)
	if err := os.Remove(shards[1]); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		path  string
		kind  fault.Kind
		cause string
		early bool // its header shows it, so that no other model need make way
	}{
		"missing":              {filepath.Join(t.TempDir(), "gone.gguf"), fault.NotFound, "gone.gguf", true},
		"cut off":              {write(file[:len(file)/2]), fault.Damaged, "bad.gguf", true},
		"not GGUF":             {write([]byte("<!doctype html><title>404</title>")), fault.Damaged, "bad.gguf", true},
		"missing shard":        {shards[0], fault.NotFound, "m-00002-of-00002.gguf", true},
		"unknown architecture": {write(bytes.ReplaceAll(file, []byte("llama"), []byte("zebra"))), fault.Unsupported, "'zebra'", false},
		"missing tensor":       {write(bytes.Replace(file, []byte("output_norm"), []byte("output_form"), 1)), fault.Damaged, "output_norm", false},
	} {
		err := newRig(t, setup{}).Load(t.Context(), fromDisk(t, c.path), onCPU())
		if err == nil {
			t.Fatalf("%s: it loaded", name)
		}
		if cause, remedy := fault.Explain(err); !errors.Is(err, c.kind) || !strings.Contains(cause, c.cause) || remedy == "" {
			t.Errorf("%s: got %q, want a fault of kind %s that names %s, and a remedy", name, err, c.kind, c.cause)
		}
		if _, err := engine.Plan(fromDisk(t, c.path), onCPU(), plan.Machine{FreeRAMBytes: 64 * units.GiB}); errors.Is(err, c.kind) != c.early {
			t.Errorf("%s: the plan gave %v; want the fault known by then: %t", name, err, c.early)
		}
	}
}

func TestEndlessWordsDoNotCrashTheTokenizer(t *testing.T) {
	// llama.cpp splits this tokenizer's text with std::regex.
	path := copyOf(t, engine.SharedModel(t, synth.TinyDense()), func(file []byte) { copy(file, bytes.Replace(file, []byte("qwen35"), []byte("gpt-4o"), 1)) })
	e := loaded(t, setup{}, path, options.Engine{CPUOnly: true, ContextTokens: 8192, Threads: 1})
	for _, piece := range []string{"q", " \t", "!", "\n/", "q\u0301", "直"} {
		if _, err := e.Generate(t.Context(), ask(strings.Repeat(piece, 100_000), 1), nil); !errors.Is(err, fault.TooLong) {
			t.Errorf("%q: got %v, want a prompt that is too long", piece, err)
		}
	}
}

func TestModelTooLargeForTheMachineIsRefused(t *testing.T) {
	e := newRig(t, setup{FreeRAM: func() (int64, error) { return 100 * units.KiB, nil }})
	err := e.Load(t.Context(), fromDisk(t, engine.SharedModel(t, synth.TinyQwen4Exp())), onCPU())
	if !errors.Is(err, fault.TooLarge) || !strings.Contains(err.Error(), "but 100 KiB is free") {
		t.Errorf("got %v, want the RAM needed and free", err)
	}
}

func TestLoadCanBeCancelledWhileReadingWeights(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	// The planner reads the free RAM just before the weights are read.
	e := newRig(t, setup{FreeRAM: func() (int64, error) { cancel(); return plenty() }})
	if err := e.Load(ctx, fromDisk(t, enginetest.Smol(t)), onCPU()); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancelled load", err)
	}
}

func TestCloseGivesTheModelBack(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	path, e, o := enginetest.Smol(t), newRig(t, setup{}), options.Engine{CPUOnly: true, ContextTokens: 8192, Threads: 1}
	path, _ = filepath.EvalSymlinks(path)
	held := func() (mapped bool, residentBytes int64) {
		maps, _ := os.ReadFile("/proc/self/maps")
		status, _ := os.ReadFile("/proc/self/status")
		kib, _ := strconv.ParseInt(string(regexp.MustCompile(`VmRSS:\s+(\d+)`).FindSubmatch(status)[1]), 10, 64)
		return bytes.Contains(maps, []byte(filepath.Base(path))), kib * units.KiB
	}
	for round := range 2 {
		if err := e.Load(t.Context(), fromDisk(t, path), o); err != nil {
			t.Fatal(err)
		}
		wasMapped, before := held()
		e.Close()
		const weightsAndKV = 420 * units.MiB // 257 and 180
		if mapped, after := held(); !wasMapped || mapped || before-after < weightsAndKV {
			t.Errorf("round %d: mapped %t then %t, and %s came back; want at least %s", round, wasMapped, mapped, units.Bytes(before-after), units.Bytes(weightsAndKV))
		}
	}
}
