package cli

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"shale/app/apptest"
	"shale/app/watch"
	"shale/engine/enginetest"
	"shale/engine/synth"
	"shale/internal/atomicfile"
)

// served is a running `shale serve`, with its watcher.
type served struct {
	t       *testing.T
	cmd     *exec.Cmd
	lines   *bufio.Scanner
	printed string
}

func shaleCommand(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), "SHALE_TEST_CHILD=1", "SHALE_API_KEY=", "GGML_NO_BACKTRACE=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

func startServing(t *testing.T, args ...string) *served {
	t.Helper()
	cmd := shaleCommand(t, append([]string{"serve", "--port", "0", "--cpu", "--drafts", "off", "--threads", "2"}, args...)...)
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	return &served{t: t, cmd: cmd, lines: bufio.NewScanner(stderr)}
}

// await reads up to a line that matches, and returns the match.
func (s *served) await(pattern string) string {
	s.t.Helper()
	for s.lines.Scan() {
		s.printed += s.lines.Text() + "\n"
		if found := regexp.MustCompile(pattern).FindString(s.lines.Text()); found != "" {
			return found
		}
	}
	s.t.Fatalf("Shale ended without printing %q:\n%s", pattern, s.printed)
	return ""
}

func (s *served) ready() (url string) { return s.await(`http://127\.0\.0\.1:\d+/v1`) }

// app is the process id of the watcher's child, or 0 before it has one.
func (s *served) app() int {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", s.cmd.Process.Pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			return pid
		}
	}
	return 0
}

// end returns the exit code once no process holds the output any more, so also the app has ended.
func (s *served) end() int {
	for s.lines.Scan() {
		s.printed += s.lines.Text() + "\n"
	}
	_ = s.cmd.Wait()
	return s.cmd.ProcessState.ExitCode()
}

const endless = `{"messages":[{"role":"user","content":"Count."}],"temperature":0,"stream":true}`

// midReply calls f once a reply has begun, and reports whether that reply was finished.
func midReply(t *testing.T, url string, f func()) (finished bool) {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/chat/completions", strings.NewReader(endless))
	request.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	body := bufio.NewReader(reply.Body)
	for range 6 {
		if line, err := body.ReadString('\n'); err != nil {
			t.Fatalf("%v after %q", err, line)
		}
	}
	f()
	rest, _ := io.ReadAll(body)
	return strings.Contains(string(rest), "[DONE]")
}

func TestAStartAfterACrashSaysWhichPathItTakes(t *testing.T) {
	useRuntime(t)
	home := os.Getenv("SHALE_HOME")
	if err := atomicfile.Write(filepath.Join(home, "crashes", "last.json"), []byte(`{"version":1,"cause":"CUDA error","step":3}`), 0o600); err != nil {
		t.Fatal(err)
	}
	s := startServing(t, "--model", enginetest.Generate(t, synth.TinyDense()), "--context", "256", "--cpu=false")
	s.await("Shale crashed: CUDA error")
	s.await("on the CPU alone.*To go back")
	s.ready()
	_ = s.cmd.Process.Signal(os.Interrupt)
	if code := s.end(); code != 0 {
		t.Errorf("got code %d:\n%s", code, s.printed)
	}
	if _, stored, _ := runMain("", "settings", "engine.cpu_only"); strings.Contains(stored, "true") {
		t.Error("the safer path was stored")
	}
	if _, kept := watch.Last(home); kept {
		t.Error("a quit does not lead back to the usual path")
	}
}

func TestAFaultInGGMLDuringAReplyIsSurvived(t *testing.T) {
	useRuntime(t)
	spec := synth.TinyDense()
	spec.ContextTokens = 1 << 16
	model, spare := enginetest.Generate(t, spec), enginetest.Generate(t, spec)
	if code, _, stderr := runMain("", "settings", "system_prompt", "kept"); code != 0 {
		t.Fatal(stderr)
	}
	s := startServing(t, "--model", model, "--context", "64k", "--low-ram", "on")
	url := s.ready()
	// The mapped weights vanish under ggml's threads, as they do when a disk is unplugged.
	mapped, err := os.OpenFile(model, os.O_WRONLY, 0)
	if err != nil || os.Rename(spare, model) != nil {
		t.Fatal(err)
	}
	defer mapped.Close()
	if midReply(t, url, func() { _ = mapped.Truncate(0) }) {
		t.Fatal("the reply ended without a fault")
	}
	said := s.await(`Shale crashed while running tiny on the CPU: (SIGBUS|bus error).*`)
	if again := s.ready(); again != url {
		t.Errorf("the API moved from %s to %s", url, again)
	}
	dump, err := os.ReadFile(regexp.MustCompile(`/.*\.txt`).FindString(said))
	if err != nil || !strings.Contains(string(dump), "shale/engine/llama.") || !strings.Contains(string(dump), "llama.cpp") {
		t.Errorf("got %v, want a dump with llama.cpp's log and the stack of the pass:\n%s", err, dump)
	}
	reply := apptest.Ask(t, http.MethodPost, url+"/chat/completions", `{"messages":[{"role":"user","content":"planted prompt"}],"max_tokens":3}`)
	if !strings.Contains(reply, `"completion_tokens":3`) {
		t.Errorf("got %s, want a reply", reply)
	}
	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	if code := s.end(); code != 0 {
		t.Errorf("got code %d after SIGTERM:\n%s", code, s.printed)
	}
	home := os.Getenv("SHALE_HOME")
	if _, kept := watch.Last(home); kept {
		t.Error("the crash is still on record after an orderly end")
	}
	if log, _ := os.ReadFile(filepath.Join(home, "logs", "shale.log")); !strings.Contains(string(log), said) || strings.Contains(string(log), "planted") {
		t.Errorf("want the crash and no prompt in the log:\n%s", log)
	}
	if _, stored, _ := runMain("", "settings", "system_prompt"); stored != "kept\n" {
		t.Errorf("got the setting %q", stored)
	}
}
