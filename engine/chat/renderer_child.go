package chat

import (
	"errors"
	"fmt"
	"runtime/debug"

	"shale/engine/jsontree"
	"shale/internal/units"
)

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
func init() { renderers.Serve(prepareRenderer, freeAfterLongText) }

func prepareRenderer() (func(renderJob) renderResult, error) {
	debug.SetMaxStack(rendererStackBytes)
	debug.SetMemoryLimit(rendererBytes / 4) // so that garbage does not count against the template
	var templates compiler
	return func(job renderJob) renderResult { return newRenderResult(templates.evaluate(job)) }, nil
}

func freeAfterLongText(result renderResult) {
	if len(result.Text) > units.MiB {
		debug.FreeOSMemory()
	}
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
