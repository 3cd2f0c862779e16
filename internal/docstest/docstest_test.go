package docstest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// recorder keeps a check's complaint from failing the test that provokes it.
type recorder struct {
	testing.TB
	complaint string
}

func (r *recorder) Errorf(format string, args ...any) { r.complaint = fmt.Sprintf(format, args...) }

func TestAStalePartFailsUntilItIsWritten(t *testing.T) {
	page := func(text string) string {
		return "Before\n<!-- generated: keys -->\n\n" + text + "\n\n<!-- end -->\nAfter\n"
	}
	path := filepath.Join(t.TempDir(), "page.md")
	if err := os.WriteFile(path, []byte(page("old")), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		name, write, want string
		complains         bool
	}{
		{"stale", "", "old", true},
		{"written", "1", "new", false},
		{"fresh", "", "new", false},
	} {
		t.Setenv(writeVariable, step.write)
		r := &recorder{TB: t}
		Check(r, path, "keys", "new")
		if got := strings.Contains(r.complaint, "make docs"); got != step.complains {
			t.Errorf("%s: got the complaint %q, want one: %v", step.name, r.complaint, step.complains)
		}
		if got, _ := os.ReadFile(path); string(got) != page(step.want) {
			t.Errorf("%s: got %q, want %q", step.name, got, page(step.want))
		}
	}
}

func TestALostMarkerCostsNoText(t *testing.T) {
	for _, page := range []string{
		"Text\n<!-- end -->\n",
		"<!-- generated: keys -->\nText\n",
		"<!-- generated: keys -->\nText\n<!-- generated: flags -->\n<!-- end -->\n",
	} {
		if got, err := replace(page, "keys", "new"); err == nil {
			t.Errorf("got %q for %q, want an error", got, page)
		}
	}
}
