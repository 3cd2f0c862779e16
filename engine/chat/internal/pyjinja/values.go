package pyjinja

import (
	"strconv"
	"strings"

	"github.com/ardanlabs/jinja"

	"shale/engine/jsontree"
)

type value = jinja.Value

// spelled begins a string that stands for a number which Python would write otherwise than the client did, such as 1.50,
// or for one that is a key. Being invalid UTF-8, it is in no client's text.
const spelled = "\xfe"

func isText(v value) bool { return v.IsString() && !strings.HasPrefix(v.AsString(), spelled) }

// number returns a value as a float, if Python can calculate with it.
func number(v value) (f float64, ok bool) {
	switch {
	case v.IsInt():
		return float64(v.AsInt()), true
	case v.IsFloat():
		return v.AsFloat(), true
	case v.IsBool() && v.AsBool():
		return 1, true
	case v.IsString() && !isText(v):
		f, _ = strconv.ParseFloat(str(v), 64) // past the range it is infinite
		return f, true
	}
	return 0, v.IsBool()
}

// keyOf returns the string under which a dictionary holds a value.
func keyOf(v value) string {
	if v.IsString() {
		return v.AsString()
	}
	if v.IsNumber() {
		return spelled + str(v)
	}
	return str(v)
}

// items returns what a loop over a value gets. Unlike in Python, that is nothing for None.
func items(v value) []value {
	switch {
	case v.IsList():
		return v.AsList().Items
	case v.IsDict():
		return textList(v.AsDict().Keys).AsList().Items
	case isText(v):
		return textList(strings.Split(v.AsString(), "")).AsList().Items
	}
	return nil
}

func textList(texts []string) value { return mapped(texts, jinja.NewString) }

func mapped[T any](from []T, convert func(T) value) value {
	list := make([]value, len(from))
	for i, item := range from {
		list[i] = convert(item)
	}
	return jinja.NewList(list)
}

func toJinja(v *jsontree.Value) value {
	switch v.Kind {
	case jsontree.Null:
		return jinja.None()
	case jsontree.Bool:
		return jinja.NewBool(v.Text == "true")
	case jsontree.String:
		return jinja.NewString(v.Text)
	case jsontree.Array:
		return mapped(v.Items, toJinja)
	case jsontree.Object:
		dict := jinja.NewDict()
		for i, key := range v.Keys {
			dict.AsDict().Set(key, toJinja(v.Items[i]))
		}
		return dict
	case jsontree.Number:
	}
	if n, err := strconv.ParseInt(v.Text, 10, 64); err == nil {
		return jinja.NewInt(n)
	}
	// As a string, a zero would be true.
	if f, err := strconv.ParseFloat(v.Text, 64); err == nil && (f == 0 || reprFloat(f) == v.Text) {
		return jinja.NewFloat(f)
	}
	return jinja.NewString(spelled + v.Text)
}

// fromJinja converts a value back. One that holds itself fills the stack.
func fromJinja(v value) *jsontree.Value {
	switch {
	case v.IsBool():
		return &jsontree.Value{Kind: jsontree.Bool, Text: strconv.FormatBool(v.AsBool())}
	case isText(v):
		return &jsontree.Value{Kind: jsontree.String, Text: v.AsString()}
	case v.IsNumber() || v.IsString():
		return &jsontree.Value{Kind: jsontree.Number, Text: str(v)}
	case v.IsList():
		list := &jsontree.Value{Kind: jsontree.Array}
		for _, item := range v.AsList().Items {
			list.Items = append(list.Items, fromJinja(item))
		}
		return list
	case v.IsDict():
		object := &jsontree.Value{Kind: jsontree.Object}
		for _, key := range v.AsDict().Keys {
			object.Keys = append(object.Keys, strings.TrimPrefix(key, spelled))
			object.Items = append(object.Items, fromJinja(v.AsDict().Data[key]))
		}
		return object
	}
	return &jsontree.Value{Kind: jsontree.Null, Text: "null"}
}
