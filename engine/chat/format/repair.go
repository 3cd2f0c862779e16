package format

import (
	"fmt"
	"strings"

	"shale/engine/jsontree"
)

// ParseLoosely reads JSON as a model writes it, or returns nil.
func ParseLoosely(text string) *jsontree.Value {
	v, err := jsontree.ParseWhole(text)
	if err != nil {
		v, _ = jsontree.ParseWhole(repair(text))
	}
	return v
}

var pythonWords = [][2]string{{"True", "true"}, {"False", "false"}, {"None", "null"}}

// repair mends the slips in JSON that leave no doubt of what was meant: Python's spelling, raw control characters and
// stray backslashes in strings, and a last comma. It closes no bracket, since anything may be missing before that. The
// result need not be valid.
func repair(text string) string {
	var out []byte
	for text != "" {
		size := 1
		switch c := text[0]; c {
		case '"', '\'':
			out, size = appendString(out, text)
		case ',':
			if rest := strings.TrimLeft(text[1:], spaces); rest == "" || (rest[0] != '}' && rest[0] != ']') {
				out = append(out, c)
			}
		default:
			word := text[:1]
			for _, pair := range pythonWords {
				if strings.HasPrefix(text, pair[0]) {
					word, size = pair[1], len(pair[0])
				}
			}
			out = append(out, word...)
		}
		text = text[size:]
	}
	return string(out)
}

// appendString mends the string that text begins with, and returns its length. One that never ends stays open. So does
// one with both a stray backslash and an escape, as in "C:\dir\new": that may be no escape either.
func appendString(out []byte, text string) ([]byte, int) {
	out = append(out, '"')
	stray, escapes := false, false
	for i := 1; i < len(text); i++ {
		switch c, next := text[i], text[i+1:min(i+2, len(text))]; {
		case c == text[0] && stray && escapes:
			return out, len(text)
		case c == text[0]:
			return append(out, '"'), i + 1
		case c == '\\' && next == "'":
			out = append(out, '\'')
			i++
		case c == '\\' && (strings.ContainsAny(next, `"\/bfnrt`) || isUnicodeEscape(text[i:])):
			escapes = escapes || next != `"`
			out = append(out, c, next[0])
			i++
		case c == '\\' || c == '"':
			stray = stray || c == '\\'
			out = append(out, '\\', c)
		case c < ' ':
			out = fmt.Appendf(out, `\u%04x`, c)
		default:
			out = append(out, c)
		}
	}
	return out, len(text)
}

func isUnicodeEscape(text string) bool {
	return len(text) >= 6 && text[1] == 'u' && strings.Trim(text[2:6], "0123456789abcdefABCDEF") == ""
}
