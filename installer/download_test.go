package installer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"shale/installer/download"
	"shale/installer/internal/check"
	"shale/installer/internal/disk"
	"shale/internal/fault"
)

func oneFileHub(t *testing.T) (*fakeHub, []byte) {
	t.Helper()
	content := check.Noise(1, 100_000)
	return newHub(t, map[string][]byte{"m.gguf": content}), content
}

func partPath(s *Store) string {
	return filepath.Join(s.modelDir(source{ID: testRepo + ":m", Repo: testRepo, Variant: "m"}), "m.gguf"+partSuffix)
}

func TestDownloadFromBadServers(t *testing.T) {
	type answer func(w http.ResponseWriter, r *http.Request, content []byte)
	var (
		drop    answer = func(w http.ResponseWriter, _ *http.Request, c []byte) { sendPart(w, c, 40_000) }
		silence answer = func(_ http.ResponseWriter, r *http.Request, _ []byte) { <-r.Context().Done() }
		stall   answer = func(w http.ResponseWriter, r *http.Request, c []byte) { drop(w, r, c); silence(w, r, c) }
		noRange answer = func(w http.ResponseWriter, _ *http.Request, c []byte) { sendPart(w, c, len(c)) }
		corrupt answer = func(w http.ResponseWriter, r *http.Request, c []byte) { noRange(w, r, append([]byte{^c[0]}, c[1:]...)) }
		portal  answer = func(w http.ResponseWriter, _ *http.Request, _ []byte) { fmt.Fprint(w, "<html>Sign in") }
	)
	status := func(code int) answer {
		return func(w http.ResponseWriter, _ *http.Request, _ []byte) { w.WriteHeader(code) }
	}
	partial := func(claimed, sent int) answer {
		return func(w http.ResponseWriter, _ *http.Request, c []byte) {
			w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", claimed, len(c)-1, len(c)))
			w.WriteHeader(http.StatusPartialContent)
			_, _ = w.Write(c[sent:])
		}
	}
	const start, resume = "m.gguf", "m.gguf bytes=40000-"
	for _, tc := range []struct {
		name     string
		answers  []answer // then the server behaves
		requests []string
		kind     fault.Kind
		mentions string
	}{
		{name: "drops", answers: []answer{drop}, requests: []string{start, resume}},
		{name: "stalls", answers: []answer{stall}, requests: []string{start, resume}},
		{name: "sends no headers", answers: []answer{silence}, requests: []string{start, start}},
		{name: "ignores the range", answers: []answer{drop, noRange}, requests: []string{start, resume}},
		{name: "starts early", answers: []answer{drop, partial(8, 8)}, requests: []string{start, resume}},
		{name: "starts late", answers: []answer{drop, partial(50_000, 50_000)}, requests: []string{start, resume, resume}},
		{name: "lies about the range", answers: []answer{drop, partial(40_000, 0)}, requests: []string{start, resume, start}},
		{name: "sends a web page", answers: []answer{drop, portal}, requests: []string{start, resume, resume}},
		{name: "is overloaded", answers: []answer{status(503), status(429)}, requests: []string{start, start, start}},
		{name: "corrupts once", answers: []answer{corrupt}, requests: []string{start, start}},
		{"corrupts always", []answer{corrupt, corrupt}, []string{start, start}, fault.Damaged, "SHA-256"},
		{"is gated", []answer{status(401)}, []string{start}, fault.Network, "HF_TOKEN"},
		{"never gets further", slices.Repeat([]answer{drop}, 99),
			append([]string{start}, slices.Repeat([]string{resume}, maxTries-1)...), fault.Network, "continues where it stopped"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h, content := oneFileHub(t)
			s := newStore(t, h)
			if tc.name == "stalls" || tc.name == "sends no headers" {
				s.client.StallAfter = 1500 * time.Millisecond
			}
			h.misbehave = func(n int, w http.ResponseWriter, r *http.Request, c []byte) bool {
				if n < len(tc.answers) {
					tc.answers[n](w, r, c)
				}
				return n < len(tc.answers)
			}
			local, err := s.Install(t.Context(), testRepo, Converter{}, nil)
			check.WantList(t, "requests", h.downloads(), tc.requests...)
			if tc.kind == "" {
				check.Must(t, err)
				check.WantContent(t, local.Path, content)
				return
			}
			check.WantFault(t, err, tc.kind, tc.mentions)
			if len(s.installed()) > 0 {
				t.Error("the model counts as installed")
			}
		})
	}
}

