package chat

import (
	"regexp"
	"strings"
)

const tagBody = `(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^'"])*?`

var (
	// anyTag matches a whole raw block, a comment, a statement or an expression.
	anyTag = regexp.MustCompile(`(?s)\{%-?\s*raw\s*-?%\}.*?endraw\s*-?%\}|\{#.*?#\}|\{%` + tagBody + `%\}|\{\{` +
		tagBody + `\}\}`)
	// macroTag matches the tag that opens a macro, with its closing delimiter apart.
	macroTag = regexp.MustCompile(`(?s)^(\{%-?\s*macro\s.*\))\s*(-?%\})$`)
)

// emptyText renders as nothing, yet the library takes it for text.
const emptyText = " {#- -#} "

// prepare rewrites a template so that the library renders it as Python's Jinja does.
func prepare(source string) string {
	// Python reads every line ending as \n and drops the last one.
	source = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(source, "\ufeff"))
	source = strings.TrimSuffix(source, "\n")

	var out strings.Builder
	end := 0
	for _, span := range anyTag.FindAllStringIndex(source, -1) {
		out.WriteString(source[end:span[0]])
		if end == span[0] {
			// A tag trims the nearest text. The library looks for it past other tags, unless some lies between.
			out.WriteString(emptyText)
		}
		// The library has no recursion limit, so each macro begins by checking the stack.
		out.WriteString(macroTag.ReplaceAllString(source[span[0]:span[1]],
			"${1} %}"+emptyText+"{% set _shale = _shale_check_stack() ${2}"))
		end = span[1]
	}
	return out.String() + source[end:]
}
