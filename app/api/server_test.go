package api

import (
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"shale/internal/fault"
)

func startServer(t *testing.T, b Backend, o Options) *Server {
	t.Helper()
	s := NewServer(b)
	t.Cleanup(s.Close)
	apply(t, s, o)
	return s
}

func apply(t *testing.T, s *Server, o Options) {
	t.Helper()
	if err := s.Apply(o); err != nil {
		t.Fatal(err)
	}
}

func hostOf(s *Server) string {
	return strings.TrimSuffix(strings.TrimPrefix(s.URL(), "http://"), "/v1")
}

// call sends one request on a connection of its own.
func call(t *testing.T, s *Server, method, route, body, key string) *http.Response {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, "http://"+hostOf(s)+route, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	r.Header.Set("X-Api-Key", key)
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func wantStatus(t *testing.T, s *Server, key string, want int) {
	t.Helper()
	reply := call(t, s, http.MethodGet, "/v1/models", "", key)
	defer reply.Body.Close()
	if reply.StatusCode != want {
		t.Errorf("with the key %q: got %d, want %d", key, reply.StatusCode, want)
	}
}

func TestANewKeyEndsOnlyWhatItDoesNotAdmit(t *testing.T) {
	s := startServer(t, loaded(echoOrHold), Options{Key: "old"})
	old, _ := dial(t, websocket.Dialer{}, hostOf(s), http.Header{"X-Api-Key": {"old"}})
	kept, _ := dial(t, websocket.Dialer{}, hostOf(s), http.Header{"X-Api-Key": {"old"}, "Authorization": {"Bearer new"}})
	stream := call(t, s, http.MethodPost, chatRoute, `{"stream":true,"messages":[{"role":"user","content":"hold"}]}`, "old")
	defer stream.Body.Close()

	apply(t, s, Options{Key: "new"})
	wantStatus(t, s, "old", http.StatusUnauthorized)
	wantStatus(t, s, "new", http.StatusOK)
	if text, err := io.ReadAll(stream.Body); err != nil || !strings.Contains(string(text), "invalid_api_key") {
		t.Errorf("got %s, %v, want the stream to end for its key", text, err)
	}
	if got := old.closeCode(); got != websocket.ClosePolicyViolation {
		t.Errorf("got the close code %d, want 1008", got)
	}
	kept.chat("1", "hold")
	kept.next("accepted")

	s.Close()
	if got := kept.closeCode(); got != websocket.CloseGoingAway || s.URL() != "" {
		t.Errorf("after Close: got the close code %d and the URL %q, want 1001 and none", got, s.URL())
	}
}

func TestTheServerMovesOrStaysAsItWas(t *testing.T) {
	taken, err := listen(0, false)
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	port := taken.Addr().(*net.TCPAddr).Port
	s := startServer(t, loaded(nil), Options{})
	first := s.URL()
	socket, _ := dial(t, websocket.Dialer{}, hostOf(s), nil)

	if err := s.Apply(Options{Port: port, Key: "new"}); !errors.Is(err, fault.Busy) || s.URL() != first {
		t.Errorf("got %v and %s, want a busy port and %s", err, s.URL(), first)
	}
	wantStatus(t, s, "", http.StatusOK)

	if err := taken.Close(); err != nil {
		t.Fatal(err)
	}
	apply(t, s, Options{Port: port, Key: "new"})
	if got, want := s.URL(), baseURL(loopback, port); got != want || socket.closeCode() != websocket.CloseGoingAway {
		t.Errorf("got %s, want %s and the old port's socket closed", got, want)
	}
	wantStatus(t, s, "new", http.StatusOK)
}

func TestSharingKeepsThePort(t *testing.T) {
	s := startServer(t, loaded(nil), Options{})
	local := s.URL()
	for _, o := range []Options{{LAN: true, Key: "secret"}, {}} {
		apply(t, s, o)
		if s.URL() != local || s.address.Load().IP.IsUnspecified() != o.LAN || (!o.LAN && s.LANURLs() != nil) {
			t.Errorf("%+v: got %v and %q", o, s.address.Load(), s.LANURLs())
		}
		wantStatus(t, s, o.Key, http.StatusOK)
	}
}
