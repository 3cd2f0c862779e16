package agents

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// jsonc is JSON with the liberties that an agent allows. With any other, the agent would pass over the whole file, and
// go on sending prompts to its maker.
type jsonc struct{ comments, lastCommas bool }

// wholeJSONC gives a file without a value an empty object.
func wholeJSONC(text string) string {
	text = withLastLineEnd(text)
	if hujson.Extra(text).IsValid() {
		text += "{}\n"
	}
	return text
}

func parseJSONC(text string) (hujson.Value, *mistake) {
	root, err := hujson.Parse([]byte(wholeJSONC(text)))
	if err == nil {
		return root, nil
	}
	m := &mistake{line: 1, cause: "this is not JSON"}
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d", &m.line) // the error has no fields
	if _, detail, ok := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ": "); ok {
		m.cause += fmt.Sprintf(" (%.80s)", strings.SplitN(detail, ":", 2)[0]) // what follows may quote a key
	}
	return hujson.Value{Value: &hujson.Object{}}, m
}

func (f jsonc) merge(text string, entries []entry) (string, *mistake) {
	text = wholeJSONC(text)
	root, m := parseJSONC(text)
	if m != nil {
		return "", m
	}
	if m := f.check(text, &root); m != nil {
		return "", m
	}
	e := jsonEditor{text: text, step: "  "}
	if first := regexp.MustCompile(`(?m)^([ \t]+)"`).FindStringSubmatch(text); first != nil {
		e.step = first[1]
	}
	if _, ok := root.Value.(*hujson.Object); !ok {
		return "", &mistake{lineAt(text, root.StartOffset), "the settings must stand between { and }"}
	}
	if m := e.fill(&root, group("", entries...), 0); m != nil {
		return "", m
	}
	return string(root.Pack()), nil
}

func (f jsonc) check(text string, root *hujson.Value) *mistake {
	for v := range root.All() {
		var last hujson.Value
		if object, ok := v.Value.(*hujson.Object); ok && len(object.Members) > 0 {
			last = object.Members[len(object.Members)-1].Value
		} else if list, ok := v.Value.(*hujson.Array); ok && len(list.Elements) > 0 {
			last = list.Elements[len(list.Elements)-1]
		}
		if last.AfterExtra != nil && !f.lastCommas {
			return &mistake{lineAt(text, last.EndOffset), "this agent reads no file with a comma after a last entry"}
		}
	}
	if at, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok && !f.comments {
		return &mistake{lineAt(text, int(at.Offset)), "this agent reads no file with a comment"}
	}
	return nil
}

type jsonEditor struct {
	text string
	step string // of the file's indentation
}

// put makes v, which is null if it is new, hold the entry.
func (e jsonEditor) put(v *hujson.Value, want entry, depth int) *mistake {
	if want.value != "" {
		if !sameJSON(*v, want.value) {
			parsed, _ := hujson.Parse([]byte(want.value))
			v.Value = parsed.Value
		}
		return nil
	}
	if !want.listed {
		return e.fill(v, want, depth)
	}
	if v.Value.Kind() == 'n' {
		v.Value = &hujson.Array{}
	}
	list, ok := v.Value.(*hujson.Array)
	if !ok {
		return notAGroup(e.text, v.StartOffset, want.name, "a list between [ and ]")
	}
	mark := want.members[0]
	i := slices.IndexFunc(list.Elements, func(item hujson.Value) bool {
		found := item.Find("/" + mark.name)
		return found != nil && sameJSON(*found, mark.value)
	})
	if i < 0 {
		i = len(list.Elements)
		list.Elements = append(list.Elements, hujson.Value{BeforeExtra: e.newLine(&list.AfterExtra, depth), Value: &hujson.Object{}})
	}
	return e.fill(&list.Elements[i], want, depth+1)
}

func (e jsonEditor) fill(v *hujson.Value, want entry, depth int) *mistake {
	if v.Value.Kind() == 'n' {
		v.Value = &hujson.Object{}
	}
	object, ok := v.Value.(*hujson.Object)
	if !ok {
		return notAGroup(e.text, v.StartOffset, want.name, "a group between { and }")
	}
	var wrong *mistake
	for _, member := range want.members {
		if member.name != "" {
			wrong = cmp.Or(wrong, e.put(e.member(object, member.name, depth), member, depth+1))
		}
	}
	return wrong
}

// member finds or adds a name's value. Of two with one name, JavaScript reads the last.
func (e jsonEditor) member(object *hujson.Object, name string, depth int) *hujson.Value {
	for i, m := range slices.Backward(object.Members) {
		if memberName(m) == name {
			return &object.Members[i].Value
		}
	}
	object.Members = append(object.Members, hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: e.newLine(&object.AfterExtra, depth), Value: hujson.Literal(quote(name))},
		Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: hujson.Literal("null")},
	})
	return &object.Members[len(object.Members)-1].Value
}

// newLine returns what goes before a new last item. The comments before the closing bracket move there, and so keep
// their lines.
func (e jsonEditor) newLine(beforeClose *hujson.Extra, depth int) hujson.Extra {
	comments := string(bytes.TrimRight(*beforeClose, " \t\n"))
	*beforeClose = hujson.Extra("\n" + strings.Repeat(e.step, depth))
	return hujson.Extra(comments + "\n" + strings.Repeat(e.step, depth+1))
}

func sameJSON(v hujson.Value, want string) bool {
	v = v.Clone()
	v.Minimize()
	var compact bytes.Buffer
	return json.Compact(&compact, []byte(want)) == nil && bytes.Equal(v.Pack(), compact.Bytes())
}
