package installer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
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
	"testing/synctest"
	"time"

	"shale/internal/fault"
)

// inPieces makes the file of oneFileHub five pieces, and saves its gaps at every look.
func inPieces(s *Store) *Store {
	s.pieceBytes, s.saveEvery = 20_000, 0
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
	wantContent(t, local.Path, content)
	wantList(t, "requests", slices.Sorted(slices.Values(h.downloads())),
		"m.gguf bytes=0-19999", "m.gguf bytes=20000-39999", "m.gguf bytes=40000-59999", "m.gguf bytes=60000-79999", "m.gguf bytes=80000-")
	wantList(t, "files", fileNames(t, filepath.Dir(local.Path)), downloadRecordName, "m.gguf", manifestName)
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
				s.stallAfter = time.Second
			}
			h.misbehave = func(_ int, w http.ResponseWriter, r *http.Request, c []byte) bool {
				from, to := rangeOf(r, c)
				return tc.answer(w, r, c, from, to)
			}
			local, err := s.Fetch(t.Context(), testRepo, Converter{}, nil)
			if got := h.downloads(); len(got) > tc.most {
				t.Errorf("requests = %q, want at most %d", got, tc.most)
			}
			if tc.kind != "" {
				wantFault(t, err, tc.kind)
				return
			}
			must(t, err)
			wantContent(t, local.Path, content)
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
	wantList(t, "later requests", slices.Sorted(slices.Values(h.downloads()[connections:])),
		"m.gguf bytes=25000-39999", "m.gguf bytes=45000-59999", "m.gguf bytes=5000-19999", "m.gguf bytes=65000-79999", "m.gguf bytes=80000-")
}

func TestPiecesResumeAfterAKill(t *testing.T) {
	const childVariable = "SHALE_TEST_FETCHING_CHILD"
	if os.Getenv(childVariable) != "" {
		s, err := Open()
		must(t, err)
		fetch(t, inPieces(s), testRepo, Converter{})
		return
	}
	h, content := oneFileHub(t)
	s := inPieces(newStore(t, h))
	release := holdPieces(h)
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childVariable+"=1")
	must(t, child.Start())
	eventually(t, "the list shows the partial download", func() bool {
		got := s.Models()
		return len(got) == 1 && got[0].Partial && got[0].MissingBytes == 80_000
	})
	wantFault(t, s.Delete(testRepo+":m"), fault.Busy, "being downloaded")
	must(t, child.Process.Kill())
	_ = child.Wait()
	release()
	wantContent(t, fetch(t, s, testRepo, Converter{}).Path, content)
	wantOnlyTheGapsAsked(t, h)
}

func TestARecordOfGapsThatCannotBeRightIsNotBelieved(t *testing.T) {
	for _, record := range []string{`{"version": 1, "gaps": [{"from": 90, "to": 100}]}`, `{"version": 1, "gaps": [{"from": 5, "to": 2}]}`,
		`{"version": 1, "gaps": [{"from": 0, "to": 101}]}`, `{"version": 1, "gaps": [{"from": -1, "to": 100}]}`, `{"vers`} {
		dir := t.TempDir()
		writeFiles(t, dir, map[string][]byte{"m" + partSuffix: make([]byte, 50), "m" + gapsSuffix: []byte(record)})
		if got := missingBytes(dir, []file{{Path: "m", Bytes: 100}}); got != 100 {
			t.Errorf("%s: %d bytes are missing, want all 100", record, got)
		}
	}
}

func fetchMeanwhile(ctx context.Context, s *Store, p Progress) <-chan error {
	ended := make(chan error, 1)
	go func() {
		_, err := s.Fetch(ctx, testRepo, Converter{}, p)
		ended <- err
	}()
	return ended
}

func TestPauseAndResume(t *testing.T) {
	h, content := oneFileHub(t)
	s := inPieces(newStore(t, h))
	release := holdPieces(h)
	var paused atomic.Bool
	ended := fetchMeanwhile(t.Context(), s, func(step string, _, _ int64) { paused.Store(strings.HasPrefix(step, "Paused")) })
	eventually(t, "20,000 bytes have come", func() bool { return s.Transfer().DoneBytes == 20_000 })
	s.Pause()
	eventually(t, "it has paused", paused.Load)
	if got := s.Transfer(); !got.Paused || got.Err != nil || got.TotalBytes != 100_000 || len(h.downloads()) != connections {
		t.Errorf("paused: %+v after %q", got, h.downloads())
	}
	release()
	s.Resume()
	must(t, <-ended)
	wantContent(t, fetch(t, s, testRepo, Converter{}).Path, content)
	wantOnlyTheGapsAsked(t, h)
	if s.Pause(); s.Transfer() != (Transfer{}) {
		t.Errorf("with no download: %+v, want nothing", s.Transfer())
	}
}

func TestAFullDiskPausesUntilThereIsRoom(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /dev/full")
	}
	h, _ := oneFileHub(t)
	s := newStore(t, h)
	interrupt(t, s, h)
	must(t, os.Remove(partPath(s)))
	must(t, os.Symlink("/dev/full", partPath(s)))
	var looks atomic.Int32
	s.freeBytes = func(string) (int64, error) {
		if s.Transfer().Paused && looks.Add(1) != 3 { // room appears once, at the third look
			return 0, nil
		}
		return 1 << 30, nil
	}
	s.Configure(Config{WaitForSpace: true})
	ctx, cancel := context.WithCancel(t.Context())
	ended := fetchMeanwhile(ctx, s, nil)
	eventually(t, "it has tried again by itself and paused again", func() bool { return looks.Load() > 4 })
	wantFault(t, s.Transfer().Err, fault.TooLarge, "disk is full")
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
	wantList(t, "requests", h.downloads(), "m.gguf", "m.gguf", "m.gguf")
}

func TestTheCapSetsTheSpeedAndTheTimeLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size, perSecond = 100 * blockBytes, 2 * blockBytes
		s := &Store{valve: newValve()}
		s.Configure(Config{BytesPerSecond: perSecond})
		var done int64
		var halfway Transfer
		out := writerFunc(func(p []byte) (int, error) {
			done += int64(len(p))
			if s.valve.note("m", done, size, time.Now()); done == size/2 {
				halfway = s.Transfer()
				s.Configure(Config{})
			}
			return len(p), nil
		})
		began := time.Now()
		answer := &http.Response{StatusCode: http.StatusOK, ContentLength: size, Body: io.NopCloser(bytes.NewReader(make([]byte, size)))}
		must(t, s.copyRange(t.Context(), out, answer, gap{0, size}, size))
		if took := time.Since(began); took != 24*time.Second || halfway.BytesPerSecond != perSecond || halfway.Left != 26*time.Second {
			t.Errorf("took %v, and halfway %+v; want 24 s for the capped half, at the cap with 26 s left", took, halfway)
		}
	})
}
