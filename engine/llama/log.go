package llama

import (
	"cmp"
	"context"
	"log/slog"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	yzma "github.com/hybridgroup/yzma/pkg/llama"

	"shale/internal/units"
)

// Allocation is a buffer that llama.cpp took.
type Allocation struct {
	Where string // a device's Name, or a kind of host memory
	Use   string // "model", "compute", "output", or a kind of state such as "KV" or "RS"
	Bytes int64
}

// logWatcher reads llama.cpp's log, the only place where its C interface gives reasons and buffer sizes.
type logWatcher struct {
	sizeLine *regexp.Regexp

	mu         sync.Mutex             // llama.cpp logs from any thread
	recordings map[uintptr]*recording // by thread
}

// recording is what one call has logged.
type recording struct {
	firstError  string // later ones only repeat that the call failed
	allocations []Allocation
}

const levelError = 4 // GGML_LOG_LEVEL_ERROR

func newLogWatcher() *logWatcher {
	return &logWatcher{sizeLine: regexp.MustCompile(`: +(\S+) +(.+) buffer size = +([0-9.]+) MiB`), recordings: map[uintptr]*recording{}}
}

func watchLog() *logWatcher {
	w := newLogWatcher()
	// void (*ggml_log_callback)(enum ggml_log_level level, const char * text, void * user_data)
	yzma.LogSet(purego.NewCallback(func(level uintptr, text *byte, _ uintptr) uintptr {
		n := 0
		for *(*byte)(unsafe.Add(unsafe.Pointer(text), n)) != 0 {
			n++
		}
		w.read(int32(level), strings.TrimSpace(string(unsafe.Slice(text, n))))
		return 0
	}))
	return w
}

func (w *logWatcher) read(level int32, line string) {
	if len(line) > 1 {
		slog.Log(context.Background(), slog.LevelDebug, line, "from", "llama.cpp")
	}
	thread := currentThread()
	w.mu.Lock()
	defer w.mu.Unlock()
	r := w.recordings[thread]
	if r == nil {
		return
	}
	if level == levelError {
		r.firstError = cmp.Or(r.firstError, line)
	}
	if !strings.Contains(line, "buffer size") { // the pattern is slow, and a new context logs thousands of lines
		return
	}
	if m := w.sizeLine.FindStringSubmatch(line); m != nil {
		mib, _ := strconv.ParseFloat(m[3], 64)
		r.allocations = append(r.allocations, Allocation{Where: m[1], Use: m[2], Bytes: int64(mib * units.MiB)})
	}
}

// record returns why a call of llama.cpp has failed, if it has, and the buffers that it took. All models share the log, and
// one may compute or grow while another loads, so only the lines of the call's own thread count.
func (w *logWatcher) record(call func()) (reason string, allocations []Allocation) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	thread := currentThread()
	r := &recording{}
	w.mu.Lock()
	w.recordings[thread] = r
	w.mu.Unlock()

	call()

	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.recordings, thread)
	return plainReason(r.firstError), r.allocations
}

func plainReason(reason string) string {
	if function, rest, ok := strings.Cut(reason, ": "); ok && !strings.Contains(function, " ") {
		reason = rest
	}
	reason = strings.TrimRight(strings.TrimPrefix(reason, "error loading model: "), ".")
	if reason == "" {
		reason = "it gives no reason"
	}
	return reason
}

func outOfMemory(reason string) bool {
	reason = strings.ToLower(reason)
	return strings.Contains(reason, "alloc") || strings.Contains(reason, "out of memory")
}
