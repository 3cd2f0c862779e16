package watch

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/pprof"
	"sync"
	"time"

	"shale/engine/modelfile"
)

const (
	// OffVariable runs the app in the process that was started, as a debugger needs.
	OffVariable = "SHALE_NO_WATCHER"
	// childVariable marks the child, and holds the State that it starts from.
	childVariable = "SHALE_WATCHED"

	// The child's own lines, among those of Go and the libraries.
	stateMark = "shale-state: "
	logMark   = "shale-log: "
	abortMark = "shale-abort: "
	quitMark  = "shale-quit"

	exitAborted  = 70
	exitOrphaned = 137
)

// State is what the next start needs to know, should the app crash now.
type State struct {
	Flags map[string]string // the settings that hold for this run alone, by key; nil at the first start
	Doing string            // such as "loading starter on CUDA"
	Safer Step              // the path to take
	Slept bool              // the PC has slept since the driver was loaded
	Files modelfile.Set     // of the model that is loading or loaded
}

// Link is the child's end.
type Link struct {
	// Start is the state that the last child left, and the path that this one takes.
	Start State

	mu   sync.Mutex // guards the fields below, and keeps what the watcher is told in order
	now  State
	told []byte
}

// Path is the one that this process has taken. A nil Link is on the usual one.
func (l *Link) Path() Step {
	if l == nil {
		return Usual
	}
	return l.Start.Safer
}

// Update changes what the watcher knows, and returns once that is sent. A nil Link does nothing.
func (l *Link) Update(change func(*State)) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.now)
	line, _ := json.Marshal(l.now) // it holds nothing that JSON lacks
	if !bytes.Equal(line, l.told) {
		l.told = line
		fmt.Fprintf(os.Stderr, "%s%s\n", stateMark, line)
	}
}

// Join returns a nil Link unless this process is a watcher's child. The context ends when the watcher asks the app to
// quit. The process ends with the watcher, at once, so that a kill leaves nothing behind.
func Join(ctx context.Context) (*Link, context.Context) {
	l := &Link{}
	if json.Unmarshal([]byte(os.Getenv(childVariable)), &l.Start) != nil {
		return nil, ctx
	}
	_ = os.Unsetenv(childVariable) // the name is valid
	debug.SetTraceback("all")
	ctx, quit := context.WithCancel(ctx)
	go func() {
		_, err := os.Stdin.Read(make([]byte, 1))
		if quit(); err == nil {
			_, _ = io.Copy(io.Discard, os.Stdin)
		}
		os.Exit(exitOrphaned)
	}()
	// Go dies without stacks of a fault in a library's own thread, unless the signal is wanted. That thread then
	// repeats its fault until the process ends.
	faults := make(chan os.Signal, 1)
	signal.Notify(faults, faultSignals()...)
	go func() { l.Abort(fmt.Sprintf("%v in a thread of a library or driver", <-faults)) }()
	return l, ctx
}

// Quitting says that the app is on its way out, so a crash from now on, as in a driver's teardown, is no reason to start
// it again. The watcher kills it unless it ends, or says this again, within quitPatience. A nil Link does nothing.
func (l *Link) Quitting() {
	if l != nil {
		fmt.Fprintln(os.Stderr, quitMark)
	}
}

// Write adds one line, with its line end, to the log.
func (l *Link) Write(line []byte) (int, error) {
	_, err := os.Stderr.Write(append([]byte(logMark), line...))
	return len(line), err
}

// Stalled ends the process, since nothing else frees a card from a pass or a load that does not return.
func (l *Link) Stalled(took time.Duration) {
	l.Abort(fmt.Sprintf("the model stalled, with no progress in %s", took))
}

// Abort ends the process as a crash, with the stacks of all goroutines. A nil Link does nothing.
func (l *Link) Abort(cause string) {
	if l != nil {
		fmt.Fprintf(os.Stderr, "%s%s\n", abortMark, cause)
		_ = pprof.Lookup("goroutine").WriteTo(os.Stderr, 2)
		os.Exit(exitAborted)
	}
}
