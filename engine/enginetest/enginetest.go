// Package enginetest gives tests the real libraries and models that `make test` sets up, and skips them otherwise.
package enginetest

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/gofrs/flock"

	"shale/engine/llama"
	"shale/engine/runner"
	"shale/engine/synth"
)

func variable(t testing.TB, name, what string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		t.Skipf("%s does not name %s; run `make test`", name, what)
	}
	return value
}

// Long skips a test that takes too long for every run.
func Long(t testing.TB) {
	t.Helper()
	if os.Getenv("SHALE_TEST_LONG") == "" {
		t.Skip("it is slow; set SHALE_TEST_LONG=1")
	}
}

// Runtime is the folder of a runtime pack.
func Runtime(t testing.TB) string { return variable(t, "SHALE_TEST_RUNTIME", "a runtime pack") }

// Starter is the GGUF file of the starter model.
func Starter(t testing.TB) string { return variable(t, "SHALE_TEST_STARTER", "the starter model") }

// Smol is the GGUF file of SmolLM2-135M-Instruct.
func Smol(t testing.TB) string { return variable(t, "SHALE_TEST_SMOL", "SmolLM2-135M-Instruct") }

// Embedder is the GGUF file of all-MiniLM-L6-v2.
func Embedder(t testing.TB) string { return variable(t, "SHALE_TEST_EMBED", "all-MiniLM-L6-v2") }

// Library opens the runtime pack.
func Library(t testing.TB) *llama.Library {
	t.Helper()
	lib, err := llama.Open(Runtime(t))
	if err != nil {
		t.Fatal(err)
	}
	return lib
}

// Card is the first of Cards.
func Card(t testing.TB) runner.Card { t.Helper(); return Cards(t, 1)[0] }

// Cards are GPUs: real ones, or instances of Mesa's software Vulkan. In CI their absence is a failure, lest the tier
// go untested. The test has them to itself until it ends, so it calls this once.
func Cards(t testing.TB, count int) []runner.Card {
	t.Helper()
	lib := Library(t)
	cards := runner.Cards(lib)
	if len(cards) < count && os.Getenv("CI") != "" {
		t.Fatalf("%d GPU devices, want %d: %v", len(cards), count, lib.BackendProblems())
	}
	if len(cards) < count {
		t.Skipf("fewer than %d GPU devices; for software Vulkan install Mesa and set GGML_VK_VISIBLE_DEVICES=0,0", count)
	}
	// Software Vulkan takes a minute to compile its shaders, once. Packages that take turns share that work.
	turn := flock.New(filepath.Join(os.TempDir(), "shale-test-gpu.lock"))
	if err := turn.Lock(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = turn.Unlock() })
	return cards[:count]
}

// Generate writes a generated model into the test's folder.
func Generate(t testing.TB, spec synth.Spec) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tiny.gguf")
	if err := synth.Write(t.Context(), path, spec, nil); err != nil {
		t.Fatal(err)
	}
	return path
}

// Hold stops a model between two passes until release is called, or the test ends. inspect is the model's Inspect.
func Hold(t testing.TB, inspect func(context.Context, func(*runner.Runner)) error) (release func()) {
	held, released := make(chan struct{}), make(chan struct{})
	began := sync.OnceFunc(func() { close(held) })
	go func() {
		defer began()
		_ = inspect(context.Background(), func(*runner.Runner) { // a model that is closed needs no holding
			began()
			<-released
		})
	}()
	<-held
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return release
}
