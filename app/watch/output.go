package watch

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

const (
	mostLineBytes  = 16 << 10
	leadLines      = 150 // of the log, before a crash's stacks
	mostStackBytes = 2 << 20
)

// output sorts the lines of a child's standard error. One goroutine uses it at a time.
type output struct {
	user  io.Writer
	log   log
	state State
	// quitting is set by the child's first word that it quits, and quits gets a value for each. It may be nil.
	quitting bool
	quits    chan struct{}

	partial []byte
	logged  []byte // not yet in the file
	lead    []string
	stacks  []byte
	cause   string
	causeAt time.Time
}

func (o *output) Write(data []byte) (int, error) {
	for line := range bytes.Lines(data) {
		o.partial = append(o.partial, line...)
		if line[len(line)-1] == '\n' || len(o.partial) > mostLineBytes {
			o.endLine()
		}
	}
	o.writeLog()
	return len(data), nil
}

func (o *output) flush() {
	if len(o.partial) > 0 {
		o.endLine()
	}
	o.writeLog()
}

func (o *output) writeLog() {
	o.log.append(o.logged)
	o.logged = o.logged[:0]
}

func (o *output) endLine() {
	line := strings.TrimRight(string(o.partial), "\r\n")
	o.partial = o.partial[:0]
	// A library may have left its line open.
	if i := strings.Index(line, "shale-"); i > 0 && slices.ContainsFunc([]string{stateMark, logMark, abortMark, quitMark}, func(mark string) bool {
		return strings.HasPrefix(line[i:], mark)
	}) {
		o.foreign(line[:i])
		line = line[i:]
	}
	var state State
	if text, ok := strings.CutPrefix(line, stateMark); ok && json.Unmarshal([]byte(text), &state) == nil {
		o.state = state
	} else if text, ok := strings.CutPrefix(line, logMark); ok {
		if !listsTensor(text) {
			o.keep(text)
		}
	} else if text, ok := strings.CutPrefix(line, abortMark); ok {
		o.cause, o.causeAt = text, time.Now()
		o.keep(stamped(text))
	} else if line == quitMark {
		o.quitting = true
		select {
		case o.quits <- struct{}{}:
		default:
		}
	} else {
		o.foreign(line)
	}
}

// listsTensor knows the lines of which llama.cpp logs thousands at each load. They would push all else out of the log.
func listsTensor(line string) bool {
	return strings.Contains(line, "create_tensor: loading tensor") || strings.Contains(line, "llama_graph_n_input_tensors:")
}

// foreign passes a line on to the user, but for Go's stacks, which only the dump gets.
func (o *output) foreign(line string) {
	if len(o.stacks) > 0 || strings.HasPrefix(line, "goroutine ") && strings.HasSuffix(line, "]:") {
		if len(o.stacks) < mostStackBytes {
			o.stacks = append(append(o.stacks, line...), '\n')
		}
	} else if line != "" {
		fmt.Fprintln(o.user, line)
		o.keep(stamped(line))
		if o.recentCause() == "" && namesCause(line) {
			o.cause, o.causeAt = line, time.Now()
		}
	}
}

// recentCause passes over a complaint that the app has outlived.
func (o *output) recentCause() string {
	if time.Since(o.causeAt) > time.Minute {
		return ""
	}
	return o.cause
}

func namesCause(line string) bool {
	return strings.HasPrefix(line, "SIG") || slices.ContainsFunc([]string{"Exception 0x", "panic: ", "GGML_ASSERT", "what():", "CUDA error", "ROCm error", "fatal error"},
		func(sign string) bool { return strings.Contains(line, sign) })
}

func (o *output) keep(line string) {
	o.logged = append(append(o.logged, line...), '\n')
	if o.lead = append(o.lead, line); len(o.lead) > leadLines {
		o.lead = o.lead[1:]
	}
}

// say tells the user and the log.
func (o *output) say(text string) {
	fmt.Fprintln(o.user, text)
	o.log.note("%s", text)
}

func (o *output) crash(end ending) Crash {
	cause := fmt.Sprintf("%.200s", strings.Trim(cmp.Or(o.recentCause(), end.how), " ."))
	return Crash{Time: time.Now(), Cause: cause, How: end.how, Doing: o.state.Doing, Slept: o.state.Slept, Step: o.state.Safer}
}

// text is the last of the log, and the stacks.
func (o *output) text() string { return strings.Join(o.lead, "\n") + "\n\n" + string(o.stacks) }
