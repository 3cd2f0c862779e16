package daemon

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"shale/app/apptest"
	"shale/engine"
	"shale/engine/chat"
	"shale/installer/settings"
)

// opened is a Shale on the test's home that has loaded nothing, and does not listen yet.
func opened(t *testing.T, flags settings.Overrides) *daemon {
	t.Helper()
	t.Setenv("DBUS_SYSTEM_BUS_ADDRESS", "disabled:") // no test holds off the PC's sleep
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "disabled:")
	d, err := open(Options{Flags: flags, Stderr: io.Discard}, false)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.close)
	t.Cleanup(d.listener.server.Close)
	return d
}

// listening starts a Shale's API on a free port, with the home's settings.
func listening(t *testing.T) *daemon {
	t.Helper()
	d := opened(t, settings.Overrides{"api.port": "0"})
	if err := d.listen(); err != nil {
		t.Fatal(err)
	}
	return d
}

// setElsewhere changes a setting as another process would.
func setElsewhere(t *testing.T, key, text string) {
	t.Helper()
	if err := apptest.Open(t, nil, 16).Setup.SetSetting(key, text); err != nil {
		t.Fatal(err)
	}
}

// admitted returns the keys, of none, old and new, with which the API answers.
func admitted(t *testing.T, s *daemon) string {
	t.Helper()
	url, _ := s.API()
	var keys []string
	for _, key := range []string{"none", "old", "new"} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/models", nil)
		request.Header.Set("X-Api-Key", strings.TrimPrefix(key, "none"))
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		_ = reply.Body.Close()
		if reply.StatusCode == http.StatusOK {
			keys = append(keys, key)
		}
	}
	return strings.Join(keys, " ")
}

func rewrite(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAccessFailsClosed(t *testing.T) {
	const everyone = "none old new"
	for _, c := range []struct{ name, text, whileRunning, atStart string }{
		{"empty", "", "new", ""},
		{"blank", " \r\n", "new", ""},
		{"cut off", `{"api": {"ke`, "new", ""},
		{"zeroed", strings.Repeat("\x00", 300), "new", ""},
		{"api_key", `{"api_key": "new"}`, "new", ""},
		{"a mistyped group", `{"aip": {"key": "new"}}`, "new", ""},
		{"a key in a list", `{"api": {"key": ["new"]}}`, "new", ""},
		{"a later version", `{"version": 3}`, "new", ""},
		{"a mistake elsewhere", `{"api": {"key": "old"}, "engine": {"reserve": 700}}`, "old", "old"},
		{"the key taken off", `{"api": {"key": ""}}`, everyone, everyone},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := apptest.NewHome(t, `{"api": {"key": "old"}}`)
			setElsewhere(t, "api.key", "new") // the backup has the old key
			running := listening(t)
			rewrite(t, path, c.text)
			_ = running.listen()
			if got := admitted(t, running); got != c.whileRunning {
				t.Errorf("while running, it admits %q, want %q", got, c.whileRunning)
			}
			started := listening(t)
			if got := admitted(t, started); got != c.atStart {
				t.Errorf("after a start, it admits %q, want %q", got, c.atStart)
			}
			rewrite(t, path, `{"api": {"key": "new"} }`)
			_ = started.listen()
			if got := admitted(t, started); got != "new" {
				t.Errorf("once mended, it admits %q, want the new key", got)
			}
		})
	}
}

func TestAMistypedFirstKeyShutsAnOpenAPI(t *testing.T) {
	path := apptest.NewHome(t, "{}")
	s := listening(t)
	rewrite(t, path, `{"api_key": "new"}`)
	_ = s.listen()
	if _, err := s.API(); admitted(t, s) != "" || err == nil {
		t.Errorf("it admits %q and reports %v, want nobody and the reason", admitted(t, s), err)
	}
}

func TestARunningAPIKeepsItsKeyWhileTheFileIsGone(t *testing.T) {
	path := apptest.NewHome(t, `{"api": {"key": "new"}}`)
	s := listening(t)
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	_ = s.listen()
	if got := admitted(t, s); got != "new" {
		t.Errorf("it admits %q, want its key", got)
	}
}

func TestANewKeyHoldsThoughItsPortIsBusy(t *testing.T) {
	busy, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	path := apptest.NewHome(t, `{"api": {"port": 0, "key": "old"}}`)
	s := opened(t, nil)
	_ = s.listen()
	rewrite(t, path, fmt.Sprintf(`{"api": {"port": %d, "key": "new"}}`, busy.Addr().(*net.TCPAddr).Port))
	if err := s.listen(); err == nil || admitted(t, s) != "new" {
		t.Errorf("got %v, and it admits %q; want a busy port and the new key", err, admitted(t, s))
	}
}

func TestARunningAPITakesAKeyThatACommandHasSet(t *testing.T) {
	apptest.NewHome(t, "")
	d := listening(t)
	ctx, stop := context.WithCancel(t.Context())
	var follower sync.WaitGroup
	follower.Go(func() { d.followSettings(ctx) })
	defer follower.Wait()
	defer stop()
	if got := admitted(t, d); got == "new" {
		t.Fatal("it asked for a key before there was one")
	}
	setElsewhere(t, "api.key", "new")
	for deadline := time.Now().Add(time.Minute); admitted(t, d) != "new"; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the API still asks for no key")
		}
	}
}

// ask returns the body of the answer to a request without a key.
func ask(t *testing.T, d *daemon, method, route, body string) string {
	t.Helper()
	url := fmt.Sprintf("http://127.0.0.1:%d%s", d.listener.server.Port(), route)
	return apptest.Ask(t, method, url, body)
}

func hello(model string) engine.Request {
	return engine.Request{Model: model, Messages: []chat.Message{{Role: chat.User, Text: "Hi"}}, MaxTokens: 2}
}

func TestTheWindowsRequestsAreCountedBetweenScrapes(t *testing.T) {
	apptest.NewHome(t, "")
	d := listening(t)
	for range 60 { // more than the pool lists; without a model, each fails
		_, _ = newWindowBackend(d).Generate(t.Context(), hello(""), nil)
	}
	const want = `finished_reason="error",model_name=""} 60`
	if got := ask(t, d, http.MethodGet, "/metrics?format=prometheus", ""); !strings.Contains(got, want) {
		t.Errorf("got %s, want %s in it", got, want)
	}
}
