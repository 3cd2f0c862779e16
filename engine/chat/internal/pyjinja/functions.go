package pyjinja

import (
	"regexp"
	"time"

	"github.com/ardanlabs/jinja"
)

func functions() map[string]builtin {
	return map[string]builtin{
		"raise_exception": {"", func(c call) value { panic(Refusal(c.text(0))) }},
		"strftime_now":    {"", strftimeNow},
		"range":           {"stop step", numbers},
	}
}

var dateDirective = regexp.MustCompile(`%-?.`)

// strftimeNow formats each directive alone, since Go would take a literal "1" or "Jan" in a layout for a field.
func strftimeNow(c call) value {
	layouts := map[string]string{
		"%Y": "2006", "%y": "06", "%m": "01", "%-m": "1", "%B": "January", "%b": "Jan", "%d": "02", "%-d": "2",
		"%e": "_2", "%j": "002", "%A": "Monday", "%a": "Mon", "%H": "15", "%I": "03", "%-I": "3", "%M": "04",
		"%S": "05", "%p": "PM", "%F": time.DateOnly, "%T": time.TimeOnly, "%Z": "MST", "%z": "-0700", "%%": "%",
	}
	now := time.Now()
	return jinja.NewString(dateDirective.ReplaceAllStringFunc(c.text(0), func(directive string) string {
		if layouts[directive] == "" {
			fail("it writes a date with %q, which Shale lacks", directive)
		}
		return now.Format(layouts[directive])
	}))
}

// numbers is range, with the limit of Jinja's sandbox.
func numbers(c call) value {
	const most = 100_000
	start, stop, step := 0, int(c.args[0].AsInt()), c.integer(2, 1)
	if c.has(1) {
		start, stop = stop, c.integer(1, 0)
	}
	var list []value
	for i := start; (step >= 0 && i < stop) || (step < 0 && i > stop); i += step {
		if len(list) == most {
			fail("it asks for too long a range")
		}
		list = append(list, jinja.NewInt(int64(i)))
	}
	return jinja.NewList(list)
}
