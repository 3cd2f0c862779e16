package docstest

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// page is what a Markdown file links to, and what can be linked to in it.
type page struct{ links, anchors []string }

func parsePage(source []byte) (p page) {
	root := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	seen := map[string]int{}
	_ = ast.Walk(root, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // it never fails
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.Heading:
			first := anchorOf(textOf(node, source))
			anchor := first
			if seen[first] > 0 {
				anchor = fmt.Sprintf("%s-%d", first, seen[first])
			}
			seen[first]++
			p.anchors = append(p.anchors, anchor)
		}
		return ast.WalkContinue, nil
	})
	return p
}

func textOf(node ast.Node, source []byte) (all string) {
	if leaf, ok := node.(*ast.Text); ok {
		return string(leaf.Segment.Value(source))
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all += textOf(child, source)
	}
	return all
}

var notInAnchors = regexp.MustCompile(`[^\pL\pN_ -]`)

// anchorOf names a heading as GitHub does.
func anchorOf(heading string) string {
	return strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}

// pageInCode matches a page of the manual in a message or a comment, but not in another project's address.
var pageInCode = regexp.MustCompile(`(?:^|[^\w/])(docs/[\w-]+\.md(?:#[\w-]+)?)`)

// linksOf returns the links of a file of the manual or of the code, and the folder from which they lead.
func linksOf(tree fs.FS, name string) (links []string, folder string, err error) {
	isPage := path.Ext(name) == ".md"
	isCode := name == "Makefile" || slices.Contains([]string{".go", ".sh", ".json"}, path.Ext(name))
	if !isPage && !isCode || strings.HasSuffix(name, "_test.go") {
		return nil, "", nil
	}
	source, err := fs.ReadFile(tree, name)
	if isPage {
		return parsePage(source).links, path.Dir(name), err
	}
	if strings.Contains(string(source), "docs/") { // far quicker than the pattern
		for _, match := range pageInCode.FindAllSubmatch(source, -1) {
			links = append(links, string(match[1]))
		}
	}
	return links, ".", err
}

// checker parses each page that is linked to once.
type checker struct {
	tree    fs.FS
	anchors map[string][]string
}

func (c checker) resolves(link, file, folder string) bool {
	to, err := url.Parse(link)
	if err != nil || to.IsAbs() {
		return err == nil
	}
	if to.Path != "" {
		file = path.Join(folder, to.Path)
	}
	if _, err := fs.Stat(c.tree, file); err != nil || to.Fragment == "" {
		return err == nil
	}
	if c.anchors[file] == nil {
		source, _ := fs.ReadFile(c.tree, file) // what cannot be read has no anchors
		c.anchors[file] = parsePage(source).anchors
	}
	return slices.Contains(c.anchors[file], to.Fragment)
}

// brokenLinks also returns the files that have links.
func brokenLinks(tree fs.FS) (broken, linking []string, err error) {
	c := checker{tree: tree, anchors: map[string][]string{}}
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() && (entry.Name() == "testdata" || entry.Name()[0] == '.' || name == "dist") {
			return fs.SkipDir
		}
		links, folder, err := linksOf(tree, name)
		if len(links) > 0 {
			linking = append(linking, name)
		}
		for _, link := range links {
			if !c.resolves(link, name, folder) {
				broken = append(broken, name+": "+link)
			}
		}
		return err
	})
	return broken, linking, err
}

func TestLinksResolve(t *testing.T) {
	broken, linking, err := brokenLinks(os.DirFS("../.."))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"README.md", "CHANGELOG.md", "docs/guide.md", "Makefile"} {
		if !slices.Contains(linking, want) {
			t.Errorf("got links in %v, want some in %s", linking, want)
		}
	}
	for _, link := range broken {
		t.Errorf("%s leads nowhere", link)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	for _, tc := range []struct {
		name, file, text string
		broken           bool
	}{
		{"a page", "README.md", "[a](docs/a.md)", false},
		{"no page", "README.md", "[a](a.md)", true},
		{"a heading with signs", "docs/b.md", "[a](a.md#metrics-of-llamacpp)", false},
		{"a repeated heading", "docs/b.md", "[a](a.md#limits-1)", false},
		{"a comment in a code block", "docs/b.md", "[a](a.md#comment)", true},
		{"its own heading", "docs/b.md", "# Top\n[a](#top)", false},
		{"another page's heading", "docs/b.md", "[a](#limits)", true},
		{"in a table", "docs/b.md", "| A |\n|---|\n| [a](c.md) |", true},
		{"a picture", "docs/b.md", "![a](a.png)", true},
		{"a web page", "docs/b.md", "[a](https://example.com/c.md#x)", false},
		{"a message", "a.go", `"See docs/a.md#limits."`, false},
		{"a message's lost page", "a.go", `"See docs/c.md."`, true},
		{"another project's page", "a.go", "// https://example.com/docs/c.md", false},
	} {
		broken, _, err := brokenLinks(fstest.MapFS{
			"docs/a.md": {Data: []byte("# `/metrics` of llama.cpp\n## Limits\n## Limits\n```\n# comment\n```\n")},
			tc.file:     {Data: []byte(tc.text)},
		})
		if err != nil || (len(broken) > 0) != tc.broken {
			t.Errorf("%s: got %v and %v, want broken: %v", tc.name, broken, err, tc.broken)
		}
	}
}
