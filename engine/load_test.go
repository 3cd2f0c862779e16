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
	want := answer(t, loaded(t, engine.Config{}, path, onCPU()), ask("hi", 12))
	got := answer(t, loaded(t, engine.Config{}, shard(t, path)[1], onCPU()), ask("hi", 12))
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
		path      string
		kind      fault.Kind
		cause     string
		keepsLast bool
	}{
		"missing":              {filepath.Join(t.TempDir(), "gone.gguf"), fault.NotFound, "gone.gguf", true},
		"cut off":              {write(file[:len(file)/2]), fault.Damaged, "bad.gguf", true},
		"not GGUF":             {write([]byte("<!doctype html><title>404</title>")), fault.Damaged, "bad.gguf", true},
		"missing shard":        {shards[0], fault.NotFound, "m-00002-of-00002.gguf", true},
		"unknown architecture": {write(bytes.ReplaceAll(file, []byte("llama"), []byte("zebra"))), fault.Unsupported, "'zebra'", false},
		"missing tensor":       {write(bytes.Replace(file, []byte("output_norm"), []byte("output_form"), 1)), fault.Damaged, "output_norm", false},
	} {
		e := loaded(t, engine.Config{}, good, onCPU())
		err := e.Load(t.Context(), fromDisk(t, c.path), onCPU())
		if err == nil {
			t.Fatalf("%s: it loaded", name)
		}
		if cause, remedy := fault.Explain(err); !errors.Is(err, c.kind) || !strings.Contains(cause, c.cause) || remedy == "" {
			t.Errorf("%s: got %q, want a fault of kind %s that names %s, and a remedy", name, err, c.kind, c.cause)
		}
		_, answered := e.Generate(t.Context(), ask("hi", 1), nil)
		if s := e.Stats(); !errors.Is(s.Err, c.kind) || answered == nil != c.keepsLast || s.State == engine.Failed == c.keepsLast {
			t.Errorf("%s: state %s, error %v, next request %v; want the last model kept: %t", name, s.State, s.Err, answered, c.keepsLast)
		}
	}
}

func TestEndlessWordsDoNotCrashTheTokenizer(t *testing.T) {
	// llama.cpp splits this tokenizer's text with std::regex.
	path := copyOf(t, engine.SharedModel(t, synth.TinyDense()), func(file []byte) { copy(file, bytes.Replace(file, []byte("qwen35"), []byte("gpt-4o"), 1)) })
	e := loaded(t, engine.Config{}, path, options.Engine{CPUOnly: true, ContextTokens: 8192, Threads: 1})
	for _, piece := range []string{"q", " \t", "!", "\n/", "q\u0301", "直"} {
		if _, err := e.Generate(t.Context(), ask(strings.Repeat(piece, 100_000), 1), nil); !errors.Is(err, fault.TooLong) {
			t.Errorf("%q: got %v, want a prompt that is too long", piece, err)
		}
	}
}

func TestModelTooLargeForTheMachineIsRefused(t *testing.T) {
	e := newEngine(t, engine.Config{FreeRAM: func() (int64, error) { return 100 * units.KiB, nil }})
	err := e.Load(t.Context(), fromDisk(t, engine.SharedModel(t, synth.TinyQwen4Exp())), onCPU())
	if !errors.Is(err, fault.TooLarge) || !strings.Contains(err.Error(), "but 100 KiB is free") {
		t.Errorf("got %v, want the RAM needed and free", err)
	}
}

func TestRequestsWaitForALoadAndUnloadCancelsIt(t *testing.T) {
	e, source := newEngine(t, engine.Config{}), fromDisk(t, engine.SharedModel(t, synth.TinyDense()))
	fetch, fetching, proceed := source.Fetch, make(chan struct{}), make(chan struct{})
	source.Fetch = func(ctx context.Context, progress func(engine.Progress)) (engine.Files, error) {
		progress(engine.Progress{Step: "Downloading", DoneBytes: 1, TotalBytes: 4})
		fetching <- struct{}{}
		select {
		case <-proceed:
			return fetch(ctx, progress)
		case <-ctx.Done():
			return engine.Files{}, ctx.Err()
		}
	}
	ended := make(chan error)
	load := func() { ended <- e.Load(t.Context(), source, onCPU()) }

	go load()
	<-fetching
	if s := e.Stats(); s.State != engine.Loading || s.Progress.DoneBytes != 1 || s.Model.ID != source.ID {
		t.Errorf("stats = %+v, want the download's progress", s)
	}
	e.Unload()
	if err := <-ended; !errors.Is(err, context.Canceled) || e.Stats().State != engine.Unloaded {
		t.Errorf("got %v in the state %s, want a cancelled load", err, e.Stats().State)
	}

	go load()
	<-fetching
	got, err := e.Generate(t.Context(), ask("hi", 2), func(event engine.Event) {
		if event.Kind == engine.Waiting {
			close(proceed)
		}
	})
	if err := errors.Join(err, <-ended); err != nil || got.ReplyTokens != 2 {
		t.Errorf("got %d tokens and %v, want the request to be answered after the load", got.ReplyTokens, err)
	}
}

func TestLoadCanBeCancelledWhileReadingWeights(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	// The planner reads the free RAM just before the weights are read.
	e := newEngine(t, engine.Config{FreeRAM: func() (int64, error) { cancel(); return plenty() }})
	if err := e.Load(ctx, fromDisk(t, enginetest.Smol(t)), onCPU()); !errors.Is(err, context.Canceled) || e.Stats().State != engine.Unloaded {
		t.Errorf("got %v in the state %s, want a cancelled load", err, e.Stats().State)
	}
}

func TestUnloadGivesTheModelBack(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	path, e, o := enginetest.Smol(t), newEngine(t, engine.Config{}), options.Engine{CPUOnly: true, ContextTokens: 8192, Threads: 1}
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
		e.Unload()
		const weightsAndKV = 420 * units.MiB // 257 and 180
		if mapped, after := held(); !wasMapped || mapped || before-after < weightsAndKV {
			t.Errorf("round %d: mapped %t then %t, and %s came back; want at least %s", round, wasMapped, mapped, units.Bytes(before-after), units.Bytes(weightsAndKV))
		}
	}
}
