package cli

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"shale/app/watch"
)

// memoryCap is what a capped server and its children may take above what it holds once it is loaded.
const memoryCap = 1_000_000_000

// cappedServer is a `shale serve` that is killed when it passes its cap, as a control group would do.
type cappedServer struct {
	url       string
	pid       string
	loaded    int64        // its resident bytes after a first reply
	childPeak atomic.Int64 // the most that its children have held together
}

func startCapped(t *testing.T, args ...string) *cappedServer {
	t.Helper()
	useRuntime(t)
	cmd := exec.CommandContext(t.Context(), os.Args[0], append([]string{"serve", "--port", "0", "--cpu", "--threads", "1"}, args...)...)
	cmd.Env = append(os.Environ(), "SHALE_TEST_CHILD=1", "SHALE_API_KEY=", watch.OffVariable+"=1", "GOGC=", "GOMEMLIMIT=")
	stderr, err := cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var workers sync.WaitGroup
	t.Cleanup(func() {
		workers.Wait()
		_ = cmd.Wait() // the test's end has killed it
	})
	s := &cappedServer{pid: fmt.Sprint(cmd.Process.Pid)}
	address, printed := regexp.MustCompile(`http://127\.0\.0\.1:\d+/v1`), ""
	for lines := bufio.NewScanner(stderr); s.url == "" && lines.Scan(); {
		printed += lines.Text() + "\n"
		s.url = address.FindString(printed)
	}
	workers.Go(func() { _, _ = io.Copy(io.Discard, stderr) })
	if s.url == "" || s.send(t, load{path: chatPath, body: saying(`"Hi"`, "")}).said != "200" {
		t.Fatalf("Shale does not answer:\n%s", printed)
	}
	s.loaded = statusBytes(s.pid, "VmRSS")
	workers.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			children := s.childBytes()
			s.childPeak.Store(max(s.childPeak.Load(), children))
			if above := statusBytes(s.pid, "VmRSS") + children - s.loaded; above > memoryCap {
				t.Errorf("the server has taken %d MiB, and is killed", above>>20)
				_ = cmd.Process.Kill()
				return
			}
		}
	})
	return s
}

// statusBytes is 0 for a process that has gone.
func statusBytes(pid, field string) int64 {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	_, rest, _ := strings.Cut(string(status), field+":")
	var kiB int64
	_, _ = fmt.Sscan(rest, &kiB)
	return kiB << 10
}

func (s *cappedServer) childBytes() (bytes int64) {
	lists, _ := filepath.Glob("/proc/" + s.pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for _, child := range strings.Fields(string(children)) {
			// Until it has begun its own program, a child shows its parent's memory.
			if args, _ := os.ReadFile("/proc/" + child + "/cmdline"); len(args) > 0 && !strings.Contains(string(args), "serve") {
				bytes += statusBytes(child, "VmRSS")
			}
		}
	}
	return bytes
}

func (s *cappedServer) resetPeak(t *testing.T) {
	s.childPeak.Store(0)
	if err := os.WriteFile("/proc/"+s.pid+"/clear_refs", []byte("5"), 0); err != nil {
		t.Fatal(err)
	}
}

// peakAboveLoaded goes by the kernel's own mark, which misses no moment.
func (s *cappedServer) peakAboveLoaded(t *testing.T) int64 {
	above := statusBytes(s.pid, "VmHWM") + s.childPeak.Load() - s.loaded
	if above > memoryCap {
		t.Errorf("the server took %d MiB above its loaded size", above>>20)
	}
	return above
}
