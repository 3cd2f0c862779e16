package app

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shale/engine"
	"shale/engine/chat"
	"shale/internal/atomicfile"
)

func TestTurningTheDiskCacheOffRemovesItsFiles(t *testing.T) {
	t.Setenv("SHALE_HOME", t.TempDir())
	path := filepath.Join(os.Getenv("SHALE_HOME"), "prompts", "a-b-c.prompt")
	if err := atomicfile.Write(path, []byte("tokens"), 0o600); err != nil {
		t.Fatal(err)
	}
	if code, _, stderr := runMain("", "settings", "prompt_cache.disk", "off"); code != 0 {
		t.Fatal(stderr)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("the file is still there")
	}
}

func TestTheWindowsRequestsAreCountedBetweenScrapes(t *testing.T) {
	t.Setenv("SHALE_HOME", t.TempDir())
	t.Setenv("SHALE_API_KEY", "")
	s, err := openService(overrides{"api.port": "0"}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	s.watch()
	if err := s.listen(); err != nil {
		t.Fatal(err)
	}
	defer s.listener.server.Close()
	for range 60 { // more than the engine lists; without a model, each fails
		_, _ = windowService{s}.Generate(t.Context(), engine.Request{Messages: []chat.Message{{Role: chat.User, Text: "Hi"}}}, nil)
	}
	url, _ := s.API()
	const want = `finished_reason="error",model_name=""} 60`
	if got := ask(t, http.MethodGet, strings.TrimSuffix(url, "/v1")+"/metrics?format=prometheus", ""); !strings.Contains(got, want) {
		t.Errorf("got %s, want %s in it", got, want)
	}
}
