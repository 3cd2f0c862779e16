package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// document is the file as it was written, so that saving keeps its order, its comments and whatever Shale does not know.
type document struct {
	text string
	root hujson.Value
}

// entry is one value of a document.
type entry struct {
	key   string // as the file spells it, after its group's name: "model", "api.Port"
	line  int
	value hujson.Value
}

// lineError is a mistake in the file.
type lineError struct {
	line          int
	cause, remedy string
	key           string // of the setting whose value is wrong; empty for a mistake in the file's form
}

const emptyDocument = "{}"

// parse reads JSON, which may have comments and last commas. After a mistake, the document has what came before it.
func parse(text string) (document, *lineError) {
	if !strings.HasSuffix(text, "\n") {
		text += "\n" // a comment needs its line's end
	}
	d := document{text: text}
	if hujson.Extra(text).IsValid() {
		return d, &lineError{line: 1, cause: "The file is empty.", remedy: "Put the settings back, or write {} for the defaults."}
	}
	if at := strings.IndexAny(text, "\uFFFD\x00"); at >= 0 {
		d.root, _ = hujson.Parse([]byte(text[:at])) // it is cut off
		return d, &lineError{line: d.lineAt(at), cause: "It has a character in an unknown encoding.", remedy: "Type it again, and save the file as UTF-8."}
	}
	var err error
	d.root, err = hujson.Parse([]byte(text))
	if err != nil {
		return d, d.explain(err)
	}
	return d, nil
}

func (d document) lineAt(offset int) int { return 1 + strings.Count(d.text[:offset], "\n") }

