package app

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
)

// listening starts a Shale's API on a free port, with the home's settings.
func listening(t *testing.T) *service {
	t.Helper()
	s := serviceOn(t, overrides{"api.port": "0"}, 16)
	t.Cleanup(s.listener.server.Close)
	if err := s.listen(); err != nil {
		t.Fatal(err)
	}
	return s
}

// admitted returns the keys, of none, old and new, with which the API answers.
func admitted(t *testing.T, s *service) string {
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
			path := newHome(t, `{"api": {"key": "old"}}`)
			if code, _, stderr := runMain("", "settings", "api.key", "new"); code != 0 { // the backup has the old key
				t.Fatal(stderr)
			}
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
	path := newHome(t, "{}")
	s := listening(t)
	rewrite(t, path, `{"api_key": "new"}`)
	_ = s.listen()
	if _, err := s.API(); admitted(t, s) != "" || err == nil {
		t.Errorf("it admits %q and reports %v, want nobody and the reason", admitted(t, s), err)
	}
}

func TestARunningAPIKeepsItsKeyWhileTheFileIsGone(t *testing.T) {
	path := newHome(t, `{"api": {"key": "new"}}`)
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
	path := newHome(t, `{"api": {"port": 0, "key": "old"}}`)
	s := serviceOn(t, nil, 16)
	defer s.listener.server.Close()
	_ = s.listen()
	rewrite(t, path, fmt.Sprintf(`{"api": {"port": %d, "key": "new"}}`, busy.Addr().(*net.TCPAddr).Port))
	if err := s.listen(); err == nil || admitted(t, s) != "new" {
		t.Errorf("got %v, and it admits %q; want a busy port and the new key", err, admitted(t, s))
	}
}

func TestAnUnknownKeyIsNamedInTheTerminalAndByTheDoctor(t *testing.T) {
	newHome(t, `{"engine": {"contxt": 512}}`)
	const want = `There is no setting "engine.contxt"`
	for _, command := range []string{"settings", "models"} {
		if code, _, stderr := runMain("", command); code != 0 || !strings.Contains(stderr, want) {
			t.Errorf("%s: got code %d and %q, want %q", command, code, stderr, want)
		}
	}
	if _, stdout, _ := runMain("", "doctor"); !strings.Contains(stdout, want) {
		t.Errorf("the doctor says %q, want %q", stdout, want)
	}
}
