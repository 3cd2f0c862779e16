package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"shale/app/apptest"
	"shale/app/hardware"
	"shale/engine/enginetest"
)

// TestMain turns the test binary into Shale when a test starts it as a child.
func TestMain(m *testing.M) {
	if code, isChild := hardware.RunChild(os.Args[1:]); isChild {
		os.Exit(code)
	}
	if os.Getenv("SHALE_TEST_CHILD") != "" {
		os.Exit(Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	// No test may read or write the settings of whoever runs it.
	home, err := os.MkdirTemp("", "shale-home")
	if err != nil || os.Setenv("SHALE_HOME", home) != nil {
		os.Exit(exitFailed)
	}
	// Nor may one hold off their PC's sleep, or send alerts to their desktop.
	if os.Setenv("DBUS_SYSTEM_BUS_ADDRESS", "disabled:") != nil || os.Setenv("DBUS_SESSION_BUS_ADDRESS", "disabled:") != nil {
		os.Exit(exitFailed)
	}
	code := m.Run()
	_ = os.RemoveAll(home)
	os.Exit(code)
}

func useRuntime(t *testing.T) {
	t.Helper()
	t.Setenv("SHALE_RUNTIME", enginetest.Runtime(t))
	t.Setenv("SHALE_HOME", t.TempDir())
}

// launch starts Shale, and returns what it printed up to a line with the API's address and one that says it is ready.
// The test's end interrupts it and expects a clean exit.
func launch(t *testing.T, env []string, args ...string) (url, printed string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], append(args, "--port", "0", "--cpu", "--context", "1024")...)
	cmd.Env = append(append(os.Environ(), "SHALE_TEST_CHILD=1", "SHALE_API_KEY="), env...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	stderr, err := cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(stderr)
	t.Cleanup(func() {
		var rest string
		for lines.Scan() {
			rest += lines.Text() + "\n"
		}
		_ = cmd.Wait() // it reports the context's end whatever the exit code
		if code := cmd.ProcessState.ExitCode(); code != 0 {
			t.Errorf("Shale ended with code %d:\n%s", code, rest)
		}
	})
	address := regexp.MustCompile(`http://127\.0\.0\.1:\d+/v1`)
	for lines.Scan() {
		if printed += lines.Text() + "\n"; address.MatchString(printed) && strings.Contains(printed, " is ready") {
			return address.FindString(printed), printed
		}
	}
	t.Fatalf("Shale ended early:\n%s", printed)
	return "", ""
}

const question = "What is the capital of France?"

func TestTheStoredModelAnswersWithoutADisplay(t *testing.T) {
	useRuntime(t)
	stored, _ := json.Marshal(map[string]string{"model": enginetest.Starter(t)})
	path := filepath.Join(os.Getenv("SHALE_HOME"), "settings.json")
	if err := os.WriteFile(path, stored, 0o600); err != nil {
		t.Fatal(err)
	}
	url, printed := launch(t, []string{"DISPLAY=", "WAYLAND_DISPLAY="}, "--drafts", "off")
	if !strings.Contains(printed, "Serving the API without a window") {
		t.Errorf("it does not say that there is no window:\n%s", printed)
	}
	if models := apptest.Ask(t, http.MethodGet, url+"/models", ""); !strings.Contains(models, `"id"`) || strings.Contains(models, filepath.Dir(enginetest.Starter(t))) {
		t.Errorf("models = %s; want one, without its folder", models)
	}
	reply := apptest.Ask(t, http.MethodPost, url+"/chat/completions", `{"messages":[{"role":"user","content":"`+question+`"}],"temperature":0,"max_tokens":10}`)
	if !strings.Contains(reply, "Paris") {
		t.Errorf("got %s; want Paris", reply)
	}
	if after, _ := os.ReadFile(path); !bytes.Equal(after, stored) {
		t.Errorf("the flags were stored: %s", after)
	}
}

func runMain(stdin string, args ...string) (code int, stdout, stderr string) {
	var out, errs bytes.Buffer
	code = Main(args, strings.NewReader(stdin), &out, &errs)
	return code, out.String(), errs.String()
}

func TestRunPrintsOnlyTheAnswer(t *testing.T) {
	useRuntime(t)
	code, stdout, stderr := runMain(question, "run", enginetest.Smol(t), "-", "--cpu", "--context", "512", "--temperature", "0", "--max-tokens", "7")
	if code != 0 || stdout != "The capital of France is Paris.\n" || !strings.Contains(stderr, "Reply: 7 tokens") {
		t.Errorf("code %d, stdout %q, stderr %q", code, stdout, stderr)
	}
}

func TestBadCommandLinesAreExplained(t *testing.T) {
	t.Setenv("SHALE_HOME", t.TempDir())
	t.Setenv("SHALE_RUNTIME", t.TempDir())
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	port := strconv.Itoa(taken.Addr().(*net.TCPAddr).Port)
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"serve --model ./m.gguf --port " + port, exitFailed, "--port"},
		{"serve --model ./gone.gguf --port 0", exitFailed, "gone.gguf"},
		{"serve", exitFailed, "--model starter"},
		{"serve --model ./m.gguf --kv q4", exitFailed, "f16 or int8"},
		{"serve --model ./m.gguf --context 7", exitFailed, "from 256"},
		{"serve --vram 12", exitUsage, "12GiB"},
		{"run ./m.gguf -", exitFailed, "The prompt is empty"},
		{"run ./m.gguf hi --temperature -1", exitFailed, "emperature"},
		{"run starter", exitFailed, "The prompt is empty"},
		{"run", exitUsage, "shale run --help"},
		{"bench", exitUsage, "synthetic"},
		{"bench --synthetic --layers 99", exitFailed, "99 layers"},
		{"bench --synthetic --rounds 0", exitFailed, "--rounds"},
		{"setup --print model", exitFailed, "--model"},
		{"srve", exitUsage, "serve"},
	} {
		if code, stdout, stderr := runMain("", strings.Fields(c.args)...); code != c.code || stdout != "" || !strings.Contains(stderr, c.want) {
			t.Errorf("%s: code %d, stdout %q, stderr %q; want code %d and %q", c.args, code, stdout, stderr, c.code, c.want)
		}
	}
}

func TestPromptsAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"plain": "é\nb", "BOM and CRLF": "\ufeffé\r\nb\r\n", "UTF-16LE": "\xff\xfe\xe9\x00\r\x00\n\x00b\x00", "UTF-16BE": "\xfe\xff\x00\xe9\x00\n\x00b",
	} {
		if got, err := readPrompt([]string{"-"}, strings.NewReader(text)); got != "é\nb" || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}
