package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// member is a key of the file as it was written, so that saving keeps the order and whatever Shale does not know.
type member struct {
	name    string
	line    int
	value   json.RawMessage // nil for a section
	members []member
}

// lineError is a mistake in the file.
type lineError struct {
	line          int
	cause, remedy string
}

// parser reads the file's members. After a mistake it returns those that came before.
type parser struct {
	text string
	dec  *json.Decoder
}

func parse(text string) ([]member, *lineError) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	p := parser{text, json.NewDecoder(strings.NewReader(text))}
	members, mistake := p.object("")
	// The decoder's tokens do not say where a mistake is; a whole pass does.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		mistake = p.explain(syntax)
	}
	if at := strings.IndexAny(text, "\uFFFD\x00"); at >= 0 {
		line := p.lineAt(at)
		return before(members, line), &lineError{line, "It has a character in an unknown encoding.", "Type it again, and save the file as UTF-8."}
	}
	return members, mistake
}

func before(members []member, line int) []member {
	members = slices.DeleteFunc(members, func(m member) bool { return m.line >= line })
	for i := range members {
		members[i].members = before(members[i].members, line)
	}
	return members
}

func (p parser) lineAt(offset int) int {
	return 1 + strings.Count(p.text[:min(offset, len(p.text))], "\n")
}

func (p parser) line() int { return p.lineAt(int(p.dec.InputOffset())) }

func (p parser) object(section string) (members []member, mistake *lineError) {
	if open, err := p.dec.Token(); section != "" && open == nil && err == nil {
		return nil, nil
	} else if open != json.Delim('{') {
		return nil, &lineError{p.line(), "A group of settings must stand between { and }.", "Put the braces there."}
	}
	for p.dec.More() {
		token, _ := p.dec.Token()
		name, ok := token.(string)
		if !ok {
			break // parse reports it
		}
		m := member{name: name, line: p.line()}
		if i := find(members, name); i >= 0 && (members[i].name == name || known(section+name)) {
			return members, &lineError{m.line, fmt.Sprintf("%q is there twice, first on line %d.", name, members[i].line), "Remove one of the two."}
		}
		if section == "" && isSection(name) {
			m.members, mistake = p.object(name + ".")
		} else if p.dec.Decode(&m.value) != nil {
			return members, &lineError{line: m.line} // parse explains it
		}
		if members = append(members, m); mistake != nil {
			return members, mistake
		}
	}
	_, _ = p.dec.Token()
	return members, nil
}

func (p parser) explain(err *json.SyntaxError) *lineError {
	at := max(int(err.Offset)-1, 0)
	earlier := strings.TrimSpace(p.text[:at])
	e := &lineError{p.lineAt(at), fmt.Sprintf("It is not JSON (%v).", err), "Look for a missing comma, quote or brace there or on the line before."}
	switch found := p.text[at:]; {
	case strings.HasSuffix(p.text[:at], `\`):
		e.remedy = `Write each \ of a path as \\, or use /.`
	case strings.HasSuffix(earlier, ",") && strings.ContainsAny(found[:1], "}]"):
		e.line, e.remedy = p.lineAt(len(earlier)), "Remove the comma after the last entry."
	case strings.ContainsAny(found[:1], "/#"):
		e.remedy = "Remove the comment."
	case strings.HasPrefix(found, "“") || found[0] == '\'':
		e.remedy = `Use straight double quotes: ".`
	}
	return e
}

func find(members []member, name string) int {
	return slices.IndexFunc(members, func(m member) bool { return strings.EqualFold(m.name, name) })
}

func known(key string) bool {
	_, ok := new(Settings).field(key)
	return ok || isSection(key)
}

func isSection(name string) bool {
	return slices.ContainsFunc(Keys(), func(key string) bool { return strings.HasPrefix(key, strings.ToLower(name)+".") })
}

// decode takes a value however it is quoted: a port may be "8080", and a list of one may lack its brackets.
func (f field) decode(value json.RawMessage) error {
	var items []json.RawMessage
	if value[0] == '[' && f.value.Kind() == reflect.Slice && json.Unmarshal(value, &items) == nil {
		texts := make([]string, len(items))
		for i, item := range items {
			var err error
			if texts[i], err = scalar(item); err != nil {
				return err
			}
		}
		return f.setList(texts)
	}
	text, err := scalar(value)
	if err != nil {
		return err
	}
	return f.set(text)
}

func scalar(value json.RawMessage) (text string, err error) {
	switch value[0] {
	case '[', '{':
		return "", errors.New("write one value there, not a list or a group")
	case '"', 'n':
		err = json.Unmarshal(value, &text)
		return text, err
	}
	return string(value), nil
}

// encode writes s into the members that were read. A value that has not changed keeps its spelling.
func encode(members []member, was, s Settings) []byte {
	members = put(members, "version", marshal(formatVersion))
	for _, f := range s.fields() {
		old, _ := was.field(f.key)
		value := marshal(f.value.Interface())
		if f.value.Kind() == reflect.Slice && f.value.Len() == 0 {
			value = json.RawMessage("[]")
		}
		if !reflect.DeepEqual(old.value.Interface(), f.value.Interface()) || !has(members, f.key) {
			members = put(members, f.key, value)
		}
	}
	var flat, out bytes.Buffer
	write(&flat, members)
	_ = json.Indent(&out, flat.Bytes(), "", "  ") // every part is JSON
	return append(out.Bytes(), '\n')
}

func has(members []member, key string) bool {
	name, rest, nested := strings.Cut(key, ".")
	i := find(members, name)
	return i >= 0 && (!nested || has(members[i].members, rest))
}

func put(members []member, key string, value json.RawMessage) []member {
	name, rest, nested := strings.Cut(key, ".")
	i := find(members, name)
	if i < 0 {
		i, members = len(members), append(members, member{name: name})
	}
	if nested {
		members[i].members = put(members[i].members, rest, value)
	} else {
		members[i].value = value
	}
	return members
}

func write(w *bytes.Buffer, members []member) {
	w.WriteString("{")
	for i, m := range members {
		if i > 0 {
			w.WriteString(",")
		}
		w.WriteString(string(marshal(m.name)) + ":" + string(m.value))
		if m.value == nil {
			write(w, m.members)
		}
	}
	w.WriteString("}")
}

// marshal leaves <, > and & readable, and escapes the one character that parse would take for a damaged one.
func marshal[T any](value T) json.RawMessage {
	var out bytes.Buffer
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	_ = e.Encode(value) // settings are text, numbers and lists
	return bytes.ReplaceAll(out.Bytes(), []byte("\uFFFD"), []byte(`\ufffd`))
}
