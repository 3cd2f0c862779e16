//go:build !nogui && cgo

package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"

	"shale/engine/enginetest"
	"shale/installer"
	"shale/installer/download"
	"shale/internal/units"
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

// screen is a virtual display with Shale's window on it.
type screen struct {
	t       *testing.T
	display string
	x       *xgb.Conn
	window  xproto.Window
}

func (s *screen) xdotool(args ...string) string {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), "xdotool", args...)
	cmd.Env = append(os.Environ(), s.display)
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("xdotool %q: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func findWindow(t *testing.T, display string) *screen {
	t.Helper()
	s := &screen{t: t, display: display}
	id, err := strconv.Atoi(s.xdotool("search", "--sync", "--onlyvisible", "--name", "^Shale$"))
	if err == nil {
		s.x, err = xgb.NewConnDisplay(strings.TrimPrefix(display, "DISPLAY="))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.x.Close)
	s.window = xproto.Window(id)
	return s
}

// shows reports whether a pixel has about the colour 0xRRGGBB.
func (s *screen) shows(x, y int, rgb uint32) bool {
	got, err := xproto.GetImage(s.x, xproto.ImageFormatZPixmap, xproto.Drawable(s.window), int16(x), int16(y), 1, 1, ^uint32(0)).Reply()
	if err != nil {
		s.t.Fatal(err)
	}
	for i, channel := range got.Data[:3] {
		if off := int(channel) - int(uint8(rgb>>(8*i))); off < -2 || off > 2 {
			return false
		}
	}
	return true
}

func (s *screen) click(x, y int) {
	s.xdotool("mousemove", "--sync", "--window", strconv.Itoa(int(s.window)), strconv.Itoa(x), strconv.Itoa(y), "click", "1")
}

func waitUntil(t *testing.T, what string, done func() bool) {
	t.Helper()
	tick := time.NewTicker(50 * time.Millisecond)
	defer tick.Stop()
	for deadline := time.Now().Add(4 * time.Minute); !done(); <-tick.C {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// beginDownload serves a model as the hub would, and leaves the start of it in the Shale home. The setup then proposes
// that model and not the starter, which is too large to download in a test.
func beginDownload(t *testing.T, path string) {
	t.Helper()
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	hub := http.NewServeMux()
	hub.HandleFunc("/api/models/small/model", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"sha":"%040d"}`, 1) })
	hub.HandleFunc("/api/models/small/model/tree/", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `[{"type":"file","path":"model-F16.gguf","size":%d}]`, info.Size())
	})
	hub.HandleFunc("/small/model/resolve/", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, path) })
	server := httptest.NewServer(hub)
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL)
	store, err := installer.Open()
	if err != nil {
		t.Fatal(err)
	}
	store.Configure(installer.Config{BytesPerSecond: 100 * units.KiB})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	tracker := download.NewTracker(func(_ string, doneBytes, _ int64) {
		if doneBytes > 0 {
			cancel()
		}
	})
	if _, err := store.Install(ctx, "small/model", installer.Converter{}, tracker); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want a download that was cut short", err)
	}
}

// startWindow starts Shale with no model. The test's end interrupts it and expects a clean exit.
func startWindow(t *testing.T, display string, env ...string) (port string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "--port", "0", "--cpu", "--context", "256", "--threads", "1")
	cmd.Env = append(os.Environ(), "SHALE_TEST_CHILD=1", "SHALE_API_KEY=", display, "WAYLAND_DISPLAY=", "DBUS_SESSION_BUS_ADDRESS=disabled:",
		"XDG_CONFIG_HOME="+t.TempDir(), "HOME="+t.TempDir(), "FYNE_THEME=dark", "FYNE_SCALE=1", "LC_ALL=C.UTF-8", "LANGUAGE=")
	cmd.Env = append(cmd.Env, env...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewReader(stderr)
	t.Cleanup(func() {
		rest, _ := io.ReadAll(lines)
		_ = cmd.Wait() // it reports the context's end whatever the exit code
		if code := cmd.ProcessState.ExitCode(); code != 0 {
			t.Errorf("Shale ended with code %d:\n%s", code, rest)
		}
	})
	address := regexp.MustCompile(`127\.0\.0\.1:(\d+)/v1`)
	for {
		line, err := lines.ReadString('\n')
		if found := address.FindStringSubmatch(line); found != nil {
			return found[1]
		} else if err != nil || strings.Contains(line, "Fyne error") {
			t.Fatalf("Shale printed %q (%v), want the API's address", line, err)
		}
	}
}

func TestThreeClicksLeadFromTheFirstLaunchToAnAnswer(t *testing.T) {
	const (
		primary, surface = 0x4ccbbb, 0x1d242c // of the dark theme
		hovered          = 0x5acfc0           // primary under the pointer
		footerY          = 698                // within the footer's button, above its text
	)
	useRuntime(t)
	display := virtualDisplay(t)
	beginDownload(t, enginetest.Smol(t))
	port := startWindow(t, display)
	s := findWindow(t, display)

	waitUntil(t, "Continue", func() bool { return s.shows(1000, footerY, primary) })
	s.click(1000, footerY)
	waitUntil(t, "the wider button that downloads", func() bool { return s.shows(880, footerY, primary) || s.shows(880, footerY, hovered) })
	s.click(880, footerY)

	waitUntil(t, "the chat, whose rail has a card at its foot", func() bool { return s.shows(200, 720, surface) })
	const tileX = 285 // in the first suggestion's margin
	tileY := 0
	waitUntil(t, "a suggestion", func() bool {
		for tileY = 100; tileY < 560 && !s.shows(tileX, tileY, surface); {
			tileY += 10
		}
		return tileY < 560
	})
	s.click(tileX, tileY+10)

	waitUntil(t, "an answer", func() bool {
		var status struct {
			Totals struct {
				Requests     int `json:"requests"`
				OutputTokens int `json:"output_tokens"`
			} `json:"totals"`
		}
		_, printed, _ := runMain("", "status", "--json", "--port", port)
		return json.Unmarshal([]byte(printed), &status) == nil && status.Totals.Requests == 1 && status.Totals.OutputTokens > 1
	})
	if _, stored, _ := runMain("", "settings"); !strings.Contains(stored, "small/model:F16") {
		t.Errorf("got the settings %s, want the downloaded model in them", stored)
	}
}