func TestDownloadOutlastsManyDropsThatEachBringSomething(t *testing.T) {
	h, content := oneFileHub(t)
	h.misbehave = func(n int, w http.ResponseWriter, _ *http.Request, c []byte) bool {
		sendPart(w, c, (n+1)*len(c)/(2*maxTries))
		return true
	}
	check.WantContent(t, fetch(t, newStore(t, h), testRepo, Converter{}).Path, content)
}

// interrupt cancels a download of m.gguf once 40,000 bytes of it are on disk.
func interrupt(t *testing.T, s *Store, h *fakeHub) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	holdFirstDownload(s, h, cancel)
	if _, err := s.Install(ctx, testRepo, Converter{}, nil); !errors.Is(err, context.Canceled) || disk.IsFault(err) {
		t.Fatalf("got %v, want plain context.Canceled", err)
	}
}

// holdFirstDownload sends 40,000 bytes, calls then when they are on disk, and waits for the client to leave.
func holdFirstDownload(s *Store, h *fakeHub, then func()) {
	h.mu.Lock() // the request may come from another process, which orders nothing for the race detector
	defer h.mu.Unlock()
	h.misbehave = func(n int, w http.ResponseWriter, r *http.Request, c []byte) bool {
		if n == 0 {
			sendPart(w, c, 40_000)
			for disk.SizeOf(partPath(s)) < 40_000 && r.Context().Err() == nil {
				time.Sleep(time.Millisecond)
			}
			then()
			<-r.Context().Done()
		}
		return n == 0
	}
}

func TestDownloadResumesOnlyTheSameFile(t *testing.T) {
	for _, tc := range []struct {
		name               string
		noHashes, replaced bool
		second             string
	}{
		{"new commit, same file", false, false, "m.gguf bytes=40000-"},
		{"new commit, new file", false, true, "m.gguf"},
		{"new commit, no hashes", true, true, "m.gguf"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h, _ := oneFileHub(t)
			h.noHashes = tc.noHashes
			s := newStore(t, h)
			interrupt(t, s, h)
			h.mu.Lock()
			h.commit = strings.Repeat("b", 40)
			if tc.replaced {
				h.files["m.gguf"] = check.Noise(2, 100_000)
			}
			h.mu.Unlock()
			check.WantContent(t, fetch(t, s, testRepo, Converter{}).Path, h.files["m.gguf"])
			check.WantList(t, "requests", h.downloads(), "m.gguf", tc.second)
		})
	}
}

func TestDownloadResumesAfterAKill(t *testing.T) {
	const childVariable = "SHALE_TEST_FETCHING_CHILD"
	if os.Getenv(childVariable) != "" {
		s, err := Open()
		check.Must(t, err)
		fetch(t, s, testRepo, Converter{})
		return
	}
	h, content := oneFileHub(t)
	s := newStore(t, h)
	held := make(chan struct{})
	holdFirstDownload(s, h, func() { close(held) })
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childVariable+"=1")
	check.Must(t, child.Start())
	select {
	case <-held:
	case <-time.After(time.Minute):
		t.Fatal("the other process downloaded nothing")
	}

	waited := false
	local, err := s.Install(t.Context(), testRepo, Converter{}, download.NewTracker(func(step string, _, _ int64) {
		if strings.HasPrefix(step, "Waiting") {
			waited = true
			check.Must(t, child.Process.Kill())
			_ = child.Wait()
		}
	}))
	check.Must(t, err)
	if !waited {
		t.Error("Install did not wait for the other process")
	}
	check.WantContent(t, local.Path, content)
	check.WantList(t, "requests", h.downloads(), "m.gguf", "m.gguf bytes=40000-")
}

