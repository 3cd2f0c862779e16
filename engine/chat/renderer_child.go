package chat

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"shale/engine/jsontree"
	"shale/internal/units"
)

const rendererFlag = "--template-renderer"

// The limits of one renderer. The memory is what it may take beyond what it has at its start.
const (
	rendererBytes      = 384 * units.MiB
	rendererStackBytes = 16 * units.MiB
)

// renderJob is one run of a template.
type renderJob struct {
	Source     string
	Names      *jsontree.Value // an object of all that the template is told
	Seam       string
	InputBytes int // about the size of Source and Names
}

// renderResult has a text, or says why there is none.
type renderResult struct {
	Text    string
	Failure string
	Refused bool // the failure is the template's own raise_exception
}

//nolint:gochecknoinits // Every program that has templates must be able to be their renderer, and so every test binary.
func init() {
	if len(os.Args) == 2 && os.Args[1] == rendererFlag {
		serveRenderJobs()
	}
}

// serveRenderJobs ends the process once its parent has gone. Its first result answers no job, and says
// whether it is ready.
func serveRenderJobs() {
	jobs, results := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	debug.SetMaxStack(rendererStackBytes)
	debug.SetMemoryLimit(rendererBytes / 4) // so that garbage does not count against the template
	result := newRenderResult("", limitMemory(rendererBytes))
	var templates compiler
	for results.Encode(result) == nil {
		if len(result.Text) > units.MiB {
			debug.FreeOSMemory()
		}
		var job renderJob
		if jobs.Decode(&job) != nil {
			break
		}
		orphaned := time.AfterFunc(2*mostRenderTime, func() { os.Exit(0) }) // for a parent that dies before it can end an endless loop
		result = newRenderResult(templates.evaluate(job))
		orphaned.Stop()
	}
	os.Exit(0)
}

func newRenderResult(text string, err error) renderResult {
	if words, ok := errors.AsType[refusal](err); ok {
		return renderResult{Failure: fmt.Sprintf("%.1000s", words), Refused: true}
	}
	if err != nil {
		return renderResult{Failure: fmt.Sprintf("%.1000s", err)}
	}
	return renderResult{Text: text}
}
