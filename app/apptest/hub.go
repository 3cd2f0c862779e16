package apptest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// Hub is a local stand-in for Hugging Face. Its model "owner/NAME" has the id "owner/NAME:F16".
type Hub struct {
	// Slow has a download trickle up to the middle of its file, and wait there.
	Slow atomic.Bool
	// Requests counts all that the hub was asked.
	Requests atomic.Int64

	files  map[string][]byte
	server *httptest.Server
}

// NewHub serves GGUF files by their NAME, and is the hub of every app that the test opens from now on.
func NewHub(t testing.TB, files map[string][]byte) *Hub {
	h := &Hub{files: files}
	mux := http.NewServeMux()
	mux.HandleFunc("/api/models/owner/{name}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"sha":%q}`, strings.Repeat("a", 40))
	})
	mux.HandleFunc("/api/models/owner/{name}/tree/", h.list)
	mux.HandleFunc("/owner/{name}/resolve/", h.download)
	h.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.Requests.Add(1)
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(h.server.Close)
	t.Setenv("HF_ENDPOINT", h.server.URL)
	return h
}

// HangUp closes the connections, which a client would keep open for a while.
func (h *Hub) HangUp() { h.server.CloseClientConnections() }

func (h *Hub) list(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	content, ok := h.files[name]
	if !ok {
		http.NotFound(w, r)
		return
	}
	fmt.Fprintf(w, `[{"type":"file","path":"%s-F16.gguf","size":%d,"lfs":{"oid":"%x"}}]`, name, len(content), sha256.Sum256(content))
}

func (h *Hub) download(w http.ResponseWriter, r *http.Request) {
	file := trickle{Reader: bytes.NewReader(h.files[r.PathValue("name")]), ctx: r.Context(), slow: &h.Slow}
	http.ServeContent(w, r, "model.gguf", time.Time{}, file)
}

// trickle is a file of a hub that may be slow.
type trickle struct {
	*bytes.Reader
	ctx  context.Context
	slow *atomic.Bool
}

func (f trickle) Read(p []byte) (int, error) {
	const stepBytes = 512
	for f.slow.Load() {
		select {
		case <-f.ctx.Done():
			return 0, f.ctx.Err()
		case <-time.After(5 * time.Millisecond):
		}
		if int64(f.Len()) > f.Size()/2 {
			return f.Reader.Read(p[:min(len(p), stepBytes)])
		}
	}
	return f.Reader.Read(p)
}
