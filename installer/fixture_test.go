package installer

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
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

	"shale/internal/fault"
)

const testRepo = "owner/Tiny"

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
			f.LFS.OID = digestOf(h.files[name])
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
	must(t, err)
	s.firstPause, s.packs = time.Millisecond, nil
	s.downloadTries = maxTries
	return s
}

func digestOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func noise(seed byte, n int) []byte {
	content := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return content
}

// named returns files that each hold their own name.
func named(names ...string) map[string][]byte {
	files := map[string][]byte{}
	for _, name := range names {
		files[name] = []byte(name)
	}
	return files
}

func writeFiles(t *testing.T, dir string, files map[string][]byte) {
	t.Helper()
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
}

// fileNames lists the names of all files under dir.
func fileNames(t *testing.T, dir string) (names []string) {
	t.Helper()
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(_ string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			names = append(names, e.Name())
		}
		return err
	}))
	slices.Sort(names)
	return names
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

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fetch(t *testing.T, s *Store, ref string, c Converter) Local {
	t.Helper()
	local, err := s.Fetch(t.Context(), ref, c, nil)
	must(t, err)
	return local
}

func wantContent(t *testing.T, path string, want []byte) {
	t.Helper()
	got, err := os.ReadFile(path)
	must(t, err)
	if !bytes.Equal(got, want) {
		t.Errorf("%s holds %d bytes, %.60q; want %d, %.60q", path, len(got), got, len(want), want)
	}
}

func wantList(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s = %q, want %q", what, got, want)
	}
}

func wantFault(t *testing.T, err error, kind fault.Kind, mentions ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got error %v, want a fault of kind %s", err, kind)
	}
	if _, remedy := fault.Explain(err); remedy == "" {
		t.Errorf("%q has no remedy", err)
	}
	for _, text := range mentions {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q does not mention %q", err, text)
		}
	}
}
