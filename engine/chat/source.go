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
	// tagParts splits a statement or an expression into its delimiters and its code.
	tagParts = regexp.MustCompile(`(?s)^(\{[%{][-+]?)\s*(.*?)\s*(-?[%}]\})$`)
	// assignment splits a set statement that has a value.
	assignment = regexp.MustCompile(`(?s)^(set\s+[\w.]+\s*=)(.*)$`)
	firstWord  = regexp.MustCompile(`^\w*`)
	// codeWord matches the words of code, but for white space. A filter's name counts as one with its bar.
	codeWord = regexp.MustCompile(`(?s)'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[|.]\s*\w+|\w+|\*\*|\S`)
	// recentTurn is how Qwen's templates ask whether a turn keeps its thinking.
	recentTurn = regexp.MustCompile(`if loop\.index0 > ns\.last_query_index`)
)

// emptyText renders as nothing, yet the library takes it for text.
const emptyText = " {#- -#} "

// prepare rewrites a template so that the library renders it as Python's Jinja does.
func prepare(source string) string {
	// Python reads every line ending as \n and drops the last one.
	source = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(source, "\ufeff"))
	source = strings.TrimSuffix(source, "\n")
	if !strings.Contains(source, "preserve_thinking") {
		// These drop past thinking once the user speaks again, which changes the prompt far from its end.
		source = recentTurn.ReplaceAllString(source, "if preserve_thinking or loop.index0 > ns.last_query_index")
	}

	var out strings.Builder
	end := 0
	for _, span := range anyTag.FindAllStringIndex(source, -1) {
		out.WriteString(source[end:span[0]])
		if end == span[0] {
			// A tag trims the nearest text. The library looks for it past other tags, unless some lies between.
			out.WriteString(emptyText)
		}
		out.WriteString(guard(source[span[0]:span[1]]))
		end = span[1]
	}
	return out.String() + source[end:]
}

// guard makes a tag draw on the run's budget, since the library has no limits of its own.
func guard(tag string) string {
	parts := tagParts.FindStringSubmatch(tag)
	if parts == nil {
		return tag
	}
	opener, code, closer := parts[1]+" ", guardCode(parts[2]), " "+parts[3]
	if tag[1] == '{' {
		return opener + "(" + code + ") | _shale_show" + closer
	}
	if set := assignment.FindStringSubmatch(code); set != nil {
		return opener + set[1] + " (" + set[2] + ") | _shale_keep" + closer
	}
	switch firstWord.FindString(code) {
	case "raw":
		return tag
	case "macro":
		return opener + code + " %}" + emptyText + "{% set _shale = _shale_macro()" + closer
	case "for":
		return opener + code + " %}" + emptyText + "{% set _shale = _shale_step()" + closer
	}
	return opener + code + closer
}

// guardCode passes the operands of what can make a value grow through the budget, and swaps in Shale's own filters.
func guardCode(code string) string {
	spans := codeWord.FindAllStringIndex(code, -1)
	words, after := make([]string, len(spans)), make([]string, len(spans))
	for i, span := range spans {
		words[i] = code[span[0]:span[1]]
	}
	var out strings.Builder
	end := 0
	for i, word := range words {
		out.WriteString(code[end:spans[i][0]])
		end = spans[i][1]
		switch filter := strings.TrimSpace(word[1:]); {
		case word == "*":
			out.WriteString("| _shale_factor *")
			after[operandEnd(words, i+1)] = " | _shale_factor"
		case word == "~" || word == "+":
			out.WriteString("| _shale_show " + word)
			after[operandEnd(words, i+1)] = " | _shale_show"
		case word[0] == '|' && (filter == "tojson" || filter == "string"):
			out.WriteString("| _shale_show | _shale_" + filter)
		case word[0] == '|' && (filter == "join" || filter == "trim"):
			out.WriteString("| _shale_show " + word)
		default:
			out.WriteString(word)
		}
		out.WriteString(after[i])
	}
	return out.String()
}

// operandEnd returns the last word of the operand that begins at words[first].
func operandEnd(words []string, first int) int {
	depth := 0
	for i := first; i < len(words)-1; i++ {
		switch words[i] {
		case "(", "[", "{":
			depth++
		case ")", "]", "}":
			depth--
		case "-":
			continue
		}
		if depth <= 0 && !strings.ContainsAny(words[i+1][:1], `.|(['"`) {
			return i
		}
	}
	return len(words) - 1
}
