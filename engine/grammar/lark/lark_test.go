package lark

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"shale/engine/grammar"
	"shale/engine/jsontree"
)

// edits is a grammar of the kind that coding agents give a tool for patches.
const edits = `
start: "BEGIN" LF file+ "END" LF?   // a comment
?file: "new " path LF ("+" /(.*)/ LF)+ -> added
     | "drop " path LF
path.2: /(.+)/
%import common.LF
`

func TestAGrammarHoldsAString(t *testing.T) {
	for _, c := range []struct {
		syntax, definition string
		fit, not           []string
	}{
		{"lark", edits, []string{"BEGIN\nnew a b\n+x = \"é\";\r\n+\ndrop c\nEND", "BEGIN\ndrop c\nEND\n"},
			[]string{"", "BEGIN\nEND", "BEGIN\nnew a\nx\nEND", "BEGIN\ndrop c\nEND\nmore", "say BEGIN\ndrop c\nEND"}},
		{"lark", "start: HEAD? BODY\r\nHEAD: /[ \\t]*\\/\\/ @run:[^\\r\\n]*\\r?\\n/\r\nBODY: /[^\\s{\\\"][\\s\\S]*/", []string{"a\n{", " // @run: b\nc"}, []string{"", "{"}},
		{"lark", `start: ["-"] ("0".."9")~2..3 "x.#"i /a.b/s INT{,1}` + "\n%import common (INT, WS)", []string{"-12X.#a\nb", "123x.#a b45"}, []string{"1x.#a b", "12xy#a b"}},
		{"regex", `^\d+|[.]\u00e9.$`, []string{"12", ".é\r"}, []string{"12a", "aéb", ".é\n"}},
	} {
		pattern, err := Pattern(c.syntax, c.definition)
		if err != nil {
			t.Fatalf("%s: %v", c.definition, err)
		}
		rule, err := grammar.NewCompiler(t.Context()).Answer(grammar.Format{Schema: json.RawMessage(`{"pattern":` + jsontree.Quote(pattern) + "}")})
		if err != nil {
			t.Fatalf("%s: %v", pattern, err)
		}
		for i, text := range append(c.fit, c.not...) {
			m, quoted := rule.NewMatcher(nil), jsontree.Quote(text)
			if got := m.Write(quoted) == len(quoted) && m.Complete(); got != (i < len(c.fit)) {
				t.Errorf("%s on %q: got %v", pattern, text, got)
			}
		}
	}
}

func TestWhatCannotBeEnforcedIsNamed(t *testing.T) {
	doubling := "start: r0\nr40:\n"
	for i := range 40 {
		doubling += fmt.Sprintf("r%d: r%d r%d\n", i, i+1, i+1)
	}
	for definition, says := range map[string]string{
		`start: "(" start? ")"`:    `"start" holds itself`,
		"start: A":                 `define "A"`,
		`a: "b"`:                   `define "start"`,
		"start: A\n%ignore WS":     "%ignore WS",
		"%import common.SQL":       "common.SQL",
		`start: /(?<=a)b/`:         "(?<",
		`start: /a/x`:              `flags "x"`,
		`start: /(?s)./`:           "flag s",
		`start: ("a"`:              "missing closing )",
		`start: "a" & "b"`:         `"&"`,
		doubling:                   "unfolds",
		strings.Repeat(" ", 1<<20): "larger than",
	} {
		if _, err := Pattern("lark", definition); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%.40q: got %v, want an error with %q", definition, err, says)
		}
	}
}
