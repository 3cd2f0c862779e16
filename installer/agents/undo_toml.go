package agents

import (
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

func (tomlFile) revert(text, before, after string) (string, *mistake) {
	text = withLastLineEnd(text)
	if m := checkTOML(text); m != nil {
		return "", m
	}
	// A table's header comes before its keys, so it is looked at once they are gone.
	for _, written := range slices.Backward(tomlKeys(after)) {
		now, present := findTOML(text, written.path)
		old, existed := findTOML(before, written.path)
		switch {
		case !present || written.kind == unstable.ArrayTable || written.kind == unstable.InlineTable:
		case written.kind == unstable.Table:
			if !existed && isEmptyTable(text, now) {
				text = removeTOML(text, now)
			}
		case now.value(text) != written.value(after):
		case !existed:
			text = removeTOML(text, now)
		case old.value(before) != written.value(after):
			text = text[:now.start] + old.value(before) + text[now.end:]
		}
	}
	return text, checkTOML(text)
}

func (k tomlKey) value(text string) string { return text[k.start:k.end] }

func findTOML(text string, path []string) (tomlKey, bool) {
	for _, k := range tomlKeys(text) {
		if slices.Equal(k.path, path) {
			return k, true
		}
	}
	return tomlKey{}, false
}

func isEmptyTable(text string, table tomlKey) bool {
	return table.kind == unstable.Table && !slices.ContainsFunc(tomlKeys(text), func(k tomlKey) bool {
		return len(k.path) > len(table.path) && startsWith(k.path, table.path)
	})
}

// removeTOML takes out a key with its value and its comma, or else with its line. A header takes the empty line above it.
func removeTOML(text string, k tomlKey) string {
	head, tail := text[:k.keyStart], text[k.end:]
	if k.inline {
		if bare, ok := strings.CutSuffix(strings.TrimRight(head, " \t"), ","); ok {
			return bare + tail
		}
		return head + strings.TrimLeft(strings.TrimPrefix(strings.TrimLeft(tail, " \t"), ","), " \t")
	}
	head = head[:strings.LastIndexByte(head, '\n')+1]
	rest, tail, _ := strings.Cut(tail, "\n")
	if _, comment, ok := strings.Cut(rest, "#"); ok {
		return head + "#" + comment + "\n" + tail
	}
	if k.kind == unstable.Table && strings.HasSuffix(head, "\n\n") {
		head = strings.TrimSuffix(head, "\n")
	}
	return head + tail
}
