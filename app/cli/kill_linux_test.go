package cli

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"shale/engine/enginetest"
	"shale/engine/synth"
	"shale/installer/settings"
)

const saverVariable = "SHALE_TEST_SAVER"

// tricklingHub serves one model. A request gets quota bytes and then hangs, until quota is 0.
type tricklingHub struct {
	content []byte
	quota   atomic.Int64
	asked   chan int64 // the offset of each request for the file
}

func (h *tricklingHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch path := r.URL.Path; {
	case strings.Contains(path, "/tree/"):
		fmt.Fprintf(w, `[{"type":"file","path":"m.gguf","size":%d,"lfs":{"oid":"%x"}}]`, len(h.content), sha256.Sum256(h.content))
	case !strings.Contains(path, "/resolve/"):
		fmt.Fprintf(w, `{"sha":%q}`, strings.Repeat("a", 40))
	case h.quota.Load() == 0:
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(h.content))
	default:
		var from int64
		_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &from)
		w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", from, len(h.content)-1, len(h.content)))
		w.WriteHeader(http.StatusPartialContent)
		h.asked <- from
		for at, end := from, from+h.quota.Load(); at < end && r.Context().Err() == nil; at += 100 {
			_, _ = w.Write(h.content[at : at+100])
			_ = http.NewResponseController(w).Flush()
		}
		<-r.Context().Done()
	}
}

// partBytes is how much of the download is on the disk.
func partBytes(home string) (size int64) {
	_ = filepath.WalkDir(filepath.Join(home, "models"), func(path string, e fs.DirEntry, err error) error {
		if info, _ := os.Stat(path); err == nil && info != nil && strings.HasPrefix(e.Name(), "m.gguf") {
			size = max(size, info.Size())
		}
		return nil
	})
	return size
}

// saveForever counts in the system prompt, and prints each number once it is saved.
func saveForever(t *testing.T, home string) {
	file := settings.In(home, settings.Settings.Validate)
	for {
		now, err := file.Change(func(s *settings.Settings) error {
			n, _ := strconv.Atoi(s.SystemPrompt)
			s.SystemPrompt = strconv.Itoa(n + 1)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		fmt.Println(now.SystemPrompt)
	}
}

// The window's chats have the same test in package gui.
func TestKillsLoseNoSettingAndNoByte(t *testing.T) {
	if home := os.Getenv(saverVariable); home != "" {
		saveForever(t, home)
	}
	useRuntime(t)
	kills, home, random := 4, os.Getenv("SHALE_HOME"), rand.New(rand.NewPCG(3, 4))
	if os.Getenv("SHALE_TEST_LONG") != "" {
		kills = 50
	}
	content, err := os.ReadFile(enginetest.Generate(t, synth.TinyDense()))
	if err != nil {
		t.Fatal(err)
	}
	hub := &tricklingHub{content: content, asked: make(chan int64, 1)}
	hub.quota.Store(int64(len(content) / (kills + 1)))
	server := httptest.NewServer(hub)
	defer server.Close()
	t.Setenv("HF_ENDPOINT", server.URL)

	var saved int
	for kill := range kills {
		saver := shaleCommand(t, "-test.run=^"+t.Name()+"$")
		saver.Env = append(saver.Env, "SHALE_TEST_CHILD=", saverVariable+"="+home, "TMPDIR="+t.TempDir()) // it never cleans up
		numbers, _ := saver.StdoutPipe()
		if err := saver.Start(); err != nil {
			t.Fatal(err)
		}
		if _, err := fmt.Fscanln(numbers, &saved); err != nil {
			t.Fatal(err)
		}
		held := partBytes(home)
		s := startServing(t, "--model", "owner/Tiny", "--context", "256")
		if from := <-hub.asked; from != held {
			t.Errorf("kill %d: the download goes on from byte %d, want %d", kill, from, held)
		}
		<-time.After(time.Duration(random.Int64N(int64(10 * time.Millisecond)))) // the random moment
		victim, wantCode := s.cmd.Process.Pid, -1
		if kill%2 == 1 {
			victim, wantCode = s.app(), 128+9
		}
		if victim == 0 || syscall.Kill(victim, syscall.SIGKILL) != nil || saver.Process.Kill() != nil {
			t.Fatalf("kill %d: nothing to kill", kill)
		}
		if code := s.end(); code != wantCode {
			t.Errorf("kill %d: got code %d, want %d:\n%s", kill, code, wantCode, s.printed)
		}
		for err := error(nil); err == nil; {
			_, err = fmt.Fscanln(numbers, &saved)
		}
		_ = saver.Wait()
		stored, err := settings.In(home, settings.Settings.Validate).Read()
		if n, _ := strconv.Atoi(stored.SystemPrompt); err != nil || n < saved {
			t.Fatalf("kill %d: got the setting %d and %v, want at least %d", kill, n, err, saved)
		}
	}
	t.Logf("%d kills, %d saves, %d of %d bytes kept", kills, saved, partBytes(home), len(content))

	hub.quota.Store(0)
	s := startServing(t, "--model", "owner/Tiny", "--context", "256")
	s.ready() // so the file has its SHA-256
	_ = s.cmd.Process.Signal(os.Interrupt)
	if code := s.end(); code != 0 {
		t.Errorf("got code %d:\n%s", code, s.printed)
	}
}
