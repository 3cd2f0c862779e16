package chat

import (
	"fmt"
	"slices"
	"strings"
)

// repair mends the slips in JSON that leave no doubt of what was meant: Python's spelling, raw control characters
// and stray backslashes in strings, a last comma, and brackets left open. The result need not be valid.
func repair(text string) string {
	var out, open []byte
	for text != "" {
		c, size := text[0], 1
		switch c {
		case '"', '\'':
			out, size = appendString(out, text)
		case '{', '[':
			out, open = append(out, c), append(open, c+'}'-'{')
		case '}', ']':
			out, open = append(out, c), open[:max(0, len(open)-1)]
		case ',':
			if rest := strings.TrimLeft(text[1:], spaces); rest != "" && rest[0] != '}' && rest[0] != ']' {
				out = append(out, c)
			}
		default:
			word := text[:1]
			for _, pair := range [][2]string{{"True", "true"}, {"False", "false"}, {"None", "null"}} {
				if strings.HasPrefix(text, pair[0]) {
					word, size = pair[1], len(pair[0])
				}
			}
			out = append(out, word...)
		}
		text = text[size:]
	}
	slices.Reverse(open)
	return string(append(out, open...))
}

// appendString mends the string that text begins with, and returns its length. One that never ends stays open.
func appendString(out []byte, text string) ([]byte, int) {
	out = append(out, '"')
	for i := 1; i < len(text); i++ {
		switch c, next := text[i], text[i+1:min(i+2, len(text))]; {
		case c == text[0]:
			return append(out, '"'), i + 1
		case c == '\\' && next == "'":
			out, i = append(out, '\''), i+1
		case c == '\\' && (strings.ContainsAny(next, `"\/bfnrt`) || isUnicodeEscape(text[i:])):
			out, i = append(out, c, next[0]), i+1
		case c == '\\' || c == '"':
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
