package chat

import (
	"errors"
	"fmt"
	"runtime/debug"

	"shale/engine/chat/internal/pyjinja"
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

// compiler keeps the last template that a renderer has compiled.
type compiler struct {
	source   string
	compiled *pyjinja.Template
}

func (c *compiler) evaluate(job renderJob) (text string, err error) {
	if c.compiled == nil || c.source != job.Source {
		c.source = job.Source
		c.compiled, err = pyjinja.Compile(job.Source)
		if err != nil {
			return "", err
		}
	}
	text, err = c.compiled.Render(job.Names, job.Seam)
	if len(text) > units.MiB+8*job.InputBytes {
		return "", errors.New("it writes far more text than the conversation holds")
	}
	return text, err
}

func newRenderResult(text string, err error) renderResult {
	if words, ok := errors.AsType[pyjinja.Refusal](err); ok {
		return renderResult{Failure: fmt.Sprintf("%.1000s", words), Refused: true}
	}
	if err != nil {
		return renderResult{Failure: fmt.Sprintf("%.1000s", err)}
	}
	return renderResult{Text: text}
}
