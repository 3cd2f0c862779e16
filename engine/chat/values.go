package chat

import (
	"strconv"

	"shale/engine/jsontree"
)

func textValue(text string) *jsontree.Value {
	return &jsontree.Value{Kind: jsontree.String, Text: text}
}

func boolValue(b bool) *jsontree.Value {
	return &jsontree.Value{Kind: jsontree.Bool, Text: strconv.FormatBool(b)}
}

func listValue(items []*jsontree.Value) *jsontree.Value {
	return &jsontree.Value{Kind: jsontree.Array, Items: items}
}

// dict makes an object with a first member that is text, as every one given to a template has.
func dict(key, text string) *jsontree.Value {
	return &jsontree.Value{Kind: jsontree.Object, Keys: []string{key}, Items: []*jsontree.Value{textValue(text)}}
}

// guarded copies a client's JSON, passing each string and key through hide.
func guarded(v *jsontree.Value, hide func(string) string) *jsontree.Value {
	out := &jsontree.Value{Kind: v.Kind, Text: v.Text}
	if v.Is(jsontree.String) {
		out.Text = hide(v.Text)
	}
	for _, key := range v.Keys {
		out.Keys = append(out.Keys, hide(key))
	}
	for _, item := range v.Items {
		out.Items = append(out.Items, guarded(item, hide))
	}
	return out
}
