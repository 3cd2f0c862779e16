package watch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ebitengine/purego"

	"shale/engine/modelfile"
	"shale/internal/fault"
)

// TestMain turns the test binary into an app that, at its nth start, does what its nth argument says.
func TestMain(m *testing.M) {
	link, ctx := Join(context.Background())
	if link == nil {
		os.Exit(m.Run())
	}
	start, step := len(link.Start.Flags["starts"]), link.Start.Safer
	fmt.Printf("step %d, graphs off: %q, pin less: %q\n", step, os.Getenv("GGML_CUDA_DISABLE_GRAPHS"), os.Getenv("SHALE_PIN_LESS"))
	fmt.Fprintln(link, "a line of the log")
	state := State{Flags: map[string]string{"starts": strings.Repeat("x", start+1)}, Doing: "testing", Safer: step.After("cuda", false)}
	link.Update(func(s *State) { *s = state })
	native := func(name string) {
		library, _ := purego.Dlopen(os.Getenv("FAULTS_LIBRARY"), purego.RTLD_NOW)
		function, _ := purego.Dlsym(library, name)
		purego.SyscallN(function)
	}
	switch what := os.Args[1+start]; what {
	case "end":
		os.Exit(0)
	case "fail":
		os.Exit(1)
	case "panic":
		panic("on purpose")
	case "stall":
		link.Abort("it stalled")
	case "kill":
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case "quit":
		link.Quitting()
		native("fault")
	case "hang":
	case "quit_and_hang":
		link.Quitting()
	case "quit_slowly":
		for range 30 {
			link.Quitting()
			<-time.After(testPatience / 20)
		}
		os.Exit(0)
	case "spoil":
		path := os.Getenv("MODEL_FILE")
		state.Files = modelfile.Set{{Path: path}}.Now()
		link.Update(func(s *State) { *s = state })
		_ = os.WriteFile(path, make([]byte, start), 0o600)
		panic("on purpose")
	case "wait":
		<-ctx.Done()
		os.Exit(0)
	default:
		native(what)
	}
	<-time.After(time.Hour)
}

// printed takes the watcher's words and the app's, which come on two goroutines.
type printed struct {
	sync.Mutex
	text string
}

func (p *printed) Write(data []byte) (int, error) {
	p.Lock()
	defer p.Unlock()
	p.text += string(data)
	return len(data), nil
}

const testPatience = time.Second

func run(ctx context.Context, home, script string) (code int, text string, err error) {
	return runWith(ctx, home, script, time.Minute)
}

func runWith(ctx context.Context, home, script string, patience time.Duration) (code int, text string, err error) {
	var out printed
	code, err = Run(ctx, Options{Args: strings.Fields(script), Home: home, Version: "test", Stderr: &out, quitPatience: patience})
	return code, out.text, err
}

func dumps(home string) (texts []string) {
	paths, _ := filepath.Glob(filepath.Join(home, CrashFolder, "crash-*.txt"))
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		texts = append(texts, string(text))
	}
	return texts
}

func TestEachEndIsToldApart(t *testing.T) {
	if _, err := exec.LookPath("gcc"); err != nil {
		t.Skip("gcc is not installed")
	}
	library := filepath.Join(t.TempDir(), "faults.so")
	if out, err := exec.Command("gcc", "-shared", "-fPIC", "-pthread", "-o", library, "testdata/faults.c").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Setenv("FAULTS_LIBRARY", library)
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	for _, c := range []struct {
		script          string
		code, starts    int
		said, inTheDump string
	}{
		{"end", 0, 1, "", ""},
		{"fail", 1, 1, "", ""},
		{"kill", 137, 1, "was killed", ""},
		{"quit", 2, 1, "SIGSEGV", "watch.TestMain"},
		{"panic end", 0, 2, "crashed while testing: panic: on purpose.", "watch.TestMain"},
		{"stall end", 0, 2, "crashed while testing: it stalled.", "watch.TestMain"},
		{"fault end", 0, 2, "SIGSEGV", "watch.TestMain"},
		{"fault_in_thread end", 0, 2, "segmentation fault in a thread of a library", "watch.TestMain"},
		{"fail_assert end", 0, 2, "testing: a.c:1: GGML_ASSERT(x) failed.", "watch.TestMain"},
		{"fail_assert_in_thread end", 0, 2, "testing: a.c:1: GGML_ASSERT(x) failed.", "a line of the log"},
	} {
		t.Run(c.script, func(t *testing.T) {
			home := t.TempDir()
			code, text, err := run(t.Context(), home, c.script)
			if code != c.code || err != nil || strings.Count(text, "graphs off") != c.starts || !strings.Contains(text, c.said) || strings.Contains(text, "TestMain") {
				t.Errorf("got code %d, %v; want code %d, %d starts and %q without stacks in:\n%s", code, err, c.code, c.starts, c.said, text)
			}
			if got := strings.Join(dumps(home), ""); (got == "") != (c.inTheDump == "") || !strings.Contains(got, c.inTheDump) {
				t.Errorf("want %q in the dump:\n%s", c.inTheDump, got)
			}
		})
	}
}

func TestRestartsGetSaferAndStop(t *testing.T) {
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	t.Setenv("GGML_CUDA_DISABLE_GRAPHS", "")
	home := t.TempDir()
	code, text, err := run(t.Context(), home, "panic panic panic panic end")
	if code != 1 || !errors.Is(err, fault.Runtime) || len(dumps(home)) != 4 {
		t.Errorf("got code %d, %v and %d dumps; want it to give up at the fourth", code, err, len(dumps(home)))
	}
	for _, want := range []string{`step 0, graphs off: "", pin less: ""`, `step 1, graphs off: "1", pin less: "1"`, "step 2", "step 3"} {
		if strings.Count(text, want) != 1 {
			t.Errorf("want %s once in:\n%s", want, text)
		}
	}
	if _, text, _ := run(t.Context(), home, "end"); !strings.Contains(text, "step 3") {
		t.Errorf("got %q at the next launch, want the safest step", text)
	}
	Forget(home)
	ctx, quit := context.WithCancel(t.Context())
	quit()
	if code, text, err := run(ctx, home, "wait"); code != 0 || err != nil || !strings.Contains(text, "step 0") {
		t.Errorf("got code %d, %v and %q; want the usual step, and an orderly end when asked", code, err, text)
	}
}

func TestAnAppThatDoesNotEndIsKilledUnlessItIsStillSaving(t *testing.T) {
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	asked, ask := context.WithCancel(t.Context())
	ask()
	for _, c := range []struct {
		ctx    context.Context
		script string
		code   int
	}{{asked, "hang", 137}, {t.Context(), "quit_and_hang", 137}, {t.Context(), "quit_slowly", 0}} {
		code, text, err := runWith(c.ctx, t.TempDir(), c.script, testPatience)
		if code != c.code || err != nil || strings.Contains(text, "did not end in time") != (c.code != 0) {
			t.Errorf("%s: got code %d, %v and %q; want code %d", c.script, code, err, text, c.code)
		}
	}
}

func TestAChangedModelFileIsNotHeldAgainstTheCard(t *testing.T) {
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	t.Setenv("MODEL_FILE", filepath.Join(t.TempDir(), "model.gguf"))
	code, text, err := run(t.Context(), t.TempDir(), "spoil spoil spoil spoil end")
	if code != 0 || err != nil || strings.Count(text, "step 0") != 5 || strings.Count(text, "after its file model.gguf was changed") != 4 {
		t.Errorf("got code %d and %v; want five starts on the usual path, and the file named, in:\n%s", code, err, text)
	}
}
