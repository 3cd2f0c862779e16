package chat

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/ardanlabs/jinja"

	"shale/engine/jsontree"
)

// These are the functions, filters and methods that the library lacks, or in which it differs from Python.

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

// numbers is range, with the limit of Jinja's sandbox.
func numbers(args []jinja.Value) (jinja.Value, error) {
	const most = 100_000
	start, stop, step := int64(0), args[0].AsInt(), int64(1)
	if len(args) > 1 {
		start, stop = stop, args[1].AsInt()
	}
	if len(args) > 2 {
		step = args[2].AsInt()
	}
	var items []jinja.Value
	for i := start; (step >= 0 && i < stop) || (step < 0 && i > stop); i += step {
		if len(items) == most {
			return jinja.None(), errors.New("it asks for too long a range")
		}
		items = append(items, jinja.NewInt(i))
	}
	return jinja.NewList(items), nil
}

// asNumber lets a test of its type see a spelled number as the number that it is.
func asNumber(args []jinja.Value) (jinja.Value, error) {
	if args[0].IsString() && strings.HasPrefix(args[0].AsString(), spelled) {
		return jinja.NewFloat(0), nil
	}
	return args[0], nil
}

func dictMethods() []string { return []string{"items", "keys", "values", "get"} }

// withMethods returns what to call a method on. The library would take a dictionary's entry of the same name for it,
// and clients name arguments and properties as they like.
func withMethods(args []jinja.Value) (jinja.Value, error) {
	if !args[0].IsDict() || !slices.ContainsFunc(dictMethods(), args[0].AsDict().Has) {
		return args[0], nil
	}
	d := args[0].AsDict()
	methods := jinja.NewDict()
	addList := func(name string, item func(key string) jinja.Value) {
		methods.AsDict().Set(name, function(name, func([]jinja.Value) (jinja.Value, error) {
			var items []jinja.Value
			for _, key := range d.Keys {
				items = append(items, item(key))
			}
			return jinja.NewList(items), nil
		}))
	}
	addList("keys", jinja.NewString)
	addList("values", func(key string) jinja.Value { return d.Data[key] })
	addList("items", func(key string) jinja.Value { return jinja.NewList([]jinja.Value{jinja.NewString(key), d.Data[key]}) })
	methods.AsDict().Set("get", function("get", func(args []jinja.Value) (jinja.Value, error) {
		if args[0].IsString() && d.Has(args[0].AsString()) {
			return d.Data[args[0].AsString()], nil
		}
		if len(args) > 1 {
			return args[1], nil
		}
		return jinja.None(), nil
	}))
	return methods, nil
}

// toJSON is the tojson filter of transformers. The library's sorts keys and escapes HTML once it indents.
func toJSON(args []jinja.Value, named map[string]jinja.Value, seam string) jinja.Value {
	option := func(place int, name string) jinja.Value {
		if place < len(args) {
			return args[place]
		}
		return named[name]
	}
	// A zero byte is escaped in every string, and so can stand for an indent, even an empty one.
	style, indent := jsontree.Style{Comma: ", ", Colon: ": "}, ""
	switch given := option(2, "indent"); {
	case given.IsInt():
		style.Comma, style.Indent, indent = ",", "\x00", strings.Repeat(" ", int(max(0, given.AsInt())))
	case given.IsString():
		style.Comma, style.Indent, indent = ",", "\x00", given.AsString()
	}
	if pair := option(3, "separators"); pair.IsList() {
		style.Comma, style.Colon = pair.AsList().Get(0).AsString(), pair.AsList().Get(1).AsString()
	}
	tree := fromJinja(args[0])
	if option(4, "sort_keys").IsTruthy() {
		sortKeys(tree, seam)
	}
	text := strings.ReplaceAll(tree.Format(style), "\x00", indent)
	if option(1, "ensure_ascii").IsTruthy() {
		text = toASCII(text, seam)
	}
	return jinja.NewString(text)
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

// toText is Python's str. The library's writes nothing for None, and escapes nothing within a list.
func toText(args []jinja.Value) (jinja.Value, error) {
	switch v := args[0]; {
	case v.IsString():
		return v, nil
	case v.IsUndefined():
		return jinja.NewString(""), nil
	default:
		return jinja.NewString(repr(v)), nil
	}
}

// repr writes a value as Python shows it within a list.
func repr(v jinja.Value) string {
	var parts []string
	switch {
	case v.IsString():
		return reprText(v.AsString())
	case v.IsList():
		for _, item := range v.AsList().Items {
			parts = append(parts, repr(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case v.IsDict():
		for _, key := range v.AsDict().Keys {
			parts = append(parts, reprText(key)+": "+repr(v.AsDict().Data[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return v.String()
}

func reprText(text string) string {
	if number, is := strings.CutPrefix(text, spelled); is {
		return number
	}
	quote := "'"
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		quote = `"`
	}
	return quote + strings.NewReplacer(quote, `\`+quote, `\`, `\\`, "\n", `\n`, "\r", `\r`, "\t", `\t`).Replace(text) + quote
}
