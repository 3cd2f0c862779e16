package installer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"shale/installer/download"
	"shale/installer/internal/check"
	"shale/internal/fault"
)

// inPieces makes the file of oneFileHub five pieces, and saves its gaps at every look.
func inPieces(s *Store) *Store {
	s.client.PieceBytes, s.client.SaveEvery = 20_000, 0
	return s
}

func rangeOf(r *http.Request, content []byte) (from, to int) {
	to = len(content) - 1
	_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &from, &to) // either may be absent
	return from, to + 1
}

// sendRange answers a request for a range with body, which may be too short or from elsewhere.
func sendRange(w http.ResponseWriter, r *http.Request, content, body []byte) {
	from, to := rangeOf(r, content)
	w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", from, to-1, len(content)))
	w.Header().Set("Content-Length", fmt.Sprint(to-from))
	w.WriteHeader(http.StatusPartialContent)
	_, _ = w.Write(body)
	_ = http.NewResponseController(w).Flush()
}

// eventually polls for a state that another goroutine or process brings about.
func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !ok(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

func TestPiecesComeOverSeveralConnectionsAtOnce(t *testing.T) {
	h, content := oneFileHub(t)
	var together sync.WaitGroup
	together.Add(connections)
	h.misbehave = func(_ int, _ http.ResponseWriter, r *http.Request, c []byte) bool {
		if from, _ := rangeOf(r, c); from < connections*20_000 {
			together.Done()
			together.Wait()
		}
		return false
	}
	local := fetch(t, inPieces(newStore(t, h)), testRepo, Converter{})
	check.WantContent(t, local.Path, content)
	check.WantList(t, "requests", slices.Sorted(slices.Values(h.downloads())),
		"m.gguf bytes=0-19999", "m.gguf bytes=20000-39999", "m.gguf bytes=40000-59999", "m.gguf bytes=60000-79999", "m.gguf bytes=80000-")
	check.WantList(t, "files", check.FileNames(t, filepath.Dir(local.Path)), download.RecordName, "m.gguf", manifestName)
}

func TestPiecesFromBadServers(t *testing.T) {
	var once atomic.Bool
	first := func(from int) bool { return from == 40_000 && !once.Swap(true) }
	flipped := func(piece []byte) []byte { return append([]byte{^piece[0]}, piece[1:]...) }
	for _, tc := range []struct {
		name   string
		answer func(w http.ResponseWriter, r *http.Request, c []byte, from, to int) bool
		kind   fault.Kind
		most   int // requests
	}{
		{"one stalls", func(w http.ResponseWriter, r *http.Request, c []byte, from, _ int) bool {
			if !first(from) {
				return false
			}
			sendRange(w, r, c, c[from:from+500])
			<-r.Context().Done()
			return true
		}, "", 99},
		{"all drop", func(w http.ResponseWriter, r *http.Request, c []byte, from, to int) bool {
			sendRange(w, r, c, c[from:min(from+7000, to)])
			return true
		}, "", 15},
		{"knows no ranges", func(w http.ResponseWriter, _ *http.Request, c []byte, _, _ int) bool {
			sendPart(w, c, len(c))
			return true
		}, "", 6},
		{"lies about every range", func(w http.ResponseWriter, r *http.Request, c []byte, from, to int) bool {
			sendRange(w, r, c, c[:to-from])
			return true
		}, "", 6},
		{"corrupts a byte once", func(w http.ResponseWriter, r *http.Request, c []byte, from, to int) bool {
			if !first(from) {
				return false
			}
			sendRange(w, r, c, flipped(c[from:to]))
			return true
		}, "", 6},
		{"always corrupts", func(w http.ResponseWriter, r *http.Request, c []byte, from, to int) bool {
			sendRange(w, r, c, flipped(c[from:to]))
			return true
		}, fault.Damaged, 6},
		{"fails one piece", func(w http.ResponseWriter, _ *http.Request, _ []byte, from, _ int) bool {
			if from == 40_000 {
				w.WriteHeader(http.StatusBadGateway)
			}
			return from == 40_000
		}, fault.Network, 4 + maxTries},
	} {
		t.Run(tc.name, func(t *testing.T) {
			once.Store(false)
			h, content := oneFileHub(t)
			s := inPieces(newStore(t, h))
			if tc.name == "one stalls" {
				s.client.StallAfter = time.Second
			}
			h.misbehave = func(_ int, w http.ResponseWriter, r *http.Request, c []byte) bool {
				from, to := rangeOf(r, c)
				return tc.answer(w, r, c, from, to)
			}
			local, err := s.Install(t.Context(), testRepo, Converter{}, nil)
			if got := h.downloads(); len(got) > tc.most {
				t.Errorf("requests = %q, want at most %d", got, tc.most)
			}
			if tc.kind != "" {
				check.WantFault(t, err, tc.kind)
				return
			}
			check.Must(t, err)
			check.WantContent(t, local.Path, content)
		})
	}
}

// holdPieces sends 5,000 bytes of each piece and then nothing, until the returned function lets new requests through.
func holdPieces(h *fakeHub) (release func()) {
	var open atomic.Bool
	h.mu.Lock()
	defer h.mu.Unlock()
	h.misbehave = func(_ int, w http.ResponseWriter, r *http.Request, c []byte) bool {
		if open.Load() {
			return false
		}
		from, _ := rangeOf(r, c)
		sendRange(w, r, c, c[from:from+5000])
		<-r.Context().Done()
		return true
	}
	return func() { open.Store(true) }
}

func wantOnlyTheGapsAsked(t *testing.T, h *fakeHub) {
	t.Helper()
	check.WantList(t, "later requests", slices.Sorted(slices.Values(h.downloads()[connections:])),
		"m.gguf bytes=25000-39999", "m.gguf bytes=45000-59999", "m.gguf bytes=5000-19999", "m.gguf bytes=65000-79999", "m.gguf bytes=80000-")
}

func TestPiecesResumeAfterAKill(t *testing.T) {
	const childVariable = "SHALE_TEST_FETCHING_CHILD"
	if os.Getenv(childVariable) != "" {
		s, err := Open()
		check.Must(t, err)
		fetch(t, inPieces(s), testRepo, Converter{})
		return
	}
	h, content := oneFileHub(t)
	s := inPieces(newStore(t, h))
	release := holdPieces(h)
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childVariable+"=1")
	check.Must(t, child.Start())
	eventually(t, "the list shows the partial download", func() bool {
		got := s.Models()
		return len(got) == 1 && got[0].Partial && got[0].MissingBytes == 80_000
	})
	check.WantFault(t, s.Delete(testRepo+":m"), fault.Busy, "being downloaded")
	check.Must(t, child.Process.Kill())
	_ = child.Wait()
	release()
	check.WantContent(t, fetch(t, s, testRepo, Converter{}).Path, content)
	wantOnlyTheGapsAsked(t, h)
}

