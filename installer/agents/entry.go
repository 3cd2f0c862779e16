package agents

import (
	"encoding/json"
	"strconv"
	"strings"
)

// entry is a setting or a group of them. The zero entry is left out.
type entry struct {
	name    string
	value   string // as JSON, which for a text or a number is TOML too; empty for a group
	members []entry
	listed  bool // the group is one of a list, where it is known by its first member
}

func text(name, value string) entry       { return entry{name: name, value: quote(value)} }
func number(name string, value int) entry { return entry{name: name, value: strconv.Itoa(value)} }

func group(name string, members ...entry) entry { return entry{name: name, members: members} }
func listed(name string, members ...entry) entry {
	return entry{name: name, members: members, listed: true}
}

func quote(s string) string {
	var out strings.Builder
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	_ = e.Encode(s)                                                              // any string can be encoded
	return strings.ReplaceAll(strings.TrimSpace(out.String()), "\x7f", `\u007f`) // TOML forbids a bare DEL
}

// format is a kind of file.
type format interface {
	// merge puts the entries into a file's text, and leaves all else as it is written.
	merge(text string, entries []entry) (string, *mistake)
	// revert takes out of a text what a merge changed from before to after, as far as it is still there.
	revert(text, before, after string) (string, *mistake)
}

// withLastLineEnd ends the last line, as a comment needs.
func withLastLineEnd(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// mistake is what is wrong with a line.
type mistake struct {
	line  int
	cause string
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

func notAGroup(text string, offset int, name, kind string) *mistake {
	return &mistake{lineAt(text, offset), quote(name) + " must be " + kind}
}
