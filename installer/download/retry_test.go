package download

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"shale/installer/internal/check"
	"shale/internal/fault"
)

// pipes is a listener without sockets, which would keep a test's fake clock from running.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (p pipes) Accept() (net.Conn, error) {
	select {
	case c := <-p.conns:
		return c, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p pipes) Close() error   { close(p.closed); return nil }
func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

// longLine is a server of one file with as many pieces as the flagship's download, and the line to it. Its functions
// get the time since the start, and are called one at a time.
type longLine struct {
	down   func(at time.Duration) bool                        // a dial fails
	answer func(at time.Duration, w http.ResponseWriter) bool // it has answered in the file's place
}

// download runs under the store's real pauses. It returns how long it took, and the reasons for waiting that it showed.
func (l longLine) download(t *testing.T) (took time.Duration, waits map[string]bool, err error) {
	const pieces, pieceBytes = 1250, 64
	content := check.Noise(1, pieces*pieceBytes)
	waits = map[string]bool{}
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		start := time.Now()
		listener := pipes{make(chan net.Conn), make(chan struct{})}
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			answered := l.answer != nil && l.answer(time.Since(start), w)
			mu.Unlock()
			if !answered {
				time.Sleep(time.Second)
				http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
			}
		})}
		go func() { _ = server.Serve(listener) }()
		defer server.Close()
		s, tracker := NewClient(""), NewTracker(nil)
		s.PieceBytes, s.SaveEvery = pieceBytes, time.Hour
		s.HTTP.Transport = &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
			mu.Lock()
			down := l.down != nil && l.down(time.Since(start))
			mu.Unlock()
			if down {
				return nil, &net.OpError{Op: "dial", Err: errors.New("network is unreachable")}
			}
			near, far := net.Pipe()
			listener.conns <- far
			return near, nil
		}}
		d, prepareErr := s.Prepare(Source{
			Name: "m", Dir: t.TempDir(), BaseURL: "http://hub.invalid", Remedy: "Try again.",
			Files: []File{{"m.gguf", int64(len(content)), check.DigestOf(content)}},
		}, tracker)
		check.Must(t, prepareErr)
		ended := make(chan error)
		go func() { ended <- d.All(t.Context(), 0) }()
		for running := true; running; {
			select {
			case err = <-ended:
				running = false
			case <-time.After(time.Second):
				waits[tracker.Transfer().Waiting] = true
			}
		}
		if took = time.Since(start); err == nil {
			check.WantContent(t, filepath.Join(d.Dir, "m.gguf"), content)
		}
		time.Sleep(time.Minute) // for the handlers of cancelled requests
	})
	return took, waits, err
}

func TestALongDownloadOutlastsAFlakyLine(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	_, waits, err := longLine{down: func(at time.Duration) bool {
		outage := at > time.Minute && at < 21*time.Minute
		return outage || random.IntN(20) == 0
	}}.download(t)
	if err != nil || !waits["the connection"] {
		t.Errorf("got %v after waiting for %v", err, waits)
	}
}

func TestADownloadGivesUpInTheEnd(t *testing.T) {
	for name, c := range map[string]struct {
		line        longLine
		least, most time.Duration
		says        string
	}{
		"offline from the start": {longLine{down: func(time.Duration) bool { return true }}, 0, 5 * time.Second, "unreachable"},
		"offline for good":       {longLine{down: func(at time.Duration) bool { return at > 5*time.Second }}, 30 * time.Minute, 32 * time.Minute, "unreachable"},
		"asked to come back tomorrow": {longLine{answer: func(_ time.Duration, w http.ResponseWriter) bool {
			w.Header().Set("Retry-After", "86399")
			w.WriteHeader(http.StatusTooManyRequests)
			return true
		}}, 0, time.Second, "asks to wait 24h"},
	} {
		t.Run(name, func(t *testing.T) {
			took, _, err := c.line.download(t)
			if check.WantFault(t, err, fault.Network, c.says); took < c.least || took > c.most {
				t.Errorf("it gave up after %v, want %v to %v", took, c.least, c.most)
			}
		})
	}
}

func TestALongDownloadOutlastsARateLimit(t *testing.T) {
	const window, quota = 5 * time.Minute, 500
	for name, header := range map[string]func(left time.Duration) string{
		"RateLimit": func(left time.Duration) string {
			return fmt.Sprintf(`RateLimit: "resolvers";r=0;t=%d`, left/time.Second)
		},
		"Retry-After": func(left time.Duration) string { return fmt.Sprintf("Retry-After: %d", left/time.Second) },
		"a date": func(left time.Duration) string {
			return "Retry-After: " + time.Now().Add(left).UTC().Format(http.TimeFormat)
		},
		"no header": func(time.Duration) string { return "Server: silent" },
	} {
		t.Run(name, func(t *testing.T) {
			used, refusals := map[time.Duration]int{}, 0
			took, waits, err := longLine{answer: func(at time.Duration, w http.ResponseWriter) bool {
				if used[at/window]++; used[at/window] <= quota {
					return false
				}
				refusals++
				key, value, _ := strings.Cut(header(window-at%window), ": ")
				w.Header().Set(key, value)
				w.WriteHeader(http.StatusTooManyRequests)
				return true
			}}.download(t)
			if err != nil || took > 3*window || !waits["the server's rate limit"] {
				t.Errorf("got %v after %v and waiting for %v, want the file within three windows", err, took, waits)
			}
			if name != "no header" && refusals > 2*connections {
				t.Errorf("%d requests were refused, want one a connection and window", refusals)
			}
		})
	}
}
