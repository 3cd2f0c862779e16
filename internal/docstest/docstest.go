// Package docstest keeps the generated parts of the manual equal to the code. Such a part stands between the lines
// "<!-- generated: NAME -->" and "<!-- end -->" of a page. A test named TestManual... makes its text, and `make docs`
// runs those tests so that they write it.
package docstest

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// writeVariable makes Check rewrite a stale part, instead of failing.
const writeVariable = "SHALE_WRITE_DOCS"

// Check fails unless the part of the page at path has the text.
func Check(t testing.TB, path, part, text string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	page := strings.ReplaceAll(string(data), "\r\n", "\n")
	want, err := replace(page, part, text)
	switch {
	case err != nil:
		t.Fatalf("%s: %v", path, err)
	case want == page:
	case os.Getenv(writeVariable) == "":
		t.Errorf("%s is stale: run `make docs`. From the code comes the line\n%s", path, firstChange(page, want))
	default:
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func replace(page, part, text string) (string, error) {
	begin := "<!-- generated: " + part + " -->\n"
	const end = "<!-- end -->\n"
	before, rest, _ := strings.Cut(page, begin)
	old, after, found := strings.Cut(rest, end)
	if !found || strings.Contains(old, "<!-- generated:") {
		return "", fmt.Errorf("the lines %q and %q are not both there", begin, end)
	}
	return before + begin + "\n" + strings.TrimSpace(text) + "\n\n" + end + after, nil
}

// firstChange returns the first line of want that differs from got's.
func firstChange(got, want string) string {
	gotLines := strings.Split(got, "\n")
	for i, line := range strings.Split(want, "\n") {
		if i >= len(gotLines) || line != gotLines[i] {
			return line
		}
	}
	return ""
}

// Table writes a Markdown table. A cell may hold any text of one line.
func Table(headings []string, rows [][]string) string {
	var table strings.Builder
	for i, row := range slices.Concat([][]string{headings}, rows) {
		for _, cell := range row {
			table.WriteString(strings.TrimSpace("| "+strings.ReplaceAll(cell, "|", `\|`)) + " ")
		}
		table.WriteString("|\n")
		if i == 0 {
			table.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	return table.String()
}

// Code writes names as a list in the code font.
func Code(names ...string) string {
	if len(names) == 0 {
		return ""
	}
	return "`" + strings.Join(names, "`, `") + "`"
}

// Capital makes a flag's help, which starts in lower case, the text of a cell.
func Capital(help string) string {
	if help == "" || strings.HasPrefix(help, "llama.cpp") {
		return help
	}
	return strings.ToUpper(help[:1]) + help[1:]
}
