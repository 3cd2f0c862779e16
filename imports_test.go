package main

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
)

// row places a top-level folder. A package may import from its own folder and from the rows below its own.
func row(folder string) int {
	rows := [][]string{
		{"."},
		{"app"},
		{"gui", "tray"},
		{"engine", "telemetry", "installer", "assets"},
		{"internal"},
	}
	return slices.IndexFunc(rows, func(folders []string) bool { return slices.Contains(folders, folder) })
}

func top(pkg string) string {
	folder, _, _ := strings.Cut(pkg, "/")
	return folder
}

func under(pkg string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return pkg == root || strings.HasPrefix(pkg, root+"/") })
}

// objection says why the file may not have the import, or returns "".
func objection(file, imported string) string {
	pkg := path.Dir(file)
	binding := under(pkg, "engine/ggml", "engine/llama") || strings.HasPrefix(pkg, "telemetry/")
	switch {
	case under(imported, "shale"):
		from, to := top(pkg), top(strings.TrimPrefix(imported, "shale/"))
		if from != to && row(to) <= row(from) {
			return "it is not in a lower row"
		}
	case under(imported, "fyne.io"):
		if !under(pkg, "gui", "tray", "app/desktop") {
			return "only gui, tray and app/desktop use Fyne"
		}
	case under(imported, "github.com/hybridgroup/yzma/pkg/download"):
		return "it pulls in cloud SDKs"
	case imported == "unsafe" && strings.HasSuffix(file, "_windows.go"): // system calls take pointers as integers
	case under(imported, "unsafe", "C", "github.com/ebitengine/purego", "github.com/jupiterrider/ffi", "github.com/hybridgroup/yzma"):
		// A test may call a native library as its oracle; it is not part of the program.
		if !binding && !strings.HasSuffix(file, "_test.go") {
			return "only binding packages call native code"
		}
	}
	return ""
}

// violations checks every Go file in the tree, whatever its build constraints, and also returns the packages it saw.
func violations(tree fs.FS) (found, packages []string, err error) {
	documented := map[string]bool{}
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if base := entry.Name(); entry.IsDir() && name != "." && (base == "testdata" || base[0] == '.' || base[0] == '_') {
			return fs.SkipDir
		}
		if entry.IsDir() || path.Ext(name) != ".go" {
			return nil
		}
		text, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly|parser.ParseComments)
		if err != nil {
			return err
		}
		if pkg := path.Dir(name); !strings.HasSuffix(name, "_test.go") {
			documented[pkg] = documented[pkg] || file.Doc.Text() != ""
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if why := objection(name, imported); why != "" {
				found = append(found, fmt.Sprintf("%s imports %s: %s", name, imported, why))
			}
		}
		return nil
	})
	packages = slices.Sorted(maps.Keys(documented))
	for _, pkg := range packages {
		if !documented[pkg] {
			found = append(found, pkg+" has no package comment")
		}
		if row(top(pkg)) < 0 {
			found = append(found, pkg+" is in no row")
		}
	}
	return found, packages, err
}

func TestImportRules(t *testing.T) {
	found, packages, err := violations(os.DirFS("."))
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(packages, "engine") {
		t.Fatalf("checked %v, want the engine among them", packages)
	}
	for _, violation := range found {
		t.Error(violation)
	}
}

func TestImportRulesCatchViolations(t *testing.T) {
	importing := func(pkg string) string {
		return "//go:build plan9\n\n// Package p is documented.\npackage p\nimport _ " + strconv.Quote(pkg)
	}
	for _, tc := range []struct{ name, file, text, want string }{
		{"downward", "app/api/a.go", importing("shale/engine/chat"), ""},
		{"within a folder", "engine/tier/a.go", importing("shale/engine/ggml"), ""},
		{"upward", "engine/a.go", importing("shale/app"), "lower row"},
		{"sideways", "installer/a.go", importing("shale/engine/convert"), "lower row"},
		{"sideways in a test", "tray/a_test.go", importing("shale/gui"), "lower row"},
		{"upward from the bottom", "internal/fault/a.go", importing("shale/assets"), "lower row"},
		{"unplaced folder", "util/a.go", importing("fmt"), "in no row"},
		{"Fyne at start-up", "app/desktop/a.go", importing("fyne.io/fyne/v2/app"), ""},
		{"Fyne in app", "app/a.go", importing("fyne.io/fyne/v2"), "use Fyne"},
		{"Fyne in a similar name", "app/desktops/a.go", importing("fyne.io/systray"), "use Fyne"},
		{"unsafe in a binding", "telemetry/nvml/a.go", importing("unsafe"), ""},
		{"unsafe for a system call", "app/a_windows.go", importing("unsafe"), ""},
		{"unsafe elsewhere", "engine/tier/a_linux.go", importing("unsafe"), "native code"},
		{"purego above the bindings", "telemetry/a_windows.go", importing("github.com/ebitengine/purego"), "native code"},
		{"purego in a test", "engine/kernel/a_test.go", importing("github.com/ebitengine/purego"), ""},
		{"cgo", "gui/a.go", importing("C"), "native code"},
		{"yzma in its binding", "engine/llama/a.go", importing("github.com/hybridgroup/yzma/pkg/llama"), ""},
		{"yzma elsewhere", "engine/a.go", importing("github.com/hybridgroup/yzma/pkg/llama"), "native code"},
		{"yzma's downloader", "engine/llama/a.go", importing("github.com/hybridgroup/yzma/pkg/download"), "cloud SDKs"},
		{"no comment", "internal/units/a.go", "//go:generate true\npackage units", "no package comment"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			found, _, err := violations(fstest.MapFS{tc.file: {Data: []byte(tc.text)}})
			if err != nil {
				t.Fatal(err)
			}
			if got := strings.Join(found, "; "); (got == "") != (tc.want == "") || !strings.Contains(got, tc.want) {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
