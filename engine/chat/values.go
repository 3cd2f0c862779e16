package chat

import (
	"strconv"
	"strings"

	"github.com/ardanlabs/jinja"

	"shale/engine/jsontree"
)

// spelled begins a string that stands for a number which the library would write differently, such as 1.0. Being
// invalid UTF-8, it is in no client's text.
const spelled = "\xfe"

// toJinja converts JSON for a template, passing each string and key through hide.
func toJinja(v *jsontree.Value, hide func(string) string) jinja.Value {
	switch v.Kind {
	case jsontree.Null:
		return jinja.None()
	case jsontree.Bool:
		return jinja.NewBool(v.Text == "true")
	case jsontree.String:
		return jinja.NewString(hide(v.Text))
	case jsontree.Array:
		items := make([]jinja.Value, len(v.Items))
		for i, item := range v.Items {
			items[i] = toJinja(item, hide)
		}
		return jinja.NewList(items)
	case jsontree.Object:
		dict := jinja.NewDict()
		for i, key := range v.Keys {
			dict.AsDict().Set(hide(key), toJinja(v.Items[i], hide))
		}
		return dict
	case jsontree.Number:
	}
	if n, err := strconv.ParseInt(v.Text, 10, 64); err == nil && v.Text != "-0" {
		return jinja.NewInt(n)
	}
	if f, err := strconv.ParseFloat(v.Text, 64); err == nil && jinja.NewFloat(f).String() == v.Text {
		return jinja.NewFloat(f)
	}
	return jinja.NewString(spelled + v.Text)
}

// fromJinja converts a value back. One that holds itself fills the stack, and so ends the renderer.
func fromJinja(v jinja.Value) *jsontree.Value {
	switch {
	case v.IsBool():
		return &jsontree.Value{Kind: jsontree.Bool, Text: strconv.FormatBool(v.AsBool())}
	case v.IsNumber():
		return &jsontree.Value{Kind: jsontree.Number, Text: v.String()}
	case v.IsString():
		if number, is := strings.CutPrefix(v.AsString(), spelled); is {
			return &jsontree.Value{Kind: jsontree.Number, Text: number}
		}
		return textValue(v.AsString())
	case v.IsList():
		list := &jsontree.Value{Kind: jsontree.Array}
		for _, item := range v.AsList().Items {
			list.Items = append(list.Items, fromJinja(item))
		}
		return list
	case v.IsDict():
		object := &jsontree.Value{Kind: jsontree.Object, Keys: v.AsDict().Keys}
		for _, key := range object.Keys {
			object.Items = append(object.Items, fromJinja(v.AsDict().Data[key]))
		}
		return object
	}
	return &jsontree.Value{Kind: jsontree.Null, Text: "null"}
}

// dict makes a dictionary with a first entry that is text, as every one given to a template has.
func dict(key, text string) jinja.Value {
	d := jinja.NewDict()
	d.AsDict().Set(key, jinja.NewString(text))
	return d
}
