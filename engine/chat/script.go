package chat

import (
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"time"

	"github.com/ardanlabs/jinja"

	"shale/units"
)

// Limits on a template. It comes with a downloaded file, and Go cannot recover from a full stack or heap.
const (
	maxSourceBytes = 256 * units.KiB
	maxStackFrames = 2000
	maxRangeItems  = 100_000 // as in Python's sandbox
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

// run renders messages as they are. An empty effortWord leaves reasoning_effort undefined.
func (s *script) run(messages []Message, effort Effort, effortWord string) (text string, err error) {
	defer catch(&err)
	names := map[string]jinja.Value{
		"messages":              messageList(messages),
		"add_generation_prompt": jinja.NewBool(true),
		"bos_token":             jinja.NewString(s.bos),
		"eos_token":             jinja.NewString(s.eos),
		"tools":                 jinja.None(),
		"documents":             jinja.None(),
		"raise_exception":       function("raise_exception", raise),
		"strftime_now":          function("strftime_now", strftimeNow),
		"range":                 function("range", boundedRange),
		"_shale_check_stack":    function("_shale_check_stack", checkStack),
	}
	if effort != EffortDefault {
		names["enable_thinking"] = jinja.NewBool(effort != EffortOff)
	}
	if effortWord != "" {
		names["reasoning_effort"] = jinja.NewString(effortWord)
	}
	return s.compiled.RenderValues(names)
}

func catch(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("%v", p)
	}
}

func messageList(messages []Message) jinja.Value {
	items := make([]jinja.Value, len(messages))
	for i, m := range messages {
		items[i] = jinja.NewDict()
		fields := items[i].AsDict()
		fields.Set("role", jinja.NewString(string(m.Role)))
		fields.Set("content", jinja.NewString(m.Text))
		if m.Role == Assistant && m.Thinking != "" {
			fields.Set("reasoning_content", jinja.NewString(m.Thinking))
		}
	}
	return jinja.NewList(items)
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

func checkStack([]jinja.Value) (jinja.Value, error) {
	var frame [1]uintptr
	if runtime.Callers(maxStackFrames, frame[:]) > 0 {
		return jinja.None(), errors.New("its macros call each other without end")
	}
	return jinja.None(), nil
}

func boundedRange(args []jinja.Value) (jinja.Value, error) {
	start, stop, step := int64(0), args[0].AsInt(), int64(1)
	if len(args) > 1 {
		start, stop = stop, args[1].AsInt()
	}
	if len(args) > 2 {
		step = args[2].AsInt()
	}
	var items []jinja.Value
	for i := start; (step >= 0 && i < stop) || (step < 0 && i > stop); i += step {
		if len(items) == maxRangeItems {
			return jinja.None(), fmt.Errorf("it counts through more than %s numbers", units.Count(maxRangeItems))
		}
		items = append(items, jinja.NewInt(i))
	}
	return jinja.NewList(items), nil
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
