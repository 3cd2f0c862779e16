package prose

import (
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	extast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"shale/gui/look"
)

// codeMarginSpace stands on either side of inline code: a narrow space that does not break, for the shading to reach into.
const codeMarginSpace = "\u202f"

type blockKind int

const (
	paragraph blockKind = iota
	plainLine
	heading
	code
	table
	rule
)

// block is a leaf of the document. Lists and quotes are flattened into the indents of their leaves.
type block struct {
	kind blockKind
	nesting
	marker   string // the bullet or number, on the first block of a list item
	level    int    // of a heading
	spans    []span
	language string
	code     string
	rows     [][]cell // the first is the head
}

type nesting struct{ lists, quotes int }

type cell struct {
	spans []span
	align extast.Alignment
}

// span is a run of text in one style.
type span struct {
	text                       string
	bold, italic, mono, struck bool
	math                       bool   // the text is a formula with its delimiters
	link                       string // an http or https address, or empty
}

func parsePlain(source string) []block {
	var blocks []block
	for line := range strings.Lines(source) {
		blocks = append(blocks, block{kind: plainLine, spans: []span{{text: printable(strings.TrimSuffix(line, "\n"))}}})
	}
	return blocks
}

func newMarkdownParser() parser.Parser {
	const priority = 150 // after code, before emphasis and links
	return goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithParserOptions(
		parser.WithInlineParsers(util.Prioritized(mathInlineParser{}, priority)),
		parser.WithBlockParsers(util.Prioritized(mathBlockParser{}, priority)))).Parser()
}

func parseMarkdown(p parser.Parser, source string) []block {
	f := flattener{source: []byte(source)}
	f.children(p.Parse(text.NewReader(f.source)), nesting{})
	return f.blocks
}

type flattener struct {
	source []byte
	blocks []block
	marker string // waits for the item's first block
}

func (f *flattener) add(b block, in nesting) {
	b.nesting, b.marker, f.marker = in, f.marker, ""
	f.blocks = append(f.blocks, b)
}

func (f *flattener) children(parent ast.Node, in nesting) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch n := node.(type) {
		case *ast.Heading:
			f.add(block{kind: heading, level: n.Level, spans: f.inline(nil, n, span{bold: true})}, in)
		case *ast.FencedCodeBlock:
			f.add(block{kind: code, language: printable(string(n.Language(f.source))), code: f.lines(n)}, in)
		case *ast.CodeBlock:
			f.add(block{kind: code, code: f.lines(n)}, in)
		case *mathBlock:
			f.add(block{spans: []span{{text: printable(strings.TrimSpace(f.lines(n))), math: true}}}, in)
		case *ast.HTMLBlock:
			f.add(block{spans: []span{{text: f.html(n)}}}, in)
		case *ast.ThematicBreak:
			f.add(block{kind: rule}, in)
		case *ast.Blockquote:
			f.children(n, nesting{in.lists, in.quotes + 1})
		case *ast.List:
			f.list(n, in)
		case *extast.Table:
			f.add(block{kind: table, rows: f.rows(n)}, in)
		default:
			if spans := f.inline(nil, n, span{}); len(spans) > 0 {
				f.add(block{spans: spans}, in)
			}
		}
	}
}

func (f *flattener) list(list *ast.List, outer nesting) {
	if f.marker != "" {
		f.add(block{}, outer)
	}
	in := nesting{outer.lists + 1, outer.quotes}
	number := list.Start
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		f.marker = "•"
		if list.IsOrdered() {
			f.marker = strconv.Itoa(number) + "."
			number++
		}
		f.children(item, in)
		if f.marker != "" {
			f.add(block{}, in)
		}
	}
}

func (f *flattener) rows(t *extast.Table) [][]cell {
	var rows [][]cell
	for row := t.FirstChild(); row != nil; row = row.NextSibling() {
		cells := make([]cell, len(t.Alignments))
		for i, node := 0, row.FirstChild(); node != nil && i < len(cells); i, node = i+1, node.NextSibling() {
			cells[i] = cell{f.inline(nil, node, span{bold: len(rows) == 0}), t.Alignments[i]}
		}
		rows = append(rows, cells)
	}
	return rows
}