func TestConcurrentFetchesDownloadOnce(t *testing.T) {
	h, _ := oneFileHub(t)
	s := newStore(t, h)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			if _, err := s.Install(t.Context(), testRepo, Converter{}, nil); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	check.WantList(t, "requests", h.downloads(), "m.gguf")
}

func TestFreeSpaceCountsOnlyWhatIsMissing(t *testing.T) {
	h, content := oneFileHub(t)
	s := newStore(t, h)
	interrupt(t, s, h)
	s.client.FreeBytes = func(string) (int64, error) { return 59_999, nil }
	_, err := s.Install(t.Context(), testRepo, Converter{}, nil)
	check.WantFault(t, err, fault.TooLarge, "59 KiB")
	check.WantList(t, "requests", h.downloads(), "m.gguf")
	s.client.FreeBytes = func(string) (int64, error) { return 60_000, nil }
	check.WantContent(t, fetch(t, s, testRepo, Converter{}).Path, content)
}

func TestDiskFillsDuringDownload(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /dev/full")
	}
	h, _ := oneFileHub(t)
	s := newStore(t, h)
	interrupt(t, s, h)
	check.Must(t, os.Remove(partPath(s)))
	check.Must(t, os.Symlink("/dev/full", partPath(s)))
	_, err := s.Install(t.Context(), testRepo, Converter{}, nil)
	check.WantFault(t, err, fault.TooLarge, "disk is full")
	check.WantList(t, "requests", h.downloads(), "m.gguf", "m.gguf")
}

func TestProgressRunsFromZeroToTheTotal(t *testing.T) {
	h := newHub(t, map[string][]byte{"m-00001-of-00002.gguf": check.Noise(1, 70_000), "m-00002-of-00002.gguf": check.Noise(2, 30_000)})
	var seen []int64
	_, err := newStore(t, h).Install(t.Context(), testRepo, Converter{}, download.NewTracker(func(step string, done, total int64) {
		if strings.HasPrefix(step, "Downloading") && total == 100_000 {
			seen = append(seen, done)
		}
	}))
	check.Must(t, err)
	if len(seen) < 2 || seen[0] != 0 || seen[len(seen)-1] != 100_000 || !slices.IsSorted(seen) {
		t.Errorf("progress = %v, want it to rise from 0 to 100000", seen)
	}
}

func TestUnreachableServerIsReportedWithoutRetries(t *testing.T) {
	h, _ := oneFileHub(t)
	s := newStore(t, h)
	s.client.FirstPause = time.Hour
	h.Close()
	_, err := s.Install(t.Context(), testRepo, Converter{}, nil)
	check.WantFault(t, err, fault.Network, h.Listener.Addr().String())
}

func TestTooLittleDiskLeavesNothingToResume(t *testing.T) {
	h, _ := oneFileHub(t)
	s := newStore(t, h)
	s.client.FreeBytes = func(string) (int64, error) { return 1000, nil }
	_, err := s.Install(t.Context(), testRepo, Converter{}, nil)
	if check.WantFault(t, err, fault.TooLarge, "disk space"); len(s.Models()) > 0 {
		t.Errorf("the models are now %+v", s.Models())
	}
}

func TestALookupDoesNotSitOutARateLimit(t *testing.T) {
	h, _ := oneFileHub(t)
	h.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("RateLimit", `"api";r=0;t=239`)
		w.WriteHeader(http.StatusTooManyRequests)
	})
	_, err := newStore(t, h).Describe(t.Context(), testRepo)
	check.WantFault(t, err, fault.Network, "asks to wait 4m", "HF_TOKEN")
}

func TestAMirrorGetsNoToken(t *testing.T) {
	var mirrorGot []string
	mirror := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mirrorGot = append(mirrorGot, r.Header.Get("Authorization"))
	}))
	t.Setenv("HF_TOKEN", "secret\n")
	s := newStore(t, &fakeHub{Server: mirror})
	_, err := s.Install(t.Context(), testRepo, Converter{}, nil)
	mirror.Close()
	check.WantFault(t, err, fault.Network, "did not answer like Hugging Face")
	check.WantList(t, "tokens at the mirror", mirrorGot, "")
}