func fetchMeanwhile(ctx context.Context, s *Store, tracker *download.Tracker) <-chan error {
	ended := make(chan error, 1)
	go func() {
		_, err := s.Install(ctx, testRepo, Converter{}, tracker)
		ended <- err
	}()
	return ended
}

func TestPauseAndResume(t *testing.T) {
	h, content := oneFileHub(t)
	s := inPieces(newStore(t, h))
	release := holdPieces(h)
	var paused atomic.Bool
	tracker := download.NewTracker(func(step string, _, _ int64) { paused.Store(strings.HasPrefix(step, "Paused")) })
	ended := fetchMeanwhile(t.Context(), s, tracker)
	eventually(t, "20,000 bytes have come", func() bool { return tracker.Transfer().DoneBytes == 20_000 })
	tracker.Pause()
	eventually(t, "it has paused", paused.Load)
	if got := tracker.Transfer(); !got.Paused || got.Err != nil || got.TotalBytes != 100_000 || len(h.downloads()) != connections {
		t.Errorf("paused: %+v after %q", got, h.downloads())
	}
	release()
	tracker.Resume()
	check.Must(t, <-ended)
	check.WantContent(t, fetch(t, s, testRepo, Converter{}).Path, content)
	wantOnlyTheGapsAsked(t, h)
	if tracker.Pause(); tracker.Transfer() != (download.Transfer{}) {
		t.Errorf("with no download: %+v, want nothing", tracker.Transfer())
	}
}

func TestAFullDiskPausesUntilThereIsRoom(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /dev/full")
	}
	h, _ := oneFileHub(t)
	s := newStore(t, h)
	interrupt(t, s, h)
	check.Must(t, os.Remove(partPath(s)))
	check.Must(t, os.Symlink("/dev/full", partPath(s)))
	tracker := download.NewTracker(nil)
	var looks atomic.Int32
	s.client.FreeBytes = func(string) (int64, error) {
		if tracker.Transfer().Paused && looks.Add(1) != 3 { // room appears once, at the third look
			return 0, nil
		}
		return 1 << 30, nil
	}
	s.Configure(Config{WaitForSpace: true})
	ctx, cancel := context.WithCancel(t.Context())
	ended := fetchMeanwhile(ctx, s, tracker)
	eventually(t, "it has tried again by itself and paused again", func() bool { return looks.Load() > 4 })
	check.WantFault(t, tracker.Transfer().Err, fault.TooLarge, "disk is full")
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
	check.WantList(t, "requests", h.downloads(), "m.gguf", "m.gguf", "m.gguf")
}
