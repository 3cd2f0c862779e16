package engine_test

import (
	"encoding/binary"
	"errors"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"shale/engine"
	"shale/engine/enginetest"
	"shale/engine/gguf"
	"shale/engine/synth"
	"shale/internal/fault"
	"shale/internal/units"
)

// settles waits for a count to come down, as goroutines that have done their work take a moment to end.
func settles(t *testing.T, what string, count func() int, most int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); count() > most; runtime.Gosched() {
		if time.Now().After(deadline) {
			t.Fatalf("%d %s, want at most %d", count(), what, most)
		}
	}
}

// copyOf returns a changed copy of a file.
func copyOf(t *testing.T, path string, change func([]byte)) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	change(content)
	path = filepath.Join(t.TempDir(), "copy.gguf")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAStallFailsTheRequestsAndIsReported(t *testing.T) {
	stalled := make(chan time.Duration, 1)
	config := setup{StallTime: 200 * time.Millisecond, OnStall: func(took time.Duration) { stalled <- took }}
	goroutines := runtime.NumGoroutine()
	e := loaded(t, config, engine.SharedModel(t, synth.TinyDense()), onCPU())
	release := e.Hold(t)
	_, err := e.Generate(t.Context(), ask("hi", 1), nil)
	if took, s := <-stalled, e.Stats(); err == nil || !strings.Contains(err.Error(), "stalled") || took != config.StallTime || e.Lost() == nil || s.Queued != 0 {
		t.Errorf("got %v after %s in the state %s, want a stall", err, took, s.State)
	}
	e.Close() // must not wait for the pass
	release()
	settles(t, "goroutines", runtime.NumGoroutine, goroutines)
}

func TestALoadThatHangsIsReported(t *testing.T) {
	const limit = 250 * time.Millisecond
	stalled := make(chan bool, 1)
	e := newRig(t, setup{LoadStallTime: limit, OnStall: func(time.Duration) { stalled <- true }, FreeRAM: func() (int64, error) {
		select {
		case <-stalled:
			return 0, errors.New("reported")
		case <-time.After(time.Minute):
			return plenty()
		}
	}})
	source := fromDisk(t, engine.SharedModel(t, synth.TinyDense()))
	if err := e.Load(t.Context(), source, onCPU()); err == nil || !strings.Contains(err.Error(), "reported") {
		t.Errorf("got %v, want the stall reported", err)
	}
}

func TestNaNEndsItsReplyAndSparesTheOthers(t *testing.T) {
	good := engine.SharedModel(t, synth.TinyQwen35MoE())
	header, err := gguf.Open(good)
	if err != nil {
		t.Fatal(err)
	}
	embeddings := header.Tensors[slices.IndexFunc(header.Tensors, func(x gguf.Tensor) bool { return x.Name == "token_embd.weight" })]
	path := copyOf(t, good, func(file []byte) {
		row := embeddings.Bytes() / 384
		for at := int64(0); at < row; at += 2 {
			binary.LittleEndian.PutUint16(file[embeddings.Offset+'~'*row+at:], math.MaxUint16) // a NaN in any float type
		}
	})
	e := loaded(t, setup{Script: echo}, path, parallel(2, 512))
	release := e.Hold(t)
	request := repeat("a reply that takes a while")
	sound, poisoned := send(t.Context(), e, request, nil), send(t.Context(), e, repeat("~"), nil)
	release()
	if <-poisoned.done; !errors.Is(poisoned.err, fault.Runtime) || poisoned.result.Finish != engine.FinishFailed || poisoned.result.Answer != "" {
		t.Errorf("got %+v and %v, want a fault and no text", poisoned.result, poisoned.err)
	}
	checkAlone(t, good, []engine.Request{request}, []engine.Result{sound.wait(t)})
}

// procStatus reads a number of /proc/self/status.
func procStatus(name string) int {
	status, _ := os.ReadFile("/proc/self/status")
	n, _ := strconv.Atoi(string(regexp.MustCompile(name + `:\s+(\d+)`).FindSubmatch(status)[1]))
	return n
}

func TestFiftyLoadsEndFlat(t *testing.T) {
	if enginetest.Long(t); runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	e, source := newRig(t, setup{PromptDir: t.TempDir()}), fromDisk(t, engine.SharedModel(t, synth.TinyQwen4Exp()))
	o := parallel(2, 2048)
	rounds := func(n int) (kib, threads, goroutines int) {
		for i := range n {
			if o.Threads = 1; i%10 == 0 { // a pool's threads spin, which is slow on a busy machine
				o.Threads = 2
			}
			if err := e.Load(t.Context(), source, o); err != nil {
				t.Fatal(err)
			}
			answer(t, e, ask(filler(strconv.Itoa(i%3), 60), 2))
			e.Close()
		}
		kib, threads, goroutines = procStatus("VmRSS"), procStatus("Threads"), runtime.NumGoroutine()
		t.Logf("after %d rounds: %s resident, %d threads, %d goroutines", n, units.Bytes(int64(kib)*units.KiB), threads, goroutines)
		return kib, threads, goroutines
	}
	kib, threads, goroutines := rounds(50) // until each thread's part of C's heap has its size
	// Without a leak, the resident memory still moves in single steps of up to 40 MiB. A leak grows in every series.
	const series = 3
	for i := 1; ; i++ {
		k, th, _ := rounds(50)
		if th > threads+3 {
			t.Fatalf("threads grew by %d", th-threads)
		}
		if k <= kib+16<<10 {
			break
		}
		if i == series {
			t.Fatalf("memory grew in each of %d series, in the last by %d KiB", series, k-kib)
		}
		kib = k
	}
	settles(t, "goroutines", runtime.NumGoroutine, goroutines)
}
