package installer

import (
	"bufio"
	"bytes"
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

	"shale/internal/fault"
)

func oneFileHub(t *testing.T) (*fakeHub, []byte) {
	t.Helper()
	content := noise(1, 100_000)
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
				s.stallAfter = 1500 * time.Millisecond
			}
			h.misbehave = func(n int, w http.ResponseWriter, r *http.Request, c []byte) bool {
				if n < len(tc.answers) {
					tc.answers[n](w, r, c)
				}
				return n < len(tc.answers)
			}
			local, err := s.Fetch(t.Context(), testRepo, Converter{}, nil)
			wantList(t, "requests", h.downloads(), tc.requests...)
			if tc.kind == "" {
				must(t, err)
				wantContent(t, local.Path, content)
				return
			}
			wantFault(t, err, tc.kind, tc.mentions)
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
	wantContent(t, fetch(t, newStore(t, h), testRepo, Converter{}).Path, content)
}

// interrupt cancels a download of m.gguf once 40,000 bytes of it are on disk.
func interrupt(t *testing.T, s *Store, h *fakeHub) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	holdFirstDownload(s, h, cancel)
	if _, err := s.Fetch(ctx, testRepo, Converter{}, nil); !errors.Is(err, context.Canceled) || isFault(err) {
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
			for sizeOf(partPath(s)) < 40_000 && r.Context().Err() == nil {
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
				h.files["m.gguf"] = noise(2, 100_000)
			}
			h.mu.Unlock()
			wantContent(t, fetch(t, s, testRepo, Converter{}).Path, h.files["m.gguf"])
			wantList(t, "requests", h.downloads(), "m.gguf", tc.second)
		})
	}
}

func TestDownloadResumesAfterAKill(t *testing.T) {
	const childVariable = "SHALE_TEST_FETCHING_CHILD"
	if os.Getenv(childVariable) != "" {
		s, err := Open()
		must(t, err)
		fetch(t, s, testRepo, Converter{})
		return
	}
	h, content := oneFileHub(t)
	s := newStore(t, h)
	held := make(chan struct{})
	holdFirstDownload(s, h, func() { close(held) })
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childVariable+"=1")
	must(t, child.Start())
	select {
	case <-held:
	case <-time.After(time.Minute):
		t.Fatal("the other process downloaded nothing")
	}

	waited := false
	local, err := s.Fetch(t.Context(), testRepo, Converter{}, func(step string, _, _ int64) {
		if strings.HasPrefix(step, "Waiting") {
			waited = true
			must(t, child.Process.Kill())
			_ = child.Wait()
		}
	})
	must(t, err)
	if !waited {
		t.Error("Fetch did not wait for the other process")
	}
	wantContent(t, local.Path, content)
	wantList(t, "requests", h.downloads(), "m.gguf", "m.gguf bytes=40000-")
}

func TestConcurrentFetchesDownloadOnce(t *testing.T) {
	h, _ := oneFileHub(t)
	s := newStore(t, h)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			if _, err := s.Fetch(t.Context(), testRepo, Converter{}, nil); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	wantList(t, "requests", h.downloads(), "m.gguf")
}

func TestFreeSpaceCountsOnlyWhatIsMissing(t *testing.T) {
	h, content := oneFileHub(t)
	s := newStore(t, h)
	interrupt(t, s, h)
	s.freeBytes = func(string) (int64, error) { return 59_999, nil }
	_, err := s.Fetch(t.Context(), testRepo, Converter{}, nil)
	wantFault(t, err, fault.TooLarge, "59 KiB")
	wantList(t, "requests", h.downloads(), "m.gguf")
	s.freeBytes = func(string) (int64, error) { return 60_000, nil }
	wantContent(t, fetch(t, s, testRepo, Converter{}).Path, content)
}

func TestDiskFillsDuringDownload(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /dev/full")
	}
	h, _ := oneFileHub(t)
	s := newStore(t, h)
	interrupt(t, s, h)
	must(t, os.Remove(partPath(s)))
	must(t, os.Symlink("/dev/full", partPath(s)))
	_, err := s.Fetch(t.Context(), testRepo, Converter{}, nil)
	wantFault(t, err, fault.TooLarge, "disk is full")
	wantList(t, "requests", h.downloads(), "m.gguf", "m.gguf")
}

func TestProgressRunsFromZeroToTheTotal(t *testing.T) {
	h := newHub(t, map[string][]byte{"m-00001-of-00002.gguf": noise(1, 70_000), "m-00002-of-00002.gguf": noise(2, 30_000)})
	var seen []int64
	_, err := newStore(t, h).Fetch(t.Context(), testRepo, Converter{}, func(step string, done, total int64) {
		if strings.HasPrefix(step, "Downloading") && total == 100_000 {
			seen = append(seen, done)
		}
	})
	must(t, err)
	if len(seen) < 2 || seen[0] != 0 || seen[len(seen)-1] != 100_000 || !slices.IsSorted(seen) {
		t.Errorf("progress = %v, want it to rise from 0 to 100000", seen)
	}
}

func TestUnreachableServerIsReportedWithoutRetries(t *testing.T) {
	h, _ := oneFileHub(t)
	s := newStore(t, h)
	s.firstPause = time.Hour
	h.Close()
	_, err := s.Fetch(t.Context(), testRepo, Converter{}, nil)
	wantFault(t, err, fault.Network, h.Listener.Addr().String())
}

// redirector is a transport with no network. It sends each request on to the next address of a list.
type redirector struct {
	next   []string
	tokens []string
}

func (r *redirector) RoundTrip(req *http.Request) (*http.Response, error) {
	r.tokens = append(r.tokens, req.Header.Get("Authorization"))
	answer := "HTTP/1.1 200 OK\r\n\r\n"
	if len(r.next) > 0 {
		answer, r.next = "HTTP/1.1 302 Found\r\nLocation: "+r.next[0]+"\r\n\r\n", r.next[1:]
	}
	return http.ReadResponse(bufio.NewReader(bytes.NewBufferString(answer)), req)
}

func TestTokenGoesOnlyToTheHub(t *testing.T) {
	var mirrorGot []string
	mirror := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mirrorGot = append(mirrorGot, r.Header.Get("Authorization"))
	}))
	t.Setenv("HF_TOKEN", "secret\n")
	s := newStore(t, &fakeHub{Server: mirror})
	_, err := s.Fetch(t.Context(), testRepo, Converter{}, nil)
	mirror.Close()
	wantFault(t, err, fault.Network, "did not answer like Hugging Face")
	wantList(t, "tokens at the mirror", mirrorGot, "")

	hops := &redirector{next: []string{"https://cdn.huggingface.co/", "http://huggingface.co/", "https://huggingface.co.invalid/"}}
	s.client.Transport = hubToken{s.client.Transport.(hubToken).token, hops}
	must(t, s.get(t.Context(), "https://huggingface.co/", "", func(*http.Response) error { return nil }))
	wantList(t, "tokens by hop", hops.tokens, "Bearer secret", "", "", "")
}
