package pyjinja

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/ardanlabs/jinja"

	"shale/engine/jsontree"
)

// str writes a value as Python prints it.
func str(v value) string {
	switch {
	case v.IsString():
		return strings.TrimPrefix(v.AsString(), spelled)
	case v.IsUndefined():
		return ""
	}
	return repr(v)
}

// repr writes a value as Python shows it within a list.
func repr(v value) string {
	var parts []string
	switch {
	case isText(v):
		return reprText(v.AsString())
	case v.IsString():
		return str(v)
	case v.IsFloat():
		return reprFloat(v.AsFloat())
	case v.IsList():
		for _, item := range v.AsList().Items {
			parts = append(parts, repr(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case v.IsDict():
		for _, key := range v.AsDict().Keys {
			parts = append(parts, repr(jinja.NewString(key))+": "+repr(v.AsDict().Data[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return v.String()
}

func reprFloat(f float64) string {
	if size := math.Abs(f); f != 0 && (size < 1e-4 || size >= 1e16) {
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	text := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

func reprText(text string) string {
	quote := '\''
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		quote = '"'
	}
	var out strings.Builder
	for _, r := range text {
		switch place := strings.IndexRune("\n\r\t", r); {
		case r == quote || r == '\\':
			out.WriteString(`\` + string(r))
		case place >= 0:
			out.WriteString(`\` + "nrt"[place:place+1])
		case r <= 0xFF && !strconv.IsPrint(r):
			fmt.Fprintf(&out, `\x%02x`, r)
		case r <= 0xFFFF && !strconv.IsPrint(r):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
	}
	return string(quote) + out.String() + string(quote)
}

// toJSON is the tojson filter of transformers.
func toJSON(c call) value {
	// A zero byte is escaped in every string, and so can stand for an indent, even an empty one.
	style, indent := jsontree.Style{Comma: ", ", Colon: ": "}, ""
	if c.has(2) {
		style.Comma, style.Indent, indent = ",", "\x00", indentation(c.arg(2))
	}
	if pair := items(c.arg(3)); pair != nil {
		style.Comma, style.Colon = str(pair[0]), str(pair[1])
	}
	tree := fromJinja(c.arg(0))
	if c.flag(4) {
		sortKeys(tree, c.seam)
	}
	text := strings.ReplaceAll(tree.Format(style), "\x00", indent)
	if c.flag(1) {
		text = toASCII(text, c.seam)
	}
	return jinja.NewString(text)
}

func indentation(width value) string {
	if width.IsInt() {
		return strings.Repeat(" ", int(max(0, width.AsInt())))
	}
	return str(width)
}

func sortKeys(v *jsontree.Value, seam string) {
	for _, item := range v.Items {
		sortKeys(item, seam)
	}
	members := map[string]*jsontree.Value{}
	for i, key := range v.Keys {
		members[key] = v.Items[i]
	}
	v.Keys = slices.SortedFunc(slices.Values(v.Keys), func(a, b string) int {
		return strings.Compare(strings.ReplaceAll(a, seam, ""), strings.ReplaceAll(b, seam, ""))
	})
	for i, key := range v.Keys {
		v.Items[i] = members[key]
	}
}

// toASCII escapes the characters of a JSON text that are not ASCII. The seam stays, or it could not be taken out.
func toASCII(text, seam string) string {
	var out strings.Builder
	for _, r := range text {
		if r <= '~' || string(r) == seam {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
