package installer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"shale/installer/internal/check"
	"shale/internal/fault"
)

const testRepo = "owner/Tiny"

// What package download does, as far as it shows on the disk and on the wire.
const (
	maxTries    = 7
	connections = 4
	partSuffix  = ".part"
)

// hubFile is an entry of the hub's listing.
type hubFile struct {
	Type string `json:"type"`
	Path string `json:"path"`
	Size int64  `json:"size"`
	LFS  struct {
		OID string `json:"oid"`
	} `json:"lfs"`
}

// fakeHub serves testRepo as Hugging Face does, three files to a page.
type fakeHub struct {
	*httptest.Server
	mu       sync.Mutex
	commit   string
	files    map[string][]byte
	noHashes bool
	requests []string // "PATH RANGE"
	// misbehave, if set, answers the nth request for a file, counted from 0, and reports whether it did.
	misbehave func(n int, w http.ResponseWriter, r *http.Request, content []byte) bool
}

func newHub(t *testing.T, files map[string][]byte) *fakeHub {
	t.Helper()
	h := &fakeHub{commit: strings.Repeat("a", 40), files: files}
	mux := http.NewServeMux()
	info := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"sha": %q}`, h.commit) }
	mux.HandleFunc("/api/models/"+testRepo, info)
	mux.HandleFunc("/api/models/"+testRepo+"/revision/{revision}", info)
	mux.HandleFunc("/api/models/"+testRepo+"/tree/{commit}", h.tree)
	mux.HandleFunc("/"+testRepo+"/resolve/{commit}/{path...}", h.file)
	h.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		h.requests = append(h.requests, strings.TrimSpace(r.URL.Path+" "+r.Header.Get("Range")))
		h.mu.Unlock()
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(h.Close)
	return h
}

func (h *fakeHub) tree(w http.ResponseWriter, r *http.Request) {
	from, _ := strconv.Atoi(r.FormValue("cursor"))
	names := slices.Sorted(maps.Keys(h.files))[from:]
	if len(names) > 3 {
		names = names[:3]
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?recursive=true&cursor=%d>; rel="next"`, h.URL, r.URL.Path, from+3))
	}
	page := []hubFile{{Type: "directory", Path: "folder.gguf"}}
	for _, name := range names {
		f := hubFile{Type: "file", Path: name, Size: int64(len(h.files[name]))}
		if !h.noHashes {
			f.LFS.OID = check.DigestOf(h.files[name])
		}
		page = append(page, f)
	}
	_ = json.NewEncoder(w).Encode(page)
}

func (h *fakeHub) file(w http.ResponseWriter, r *http.Request) {
	content, ok := h.files[r.PathValue("path")]
	if !ok || r.PathValue("commit") != h.commit {
		http.NotFound(w, r)
	} else if h.misbehave == nil || !h.misbehave(len(h.downloads())-1, w, r, content) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}
}

// downloads returns the requests for files, as "NAME RANGE".
func (h *fakeHub) downloads() (names []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, request := range h.requests {
		if _, rest, ok := strings.Cut(request, "/resolve/"); ok {
			names = append(names, rest[len(h.commit)+1:])
		}
	}
	return names
}

func (h *fakeHub) requestCount() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.requests)
}

// sendPart starts a whole answer and sends only its first n bytes.
func sendPart(w http.ResponseWriter, content []byte, n int) {
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	_, _ = w.Write(content[:n])
	_ = http.NewResponseController(w).Flush()
}

// newStore opens a new home that knows no server but h.
func newStore(t *testing.T, h *fakeHub) *Store {
	t.Helper()
	t.Setenv("SHALE_HOME", filepath.Join(t.TempDir(), "测试 é [1]"))
	t.Setenv("HF_ENDPOINT", h.URL+"/")
	t.Setenv("SHALE_RUNTIME", "")
	s, err := Open()
	check.Must(t, err)
	s.client.FirstPause = time.Millisecond
	s.client.Tries = maxTries
	return s
}

// copier is a converter whose output is the weights as they are. It refuses a config.json that says "alien".
func copier(version int, runs *int) Converter {
	return Converter{
		Version: version,
		Check: func(config []byte) error {
			if bytes.Contains(config, []byte("alien")) {
				return fault.New(fault.Unsupported, "The architecture is alien.").Fix("Choose another.")
			}
			return nil
		},
		Convert: func(_ context.Context, dir, out string, progress func(done, total int64)) error {
			*runs++
			weights, err := os.ReadFile(filepath.Join(dir, "model.safetensors"))
			progress(1, 1)
			return errors.Join(err, os.WriteFile(out, weights, 0o644))
		},
	}
}

func fetch(t *testing.T, s *Store, ref string, c Converter) Files {
	t.Helper()
	local, err := s.Install(t.Context(), ref, c, nil)
	check.Must(t, err)
	return local
}