func (f *flattener) lines(node ast.Node) string {
	return strings.TrimRight(string(node.Lines().Value(f.source)), "\r\n")
}

// html is shown as it was written.
func (f *flattener) html(n *ast.HTMLBlock) string {
	source := f.lines(n)
	if n.HasClosure() {
		source += "\n" + string(n.ClosureLine.Value(f.source))
	}
	return printable(strings.TrimSpace(source))
}

// inline appends the text below parent to spans, in a style that starts as the one given.
func (f *flattener) inline(spans []span, parent ast.Node, outer span) []span {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		s := outer
		switch n := node.(type) {
		case *ast.Text:
			s.text = f.text(n, s.mono)
			spans, s.text = appendKeycaps(spans, s)
		case *ast.CodeSpan:
			s.mono = true
			margin := span{text: codeMarginSpace}
			spans = append(f.inline(append(spans, margin), n, s), margin)
			continue
		case *mathInline:
			spans = append(spans, span{text: printable(n.source), math: true})
			continue
		case *ast.Emphasis:
			s.bold, s.italic = s.bold || n.Level == 2, s.italic || n.Level == 1
		case *extast.Strikethrough:
			s.struck = true
		case *ast.Link:
			s.link = webAddress(unescapeAddress(n.Destination))
		case *ast.AutoLink:
			s.text, s.link = string(n.Label(f.source)), webAddress(string(n.URL(f.source)))
		case *ast.Image:
			// A picture is never fetched: its address could carry the conversation to a stranger.
			s.text, s.link = "Image: ", webAddress(unescapeAddress(n.Destination))
		case *ast.RawHTML:
			s.text = rawHTML(string(n.Segments.Value(f.source)))
		case *extast.TaskCheckBox:
			s.text = "[  ] "
			if n.IsChecked {
				s.text = "[x] "
			}
		}
		spans = appendSpan(spans, s)
		s.text = ""
		spans = f.inline(spans, node, s)
	}
	return spans
}

// appendSpan joins neighbours of one style, which the parser splits at every possible link.
func appendSpan(spans []span, s span) []span {
	const shortBytes = 1024 // joining onto a longer span would copy it over and over
	if s.text = printable(s.text); s.text == "" {
		return spans
	}
	if n := len(spans); n > 0 && len(spans[n-1].text) < shortBytes {
		joined := s
		if joined.text = spans[n-1].text; joined == spans[n-1] {
			spans[n-1].text += s.text
			return spans
		}
	}
	return append(spans, s)
}

// text keeps a single line break, which Markdown would join: models write poems and addresses that way.
func (f *flattener) text(n *ast.Text, verbatim bool) string {
	if verbatim {
		return strings.ReplaceAll(string(n.Segment.Value(f.source)), "\n", " ")
	}
	text := unescapeText(f.source, n.Segment.Start, n.Segment.Stop)
	if n.SoftLineBreak() || n.HardLineBreak() {
		text += "\n"
	}
	return text
}

// appendKeycaps shades each digit that an emoji puts on a key, as code is shaded, since Fyne cannot join the two. It
// returns the text after the last one.
func appendKeycaps(spans []span, s span) (_ []span, rest string) {
	for {
		before, after, found := strings.Cut(s.text, "\u20e3")
		before = strings.TrimSuffix(before, "\ufe0f")
		if !found || before == "" || before[len(before)-1] >= utf8.RuneSelf {
			return spans, s.text
		}
		s.text = before[:len(before)-1]
		margin := span{text: codeMarginSpace}
		spans = append(appendSpan(spans, s), margin, span{text: before[len(before)-1:], mono: true}, margin)
		s.text = after
	}
}

// rawHTML shows a tag as it was written, but for the line break that table cells need.
func rawHTML(tag string) string {
	if strings.EqualFold(strings.Trim(tag, "</ >"), "br") {
		return "\n"
	}
	return tag
}

// webAddress returns address if it is http or https, and otherwise nothing: any other scheme could open a file or
// start a program.
func webAddress(address string) string {
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return ""
	}
	return u.String()
}

// printable widens tabs, and drops what cannot be drawn.
func printable(source string) string { return look.Drawable(strings.ReplaceAll(source, "\t", "    ")) }
