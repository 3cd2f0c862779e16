package agents

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// tomlFile is edited as text, since no encoder keeps comments. The entries' names must be bare keys.
type tomlFile struct{}

func (tomlFile) merge(text string, entries []entry) (string, *mistake) {
	text = withLastLineEnd(text)
	if m := checkTOML(text); m != nil {
		return "", m
	}
	text, m := putTOML(text, text, nil, entries)
	if m == nil {
		m = checkTOML(text)
	}
	return text, m
}

func checkTOML(text string) *mistake {
	err := toml.Unmarshal([]byte(text), new(map[string]any))
	if err == nil {
		return nil
	}
	m := &mistake{1, fmt.Sprintf("this is not TOML (%s)", strings.TrimPrefix(err.Error(), "toml: "))}
	if at, ok := errors.AsType[*toml.DecodeError](err); ok {
		m.line, _ = at.Position()
	}
	return m
}

func putTOML(original, text string, table []string, entries []entry) (_ string, m *mistake) {
	for _, e := range entries {
		switch path := append(slices.Clone(table), e.name); {
		case e.name == "":
		case e.value == "":
			text, m = putTOML(original, text, path, e.members)
		default:
			if _, m = setTOML(original, path, e.value); m == nil { // a mistake's line is that of the user's file
				text, m = setTOML(text, path, e.value)
			}
		}
		if m != nil {
			break
		}
	}
	return text, m
}

// tomlKey is a key with its value, or a table's header.
type tomlKey struct {
	path       []string      // from the file's root
	base       int           // how much of path is given by the table that it stands in
	kind       unstable.Kind // of the value, or Table or ArrayTable
	inline     bool          // it stands between braces
	keyStart   int
	start, end int // of the value, or of a header's name
}

func tomlKeys(text string) (keys []tomlKey) {
	var add func(n *unstable.Node, table []string, inline bool)
	add = func(n *unstable.Node, table []string, inline bool) {
		k := tomlKey{path: slices.Clone(table), base: len(table), kind: n.Kind, inline: inline}
		for it := n.Key(); it.Next(); {
			part := it.Node()
			k.start, k.end = int(part.Raw.Offset), int(part.Raw.Offset+part.Raw.Length)
			if len(k.path) == k.base {
				k.keyStart = k.start
			}
			k.path = append(k.path, string(part.Data))
		}
		if n.Kind == unstable.KeyValue {
			k.start = len(text) - len(strings.TrimLeft(text[k.end:], " \t="))
			k.kind, k.end = n.Value().Kind, int(n.Raw.Offset+n.Raw.Length)
		}
		if keys = append(keys, k); k.kind == unstable.InlineTable {
			for it := n.Value().Children(); it.Next(); {
				add(it.Node(), k.path, true)
			}
		}
	}
	var p unstable.Parser
	var table []string
	for p.Reset([]byte(text)); p.NextExpression(); {
		if n := p.Expression(); n.Kind == unstable.KeyValue {
			add(n, table, false)
		} else {
			add(n, nil, false)
			table = keys[len(keys)-1].path
		}
	}
	return keys
}

func startsWith(path, prefix []string) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

// setTOML replaces a value, or else adds it where its table is defined: by a header, by braces or by dotted keys.
func setTOML(text string, path []string, value string) (string, *mistake) {
	keys, table := tomlKeys(text), path[:len(path)-1]
	line := func(base int) string { return strings.Join(path[base:], ".") + " = " + value }
	at, added, braced := -1, "", 0 // braced is the depth of the innermost braces on the path
	for _, k := range keys {
		header := k.kind == unstable.Table || k.kind == unstable.ArrayTable
		endOfLine := k.end + strings.IndexByte(text[k.end:], '\n') + 1
		switch above := startsWith(table, k.path); {
		case slices.Equal(k.path, path) && !header:
			return text[:k.start] + value + text[k.end:], nil
		case startsWith(k.path, path):
			return "", notAGroup(text, k.start, path[len(path)-1], "one value")
		case above && k.kind == unstable.InlineTable:
			at, added, braced = k.start+1, " "+line(len(k.path))+" ", len(k.path) // unless it has members, which come next
		case above && k.kind != unstable.Table:
			return "", notAGroup(text, k.start, k.path[len(k.path)-1], "a table")
		case above && len(k.path) == len(table):
			at, added = endOfLine, line(len(table))+"\n"
		case header || k.base < braced || !startsWith(table, k.path[:k.base]):
		case k.inline:
			at, added = k.end, ", "+line(k.base)
		case startsWith(k.path, table):
			at, added = endOfLine, line(k.base)+"\n"
		}
	}
	switch {
	case at >= 0:
	case len(table) > 0:
		at, added = len(text), "\n["+strings.Join(table, ".")+"]\n"+line(len(table))+"\n"
	case len(keys) == 0:
		at, added = len(text), line(0)+"\n"
	default: // before the first table and the comment on it, but after a directive such as #:schema
		head := text[:strings.LastIndexByte(text[:keys[0].start], '\n')+1]
		at, added = regexp.MustCompile(`(?m)(^[ \t]*#([^:\n].*)?\n)*\z`).FindStringIndex(head)[0], line(0)+"\n\n"
	}
	return text[:at] + added + text[at:], nil
}
