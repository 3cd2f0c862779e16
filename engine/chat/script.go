package chat

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"time"

	"github.com/ardanlabs/jinja"

	"shale/units"
)

// script is a compiled Jinja template with the surroundings that transformers gives it.
type script struct {
	source   string
	bos, eos string
	compiled *jinja.Template
}

// refusal is the message of a template's own raise_exception.
type refusal string

func (r refusal) Error() string { return string(r) }

func compile(source string, v Vocabulary) (s *script, err error) {
	defer catch(&err)
	if len(source) > maxSourceBytes {
		return nil, fmt.Errorf("it is larger than %s", units.Bytes(maxSourceBytes))
	}
	compiled, err := jinja.Compile(prepare(source))
	if err != nil {
		return nil, err
	}
	return &script{source: source, bos: v.BOS, eos: v.EOS, compiled: compiled}, nil
}

// run renders a conversation, given as the names that the template reads.
func (s *script) run(given map[string]jinja.Value) (text string, err error) {
	defer catch(&err)
	inputBytes := 0
	for _, v := range given {
		inputBytes += weigh(v, units.GiB, 0)
	}
	b := newBudget(inputBytes, given["messages"].AsList().Len())
	names := map[string]jinja.Value{"tools": jinja.None(), "documents": jinja.None()}
	maps.Copy(names, given)
	maps.Copy(names, map[string]jinja.Value{
		"add_generation_prompt": jinja.NewBool(true),
		"bos_token":             jinja.NewString(s.bos),
		"eos_token":             jinja.NewString(s.eos),
		"raise_exception":       function("raise_exception", raise),
		"strftime_now":          function("strftime_now", strftimeNow),
		"range":                 function("range", b.numbers),
		"_shale_step":           function("step", b.step),
		"_shale_macro":          function("macro", b.enterMacro),
		"_shale_keep":           function("keep", b.keep),
		"_shale_show":           function("show", b.show),
		"_shale_factor":         function("factor", b.factor),
		"_shale_string":         function("string", toText),
		"_shale_tojson":         jinja.NewCallable("tojson", toJSON),
	})
	text, err = s.compiled.RenderValues(names)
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

func raise(args []jinja.Value) (jinja.Value, error) {
	return jinja.None(), refusal(args[0].AsString())
}

var dateDirective = regexp.MustCompile(`%-?.`)

// strftimeNow formats each directive alone. The library's version hands the whole format to Go, which takes a
// literal "1" or "Jan" in it for a field.
func strftimeNow(args []jinja.Value) (jinja.Value, error) {
	layouts := map[string]string{
		"%Y": "2006", "%y": "06", "%m": "01", "%-m": "1", "%B": "January", "%b": "Jan", "%d": "02", "%-d": "2",
		"%e": "_2", "%j": "002", "%A": "Monday", "%a": "Mon", "%H": "15", "%I": "03", "%-I": "3", "%M": "04",
		"%S": "05", "%p": "PM", "%F": time.DateOnly, "%T": time.TimeOnly, "%Z": "MST", "%z": "-0700", "%%": "%",
	}
	now := time.Now()
	return jinja.NewString(dateDirective.ReplaceAllStringFunc(args[0].AsString(), func(directive string) string {
		if layout, ok := layouts[directive]; ok {
			return now.Format(layout)
		}
		return directive
	})), nil
}
