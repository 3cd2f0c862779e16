package chat

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ardanlabs/jinja"

	"shale/internal/units"
)

// compiler evaluates templates within a renderer, and keeps the last one compiled.
type compiler struct {
	source   string
	compiled *jinja.Template
}

// evaluate runs a template with the surroundings that transformers gives it.
func (c *compiler) evaluate(job renderJob) (text string, err error) {
	defer catch(&err)
	if c.compiled == nil || c.source != job.Source {
		c.source, c.compiled = job.Source, nil
		c.compiled, err = jinja.Compile(prepare(job.Source))
		if err != nil {
			return "", err
		}
	}
	names := toJinja(job.Names, func(text string) string { return text }).AsDict().Data
	names["raise_exception"] = function("raise_exception", raise)
	names["strftime_now"] = function("strftime_now", strftimeNow)
	names["range"] = function("range", numbers)
	names["_shale_string"] = function("string", toText)
	names["_shale_number"] = function("number", asNumber)
	names["_shale_methods"] = function("methods", withMethods)
	names["_shale_tojson"] = jinja.NewCallable("tojson", func(args []jinja.Value, named map[string]jinja.Value) (jinja.Value, error) {
		return toJSON(args, named, job.Seam), nil
	})
	text, err = c.compiled.RenderValues(names)
	if len(text) > units.MiB+8*job.InputBytes {
		return "", errors.New("it writes far more text than the conversation holds")
	}
	return strings.ReplaceAll(text, spelled, ""), err
}

func catch(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("%v", p)
	}
}

// function wraps a Go function for templates. Wrong arguments panic in it, which run reports as an error.
func function(name string, f func([]jinja.Value) (jinja.Value, error)) jinja.Value {
	return jinja.NewCallable(name, func(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
		return f(args)
	})
}
