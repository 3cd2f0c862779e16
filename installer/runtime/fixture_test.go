package runtime

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"shale/installer/download"
)

// release is a server of a release's archives.
type release struct {
	*httptest.Server
	files map[string][]byte

	mu    sync.Mutex // guards asked
	asked []string
}

func newRelease(t *testing.T, files map[string][]byte) *release {
	r := &release{files: files}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		name := path.Base(request.URL.Path)
		r.mu.Lock()
		r.asked = append(r.asked, name)
		r.mu.Unlock()
		if content, ok := r.files[name]; ok {
			http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(content))
		} else {
			http.NotFound(w, request)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *release) downloads() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.asked)
}

// newStore opens an empty folder that knows no pack.
func newStore(t *testing.T) *Store {
	client := download.NewClient("")
	client.FirstPause = time.Millisecond
	s := Open(filepath.Join(t.TempDir(), "测试 é [1]"), "", client)
	s.packs = nil
	return s
}
