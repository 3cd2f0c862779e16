package jsontree

import (
	"fmt"
	"strings"
)

// Style is a layout of JSON text.
type Style struct {
	Comma, Colon string
	Indent       string // if set, each member gets a line
}

// String writes v as Python's json.dumps does, which is how models saw JSON in training.
func (v *Value) String() string { return v.Format(Style{Comma: ", ", Colon: ": "}) }

// Format writes v in a style.
func (v *Value) Format(style Style) string { return string(v.appendTo(nil, style, 0)) }

func (v *Value) appendTo(out []byte, style Style, depth int) []byte {
	brackets := "[]"
	switch v.Kind {
	case Null, Bool, Number:
		return append(out, v.Text...)
	case String:
		return appendQuoted(out, v.Text)
	case Object:
		brackets = "{}"
	case Array:
	}
	out = append(out, brackets[0])
	for i, item := range v.Items {
		if i > 0 {
			out = append(out, style.Comma...)
		}
		out = style.appendLine(out, depth+1)
		if v.Kind == Object {
			out = append(appendQuoted(out, v.Keys[i]), style.Colon...)
		}
		out = item.appendTo(out, style, depth+1)
	}
	if len(v.Items) > 0 {
		out = style.appendLine(out, depth)
	}
	return append(out, brackets[1])
}

func (s Style) appendLine(out []byte, depth int) []byte {
	if s.Indent == "" {
		return out
	}
	return append(append(out, '\n'), strings.Repeat(s.Indent, depth)...)
}

// Quote writes text as a JSON string, escaping only what must be.
func Quote(text string) string { return string(appendQuoted(nil, text)) }

func appendQuoted(out []byte, text string) []byte {
	const special, letters = "\"\\\n\r\t\b\f", `"\nrtbf`
	out = append(out, '"')
	for _, c := range []byte(text) {
		if c >= ' ' && c != '"' && c != '\\' {
			out = append(out, c)
		} else if i := strings.IndexByte(special, c); i >= 0 {
			out = append(out, '\\', letters[i])
		} else {
			out = fmt.Appendf(out, `\u%04x`, c)
		}
	}
	return append(out, '"')
}
