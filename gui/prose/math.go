package prose

import (
	"bytes"
	"regexp"
	"strings"
	"unicode"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"

	"shale/gui/formula"
)

// A formula is taken out of the text before Markdown sees its backslashes, stars and underscores.
var (
	kindMath      = ast.NewNodeKind("Math")
	kindMathBlock = ast.NewNodeKind("MathBlock")

	environmentStart = regexp.MustCompile(`^\\begin(\{[A-Za-z]+\*?\})`)
	plainWord        = regexp.MustCompile(`(^|\s)\pL{3}`)
)

// delimiters returns those of the formula with which a text begins, or empty ones.
func delimiters(source []byte) (opener, closer string) {
	for _, pair := range [][2]string{{"$$", "$$"}, {"$", "$"}, {`\[`, `\]`}, {`\(`, `\)`}} {
		if bytes.HasPrefix(source, []byte(pair[0])) {
			return pair[0], pair[1]
		}
	}
	if found := environmentStart.FindSubmatch(source); found != nil {
		return string(found[0]), `\end` + string(found[1])
	}
	return "", ""
}

// formulaIn takes the delimiters off a formula's source. It is not closed while it is still being written.
func formulaIn(source string) (inside string, display, closed bool) {
	opener, closer := delimiters([]byte(source))
	inside, closed = strings.CutSuffix(source[len(opener):], closer)
	if strings.HasPrefix(opener, `\begin`) {
		inside = source
	}
	return inside, opener != "$" && opener != `\(`, closed
}

// closerEnd returns the offset after the first closer that no backslash escapes, or -1.
func closerEnd(source []byte, from int, closer string) int {
	for i := from; i < len(source); i++ {
		if bytes.HasPrefix(source[i:], []byte(closer)) {
			return i + len(closer)
		}
		if source[i] == '\\' {
			i++
		}
	}
	return -1
}

// mathInline is a formula within a paragraph, with its delimiters.
type mathInline struct {
	ast.BaseInline
	source string
}

func (*mathInline) Kind() ast.NodeKind              { return kindMath }
func (n *mathInline) Dump(source []byte, level int) { ast.DumpHelper(n, source, level, nil, nil) }

type mathInlineParser struct{}

func (mathInlineParser) Trigger() []byte { return []byte{'$', '\\'} }

// Parse lets a formula run over lines, unless it has single dollars, which may be money.
func (mathInlineParser) Parse(_ ast.Node, block text.Reader, _ parser.Context) ast.Node {
	line, _ := block.PeekLine()
	opener, closer := delimiters(line)
	if opener == "" {
		return nil
	}
	var source []byte
	for from := len(opener); line != nil && len(source) < formula.MaxBytes; from = 0 {
		line = line[:min(len(line), formula.MaxBytes)]
		end := closerEnd(line, from, closer)
		if opener == "$" && (end < 0 || !betweenDollars(string(line[1:end-1]), line[end:])) {
			break
		}
		if end >= 0 {
			block.Advance(end)
			return &mathInline{source: string(source) + string(line[:end])}
		}
		source = append(source, line...)
		block.AdvanceLine()
		line, _ = block.PeekLine()
	}
	return nil
}

// betweenDollars tells a formula from what stands between two prices, or two variables of a shell.
func betweenDollars(inside string, after []byte) bool {
	left, right := strings.HasPrefix(inside, " "), strings.HasSuffix(inside, " ")
	switch {
	case strings.TrimSpace(inside) == "", left != right, strings.Contains(inside, "`"):
		return false
	case len(after) > 0 && after[0] < unicode.MaxASCII && (inWord(rune(after[0])) || after[0] == '{'):
		return false
	case strings.ContainsAny(inside, `\^_=`):
		return true
	}
	return !left && !strings.Contains(inside, " ") || !plainWord.MatchString(inside)
}

// mathBlock is a formula on lines of its own. A line of it that begins with a minus sign is no list.
type mathBlock struct {
	ast.BaseBlock
	closer string
}

func (*mathBlock) Kind() ast.NodeKind              { return kindMathBlock }
func (*mathBlock) IsRaw() bool                     { return true }
func (n *mathBlock) Dump(source []byte, level int) { ast.DumpHelper(n, source, level, nil, nil) }

type mathBlockParser struct{}

func (mathBlockParser) Trigger() []byte                             { return []byte{'$', '\\'} }
func (mathBlockParser) CanInterruptParagraph() bool                 { return true }
func (mathBlockParser) CanAcceptIndentedLine() bool                 { return false }
func (mathBlockParser) Close(ast.Node, text.Reader, parser.Context) {}

// Open leaves a formula that ends on its first line to the paragraph, and so too the end of one that began there.
func (mathBlockParser) Open(_ ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	line, segment := reader.PeekLine()
	line = bytes.TrimLeft(line, " \t")
	opener, closer := delimiters(line)
	if opener == "" || opener == "$" || opener == `\(` || closerEnd(line, len(opener), closer) >= 0 {
		return nil, parser.NoChildren
	}
	if paragraph, ok := pc.LastOpenedBlock().Node.(*ast.Paragraph); ok && bytes.Count(paragraph.Lines().Value(reader.Source()), []byte("$$"))%2 == 1 {
		return nil, parser.NoChildren
	}
	node := &mathBlock{closer: closer}
	node.Lines().Append(segment)
	reader.Advance(segment.Len() - 1)
	return node, parser.NoChildren
}

// Continue ends at a blank line too, so that a formula which is never closed does not swallow the reply.
func (mathBlockParser) Continue(node ast.Node, reader text.Reader, _ parser.Context) parser.State {
	line, segment := reader.PeekLine()
	if len(bytes.TrimSpace(line)) == 0 {
		return parser.Close
	}
	if end := closerEnd(line, 0, node.(*mathBlock).closer); end >= 0 {
		node.Lines().Append(segment.WithStop(segment.Start + end - segment.Padding))
		reader.Advance(end)
		return parser.Close
	}
	node.Lines().Append(segment)
	reader.Advance(segment.Len() - 1)
	return parser.Continue | parser.NoChildren
}
