//go:build !nogui && cgo

package app

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"shale/engine/enginetest"
)

// virtualDisplay starts Xvfb for the rest of the test, and returns its setting of DISPLAY.
func virtualDisplay(t *testing.T) string {
	t.Helper()
	for _, tool := range []string{"Xvfb", "xdotool"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skipf("%s is not installed; run `make test`", tool)
		}
	}
	server := exec.Command("Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x800x24") //nolint:noctx // it must outlive Shale
	out, err := server.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Signal(os.Interrupt)
		_ = server.Wait()
	})
	number, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return "DISPLAY=:" + strings.TrimSpace(number)
}

func TestAQuestionTypedIntoTheWindowIsAnswered(t *testing.T) {
	useRuntime(t)
	display := virtualDisplay(t)
	url, _ := launch(t, []string{display, "WAYLAND_DISPLAY=", "DBUS_SESSION_BUS_ADDRESS=disabled:", "XDG_CONFIG_HOME=" + t.TempDir()},
		"--model", enginetest.Smol(t), "--threads", "1")
	for _, args := range [][]string{
		{"search", "--sync", "--onlyvisible", "--name", "^Shale$", "windowfocus", "--sync", "sleep", "2"},
		{"type", "Reply with one word: " + question}, {"key", "Return"},
	} {
		xdotool := exec.CommandContext(t.Context(), "xdotool", args...)
		xdotool.Env = append(os.Environ(), display)
		if out, err := xdotool.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	port := strings.TrimSuffix(url[strings.LastIndex(url, ":")+1:], "/v1")
	var printed string
	for deadline := time.Now().Add(90 * time.Second); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		var status struct {
			Totals struct {
				Requests     int `json:"requests"`
				OutputTokens int `json:"output_tokens"`
			} `json:"totals"`
		}
		_, printed, _ = runMain("", "status", "--json", "--port", port)
		if json.Unmarshal([]byte(printed), &status) == nil && status.Totals.Requests == 1 && status.Totals.OutputTokens > 1 {
			return
		}
	}
	t.Errorf("no reply was written: %s", printed)
}
