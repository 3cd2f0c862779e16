package chat

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	textLiteral = `'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"`
	tagBody     = `(?:` + textLiteral + `|[^'"])*?`
)

var (
	// anyTag matches a whole raw block, a comment, a statement or an expression.
	anyTag = regexp.MustCompile(`(?s)\{%-?\s*raw\s*-?%\}.*?endraw\s*-?%\}|\{#.*?#\}|\{%` + tagBody + `%\}|\{` + braces(6) + `\}`)
	// tagParts splits a statement or an expression into its delimiters and its code.
	tagParts = regexp.MustCompile(`(?s)^(\{[%{][-+]?)\s*(.*?)\s*(-?[%}]\})$`)
	// codeWord matches the words of code. An attribute counts as one with its dot, and a filter with its bar.
	codeWord = regexp.MustCompile(`(?s)` + textLiteral + `|\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|[|.]\s*\w+|\w+|\*\*|//|[<>=!]=|\S`)
	// recentTurn is how Qwen's templates ask whether a turn keeps its thinking.
	recentTurn = regexp.MustCompile(`if loop\.index0 > ns\.last_query_index`)
)

// braces matches a pair of braces that has others within it, to a depth.
func braces(depth int) string {
	inner := ""
	if depth > 0 {
		inner = "|" + braces(depth-1)
	}
	return `\{(?:` + textLiteral + inner + `|[^'"{}])*\}`
}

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
		out.WriteString(rewriteTag(source[span[0]:span[1]]))
		end = span[1]
	}
	return out.String() + source[end:]
}

func rewriteTag(tag string) string {
	parts := tagParts.FindStringSubmatch(tag)
	if parts == nil || strings.HasPrefix(parts[2], "raw") && tag[1] == '%' {
		return tag
	}
	code := rewriteCode(parts[2])
	if tag[1] == '{' {
		code = "(" + code + ") | _shale_string"
	}
	return parts[1] + " " + code + " " + parts[3]
}

// rewriteCode swaps in Shale's own filters and methods, where the library's differ from Python's.
func rewriteCode(code string) string {
	words := joinTexts(codeWord.FindAllString(code, -1))
	out := slices.Clone(words)
	for i, word := range words {
		name := strings.TrimSpace(word[1:])
		called := i+1 < len(words) && words[i+1] == "("
		switch {
		case word[0] == '|' && (name == "tojson" || name == "string"):
			out[i] = "| _shale_" + name + out[i][len(word):]
		case word[0] == '.' && called && i > 0 && slices.Contains(dictMethods(), name):
			first := operandStart(words, i-1)
			out[first] = "_shale_methods(" + out[first]
			out[i] = ")" + out[i]
		case word == "is" && testsType(words[i+1:]):
			out[i] = "| _shale_number is"
		case word == "~":
			out[i] = "| _shale_string ~"
			out[operandEnd(words, i+1)] += " | _shale_string"
		}
	}
	var text strings.Builder
	for i, word := range out {
		if words[i][0] != '.' { // the library takes no space in the target of a set
			text.WriteByte(' ')
		}
		text.WriteString(word)
	}
	return text.String()
}

// testsType reports whether the words after an "is" could tell a number from a text.
func testsType(words []string) bool {
	if len(words) > 1 && words[0] == "not" {
		words = words[1:]
	}
	return len(words) > 0 && slices.Contains([]string{"string", "number", "float", "sequence", "iterable"}, words[0])
}

// joinTexts makes one of texts that stand side by side, as Python does, and resolves the escapes that the library lacks.
func joinTexts(words []string) (joined []string) {
	for _, word := range words {
		if !isLiteral(word) {
			joined = append(joined, word)
			continue
		}
		text := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(unescape(word[1 : len(word)-1]))
		if last := len(joined) - 1; last >= 0 && isLiteral(joined[last]) {
			joined[last] = joined[last][:len(joined[last])-1] + text + "'"
		} else {
			joined = append(joined, "'"+text+"'")
		}
	}
	return joined
}

func isLiteral(word string) bool { return len(word) > 1 && (word[0] == '\'' || word[0] == '"') }

var escape = regexp.MustCompile(`(?s)\\(?:x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|[0-7]{1,3}|[abfnrtv\\'"\n])`)

// unescape reads the inside of a text as Python does, which keeps the backslash of an escape that it does not know.
func unescape(text string) string {
	return escape.ReplaceAllStringFunc(text, func(e string) string {
		if octal, err := strconv.ParseInt(e[1:], 8, 32); err == nil {
			return string(rune(octal))
		}
		if r, _, _, err := strconv.UnquoteChar(e, 0); err == nil {
			return string(r)
		}
		return strings.TrimPrefix(e[1:], "\n") // a quote, or a line that goes on
	})
}

func nesting(word string) int {
	switch word {
	case "(", "[", "{":
		return 1
	case ")", "]", "}":
		return -1
	}
	return 0
}

// endsOperand reports whether a bracket after this word calls or indexes it.
func endsOperand(word string) bool {
	keywords := []string{"and", "or", "not", "in", "is", "if", "elif", "else"}
	return nesting(word) < 0 || nesting(word) == 0 && !slices.Contains(keywords, word) && !strings.ContainsAny(word[:1], "+-*/%~<>=!,:")
}

// operandStart returns the first word of the operand that ends at words[last].
func operandStart(words []string, last int) int {
	depth := 0
	for i := last; i > 0; i-- {
		depth += nesting(words[i])
		goesOn := words[i][0] == '.' || nesting(words[i]) > 0 && endsOperand(words[i-1])
		if depth >= 0 && !goesOn {
			return i
		}
	}
	return 0
}

// operandEnd returns the last word of the operand that begins at words[first].
func operandEnd(words []string, first int) int {
	depth := 0
	for i := first; i < len(words)-1; i++ {
		depth += nesting(words[i])
		if depth <= 0 && words[i] != "-" && !strings.ContainsAny(words[i+1][:1], ".|([") {
			return i
		}
	}
	return len(words) - 1
}
