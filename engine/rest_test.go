package engine_test

import (
	"context"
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

func awaitState(notices <-chan engine.Notice, state engine.State) {
	for n := range notices {
		if n.Kind == engine.StateChanged && n.State == state {
			return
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

func rest(t *testing.T, e *engine.Engine) {
	t.Helper()
	if err := e.Rest(); err != nil {
		t.Fatal(err)
	}
}

func TestIdleModelRestsAndTheNextRequestLoadsIt(t *testing.T) {
	path := copyOf(t, engine.SharedModel(t, synth.TinyDense()), func([]byte) {})
	e := loaded(t, engine.Config{}, path, onCPU())
	notices := e.Subscribe(t.Context())
	release := e.Hold(t)
	p := send(t.Context(), e, ask("hi", 20), nil)
	e.SetIdleTime(time.Nanosecond)
	release()
	want := p.wait(t)
	awaitState(notices, engine.Unloaded)
	e.SetIdleTime(0)
	if s := e.Stats(); !s.Resting || s.State != engine.Unloaded || s.Model.ID != "copy.gguf" || s.Model.ContextTokens != 512 {
		t.Fatalf("stats = %+v, want a resting model with its id and context", s)
	}

	// A load that fails is reported, and tried again.
	if err := os.Rename(path, path+".away"); err != nil {
		t.Fatal(err)
	}
	if _, err := e.Generate(t.Context(), ask("hi", 20), nil); !errors.Is(err, fault.NoModel) || !strings.Contains(err.Error(), "copy.gguf") || e.Stats().State != engine.Failed {
		t.Errorf("without the file: %v in the state %s", err, e.Stats().State)
	}
	if err := os.Rename(path+".away", path); err != nil {
		t.Fatal(err)
	}
	var first []engine.EventKind
	got, err := e.Generate(t.Context(), ask("hi", 20), func(event engine.Event) { first = append(first, event.Kind) })
	if s := e.Stats(); err != nil || got.Thinking != want.Thinking || first[0] != engine.Waiting || s.State != engine.Ready || s.Resting {
		t.Errorf("got %+v and %v in the state %s, want %+v after a wait", got, err, s.State, want)
	}

	rest(t, e)
	if err := e.SetReserve(t.Context(), units.GiB, 0); err != nil || !e.Stats().Resting {
		t.Errorf("a new reserve: got %v in the state %s, want the model to rest on", err, e.Stats().State)
	}
	e.Unload()
	if _, err := e.Count(t.Context(), ask("hi", 1)); !errors.Is(err, fault.NoModel) || e.Stats().Resting {
		t.Errorf("after Unload: %v, want no model", err)
	}
}

func TestNoticesComeInOrderAndNeverHoldUpTheEngine(t *testing.T) {
	e := newEngine(t, engine.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	notices, unread := e.Subscribe(ctx), e.Subscribe(t.Context())
	source := fromDisk(t, engine.SharedModel(t, synth.TinyDense()))
	var atBegan engine.State
	source.Began = func() { atBegan = e.Stats().State }
	if err := e.Load(t.Context(), source, onCPU()); err != nil || atBegan != engine.Loading {
		t.Fatalf("%v; Began saw the state %q", err, atBegan)
	}
	answer(t, e, ask("hi", 2))
	e.Unload()
	cancel()
	var got []string
	for n := range notices {
		if n.Kind == engine.StateChanged {
			got = append(got, string(n.State))
		} else {
			got = append(got, string(n.Kind)+" "+strconv.Itoa(int(n.Request.ID))+string(n.Request.Finish))
		}
	}
	if want := []string{"loading", "ready", "working", "request_begun 1", "request_ended 1length", "ready", "unloaded"}; !slices.Equal(got, want) {
		t.Errorf("notices = %q, want %q", got, want)
	}
	for range cap(unread) {
		_, _ = e.Generate(t.Context(), ask("hi", 1), nil)
	}
	for len(unread) > 0 {
		<-unread
	}
	e.Unload()
	if n := <-unread; n.Missed != len(got) {
		t.Errorf("a slow subscriber missed %d notices, want %d", n.Missed, len(got))
	}
}

func TestAStallFailsTheRequestsAndIsReported(t *testing.T) {
	stalled := make(chan time.Duration, 1)
	config := engine.Config{StallTime: 200 * time.Millisecond, OnStall: func(took time.Duration) { stalled <- took }}
	goroutines := runtime.NumGoroutine()
	e := loaded(t, config, engine.SharedModel(t, synth.TinyDense()), onCPU())
	release := e.Hold(t)
	_, err := e.Generate(t.Context(), ask("hi", 1), nil)
	if took, s := <-stalled, e.Stats(); err == nil || !strings.Contains(err.Error(), "stalled") || took != config.StallTime || s.State != engine.Failed || s.Queued != 0 {
		t.Errorf("got %v after %s in the state %s, want a stall", err, took, s.State)
	}
	e.Unload() // must not wait for the pass
	release()
	settles(t, "goroutines", runtime.NumGoroutine, goroutines)
}

func TestALoadThatHangsIsReportedButAPausedDownloadIsNot(t *testing.T) {
	const limit = 250 * time.Millisecond
	stalled := make(chan bool, 1)
	e := newEngine(t, engine.Config{LoadStallTime: limit, OnStall: func(time.Duration) { stalled <- true }, FreeRAM: func() (int64, error) {
		select {
		case <-stalled:
			return 0, errors.New("reported")
		case <-time.After(time.Minute):
			return plenty()
		}
	}})
	source := fromDisk(t, engine.SharedModel(t, synth.TinyDense()))
	fetch := source.Fetch
	source.Fetch = func(ctx context.Context, progress func(engine.Progress)) (engine.Files, error) {
		select {
		case <-stalled:
			t.Error("a download was taken for a stall")
		case <-time.After(3 * limit):
		}
		return fetch(ctx, progress)
	}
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
	e := loaded(t, engine.Config{Script: echo}, path, parallel(2, 512))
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
	e, source := newEngine(t, engine.Config{PromptDir: t.TempDir()}), fromDisk(t, engine.SharedModel(t, synth.TinyQwen4Exp()))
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
			e.Unload()
		}
		kib, threads, goroutines = procStatus("VmRSS"), procStatus("Threads"), runtime.NumGoroutine()
		t.Logf("after %d rounds: %s resident, %d threads, %d goroutines", n, units.Bytes(int64(kib)*units.KiB), threads, goroutines)
		return kib, threads, goroutines
	}
	kib, threads, goroutines := rounds(50) // until each thread's part of C's heap has its size
	if k, th, _ := rounds(50); k > kib+16<<10 || th > threads+3 {
		t.Errorf("memory grew by %d KiB and threads by %d", k-kib, th-threads)
	}
	settles(t, "goroutines", runtime.NumGoroutine, goroutines)
}
