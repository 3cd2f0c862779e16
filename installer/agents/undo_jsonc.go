package agents

import (
	"bytes"
	"slices"

	"github.com/tailscale/hujson"
)

func (f jsonc) revert(text, before, after string) (string, *mistake) {
	root, m := parseJSONC(text)
	if m != nil {
		return "", m
	}
	old, _ := parseJSONC(before) // Shale has read both before it wrote
	written, _ := parseJSONC(after)
	revertJSON(&root, &old, &written)
	return string(root.Pack()), nil
}

// revertJSON takes back, in v, what written has changed of old, which is nil if it was added. It reports whether v is then
// to be removed.
func revertJSON(v, old, written *hujson.Value) (gone bool) {
	switch {
	case written == nil || old != nil && equalJSON(*old, *written):
		return false
	case equalJSON(*v, *written) && old == nil && v.Value.Kind() != '{': // an object may hold the user's comments
		return true
	}
	switch now := v.Value.(type) {
	case *hujson.Object:
		if written.Value.Kind() == '{' {
			revertMembers(now, old, written)
			return old == nil && len(now.Members) == 0 && len(bytes.TrimSpace(now.AfterExtra)) == 0
		}
	case *hujson.Array:
		if written.Value.Kind() == '[' {
			revertElements(now, elementsOf(old), elementsOf(written))
			return old == nil && len(now.Elements) == 0
		}
	}
	if old != nil && equalJSON(*v, *written) {
		v.Value = old.Value
	}
	return false
}

func revertMembers(object *hujson.Object, old, written *hujson.Value) {
	for i, m := range slices.Backward(object.Members) {
		name := memberName(m)
		if !revertJSON(&object.Members[i].Value, memberOf(old, name), memberOf(written, name)) {
			continue
		}
		object.Members = slices.Delete(object.Members, i, i+1)
		next := &object.AfterExtra
		if i < len(object.Members) {
			next = &object.Members[i].Name.BeforeExtra
		} else if i > 0 {
			dropLastComma(&object.Members[i-1].Value, next)
		}
		keepComments(m.Name.BeforeExtra, next)
	}
}

// revertElements removes the items that were added, and puts back those that were changed. One that has been edited
// since stays whole, as half an item would be of no use.
func revertElements(list *hujson.Array, old, written []hujson.Value) {
	for at, item := range written {
		i := slices.IndexFunc(list.Elements, func(v hujson.Value) bool { return equalJSON(v, item) })
		switch {
		case i < 0 || at < len(old) && equalJSON(old[at], item):
		case at < len(old):
			list.Elements[i].Value = old[at].Value
		default:
			before := list.Elements[i].BeforeExtra
			list.Elements = slices.Delete(list.Elements, i, i+1)
			next := &list.AfterExtra
			if i < len(list.Elements) {
				next = &list.Elements[i].BeforeExtra
			} else if i > 0 {
				dropLastComma(&list.Elements[i-1], next)
			}
			keepComments(before, next)
		}
	}
}

// dropLastComma is for an item that has become the last. hujson writes a comma after one that has anything behind it.
func dropLastComma(last *hujson.Value, beforeClose *hujson.Extra) {
	*beforeClose = slices.Concat(last.AfterExtra, *beforeClose)
	last.AfterExtra = nil
}

// keepComments moves what stood before a removed item in front of what follows, if that is more than white space.
func keepComments(before hujson.Extra, next *hujson.Extra) {
	comments := bytes.TrimRight(before, " \t\n")
	if len(comments) == 0 {
		return
	}
	if !bytes.HasPrefix(*next, []byte("\n")) {
		comments = slices.Concat(comments, []byte("\n"))
	}
	*next = slices.Concat(hujson.Extra(comments), *next)
}

func memberName(m hujson.ObjectMember) string {
	literal, _ := m.Name.Value.(hujson.Literal)
	return literal.String()
}

// memberOf returns nil unless v is an object with that name. Of two with one name, JavaScript reads the last.
func memberOf(v *hujson.Value, name string) *hujson.Value {
	if v == nil {
		return nil
	}
	if object, ok := v.Value.(*hujson.Object); ok {
		for i, m := range slices.Backward(object.Members) {
			if memberName(m) == name {
				return &object.Members[i].Value
			}
		}
	}
	return nil
}

func elementsOf(v *hujson.Value) []hujson.Value {
	if v == nil {
		return nil
	}
	if list, ok := v.Value.(*hujson.Array); ok {
		return list.Elements
	}
	return nil
}

func equalJSON(a, b hujson.Value) bool {
	b = b.Clone()
	b.Minimize()
	return sameJSON(a, string(b.Pack()))
}