// explain quotes nothing of the file, since the mistake may be in the API key.
func (d document) explain(err error) *lineError {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return &lineError{
			line: d.lineAt(len(strings.TrimSpace(d.text))), cause: "The file ends too early.", remedy: "Close every quote and brace, or put back what was cut off.",
		}
	}
	e := &lineError{line: 1, cause: "It is not JSON.", remedy: "Look for a missing comma, quote or brace there or on the line before."}
	column := 1
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &e.line, &column) // the error has no fields
	found := strings.Split(d.text, "\n")[e.line-1][column-1:]
	switch {
	case strings.HasPrefix(found, "“"), strings.HasPrefix(found, "'"):
		e.remedy = `Use straight double quotes: ".`
	case strings.HasPrefix(found, "#"):
		e.remedy = "Begin a comment with //."
	case strings.Contains(found, `\`):
		e.remedy = `Write each \ of a path as \\, or use /.`
	}
	return e
}

// entries lists the values in the file's order, up to the first mistake in how they are grouped.
func (d document) entries() ([]entry, *lineError) {
	if d.root.Value == nil {
		return nil, nil
	}
	return d.entriesOf(d.root, "")
}

func (d document) entriesOf(group hujson.Value, prefix string) (all []entry, mistake *lineError) {
	object, ok := group.Value.(*hujson.Object)
	if !ok && prefix != "" && group.Value.Kind() == 'n' {
		return nil, nil
	}
	if !ok {
		return nil, &lineError{line: d.lineAt(group.StartOffset), cause: "A group of settings must stand between { and }.", remedy: "Put the braces there."}
	}
	for i, m := range object.Members {
		name := nameOf(m)
		line := d.lineAt(m.Name.StartOffset)
		if first := find(object, name); first < i && known(prefix+name) {
			cause := fmt.Sprintf("%q is there twice, first on line %d.", name, d.lineAt(object.Members[first].Name.StartOffset))
			return all, &lineError{line: line, cause: cause, remedy: "Remove one of the two."}
		}
		if section, inner, dotted := strings.Cut(name, "."); dotted && prefix == "" && known(name) {
			cause := fmt.Sprintf("%q is not in its group.", name)
			return all, &lineError{line: line, cause: cause, remedy: fmt.Sprintf("Write it as %q: {%q: ...}.", section, inner)}
		}
		if prefix != "" || !isSection(name) {
			all = append(all, entry{prefix + name, line, m.Value})
			continue
		}
		inner, mistake := d.entriesOf(m.Value, name+".")
		all = append(all, inner...)
		if mistake != nil {
			return all, mistake
		}
	}
	return all, nil
}

func nameOf(m hujson.ObjectMember) string { return m.Name.Value.(hujson.Literal).String() }

func find(object *hujson.Object, name string) int {
	return slices.IndexFunc(object.Members, func(m hujson.ObjectMember) bool { return strings.EqualFold(nameOf(m), name) })
}

// known reports whether a key names a setting, a group of them, or the file's version.
func known(key string) bool {
	_, ok := new(Settings).field(key)
	return ok || isSection(key) || strings.EqualFold(key, versionKey) || strings.EqualFold(key, modelsKey)
}

func isSection(name string) bool {
	return slices.ContainsFunc(Keys(), func(key string) bool { return strings.HasPrefix(key, strings.ToLower(name)+".") })
}

// decode takes a value however it is quoted: a port may be "8080", and a list of one may lack its brackets.
func (f field) decode(value hujson.Value) error {
	list, isList := value.Value.(*hujson.Array)
	if !isList || f.value.Kind() != reflect.Slice {
		text, err := scalar(value)
		if err != nil {
			return err
		}
		return f.set(text)
	}
	var texts []string
	for _, item := range list.Elements {
		text, err := scalar(item)
		if err != nil {
			return err
		}
		texts = append(texts, text)
	}
	return f.setList(texts)
}

func scalar(value hujson.Value) (string, error) {
	literal, ok := value.Value.(hujson.Literal)
	switch {
	case !ok:
		return "", errors.New("write one value there, not a list or a group")
	case literal.Kind() == 'n':
		return "", nil
	}
	return literal.String(), nil
}

// encode writes s into a sound document that held was. A value that has not changed keeps its spelling.
func (d document) encode(was, s Settings) []byte {
	root := d.root.Clone()
	place(&root, versionKey).Value = hujson.Int(formatVersion)
	for _, f := range s.fields() {
		old, _ := was.field(f.key)
		value := place(&root, f.key)
		settled := f.scope() == scopeOwn && s.Model != "" // the file may still have it beside the model's name
		if value.Value == nil || settled || !reflect.DeepEqual(old.value.Interface(), f.value.Interface()) {
			value.Value = f.marshal()
		}
	}
	encodeModels(&root, was, s)
	if !root.IsStandard() {
		root.Format()
		return root.Pack()
	}
	var out bytes.Buffer
	_ = json.Indent(&out, bytes.TrimSpace(root.Pack()), "", "  ") // it is JSON
	return append(out.Bytes(), '\n')
}

// place finds a key's value in a group, or adds one that is nil.
func place(group *hujson.Value, key string) *hujson.Value {
	name, rest, nested := strings.Cut(key, ".")
	if nested {
		return place(member(group, name), rest)
	}
	return member(group, name)
}

// member is place for a name that may have dots in it.
func member(group *hujson.Value, name string) *hujson.Value {
	object := asObject(group)
	i := find(object, name)
	if i < 0 {
		i = addMember(object, name)
	}
	return &object.Members[i].Value
}

// asObject makes a value that is missing or null an empty group.
func asObject(group *hujson.Value) *hujson.Object {
	object, ok := group.Value.(*hujson.Object)
	if !ok {
		object = &hujson.Object{}
		group.Value = object
	}
	return object
}

// addMember returns the index of the new member. A comment before the closing brace stays with the value before it.
func addMember(object *hujson.Object, name string) int {
	before := append(slices.Clone(bytes.TrimRight(object.AfterExtra, " \t\n")), '\n')
	object.AfterExtra = hujson.Extra("\n")
	object.Members = append(object.Members, hujson.ObjectMember{Name: hujson.Value{BeforeExtra: before, Value: hujson.String(name)}})
	return len(object.Members) - 1
}

// marshal leaves <, > and & readable, and escapes the one character that parse would take for a damaged one.
func (f field) marshal() hujson.ValueTrimmed {
	if f.value.Kind() == reflect.Slice && f.value.Len() == 0 {
		return &hujson.Array{}
	}
	var out bytes.Buffer
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	_ = e.Encode(f.value.Interface()) // settings are text, numbers and lists
	value, _ := hujson.Parse(bytes.ReplaceAll(out.Bytes(), []byte("\uFFFD"), []byte(`\ufffd`)))
	return value.Value
}
