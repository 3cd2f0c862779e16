package prose

import (
	"log/slog"
	"sort"
	"strings"
	"sync"

	"fyne.io/fyne/v2"
	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"

	"shale/gui/look"
)

const (
	// mostColouredBytes bounds the pause for which one block can hold the window. The rest of it stays plain.
	mostColouredBytes = 48 << 10
	// relexBytes is about how much of a growing block is lexed again for each new word.
	relexBytes = 600
)

// lexerNames maps names, aliases and file endings to lexers. The library's own search for an ending takes milliseconds.
var lexerNames = sync.OnceValue(func() map[string]chroma.Lexer {
	all := map[string]chroma.Lexer{}
	for _, lexer := range lexers.GlobalLexerRegistry.Lexers {
		for _, pattern := range lexer.Config().Filenames {
			if ending, ok := strings.CutPrefix(pattern, "*."); ok && all[ending] == nil {
				all[ending] = lexer
			}
		}
	}
	for _, lexer := range lexers.GlobalLexerRegistry.Lexers {
		for _, name := range append([]string{lexer.Config().Name}, lexer.Config().Aliases...) {
			all[strings.ToLower(name)] = lexer
		}
	}
	return all
})

// colouring has the colours of a block of code. It lexes no further than has been drawn.
type colouring struct {
	lexer chroma.Lexer
	code  string
	runs  []colourRun
	next  chroma.Iterator // continues after the last run; nil at the end
	// lineStarts are those outside strings and comments. A lexer cannot be resumed, but most can begin anew there.
	lineStarts []int
}

type colourRun struct {
	end   int // in bytes of the code
	color fyne.ThemeColorName
}

// setCode keeps the colours of all but the end of a code that has grown. They may then differ from those of the whole,
// until the View's SetText.
func (c *colouring) setCode(code string) {
	code = code[:min(len(code), mostColouredBytes)]
	if code == c.code {
		return
	}
	kept, from := 0, 0
	if strings.HasPrefix(code, c.code) {
		kept = sort.SearchInts(c.lineStarts, len(c.code)-relexBytes)
	}
	if kept > 0 {
		from = c.lineStarts[kept-1]
	}
	c.code, c.lineStarts = code, c.lineStarts[:kept]
	c.runs = c.runs[:c.runAt(from)]
	if c.lexed() < from {
		c.runs = append(c.runs, colourRun{end: from})
	}
	c.next = nil
	defer c.survive()
	c.next, _ = c.lexer.Tokenise(&chroma.TokeniseOptions{State: "root"}, code[from:]) // without it, the code is plain
}

// survive ends the colours where a lexer panics, which is how the library reports a fault in one.
func (c *colouring) survive() {
	if cause := recover(); cause != nil {
		c.next = nil
		slog.Debug("colouring code", "lexer", c.lexer.Config().Name, "error", cause)
	}
}

func (c *colouring) lexed() int {
	if len(c.runs) == 0 {
		return 0
	}
	return c.runs[len(c.runs)-1].end
}

// runAt returns the number of the run that holds a byte.
func (c *colouring) runAt(offset int) int {
	return sort.Search(len(c.runs), func(i int) bool { return c.runs[i].end > offset })
}

func (c *colouring) lexTo(offset int) {
	defer c.survive()
	for c.next != nil && c.lexed() < offset {
		token := c.next()
		if token == chroma.EOF {
			c.next = nil
			return
		}
		start := c.lexed()
		c.runs = append(c.runs, colourRun{start + len(token.Value), colorOf(token.Type)})
		if at := strings.LastIndexByte(token.Value, '\n'); at >= 0 && token.Type.InCategory(chroma.Text) {
			c.lineStarts = append(c.lineStarts, start+at+1)
		}
	}
}

// split cuts the mark of a line, which begins at an offset of the code, into one for each colour.
func (c *colouring) split(marks []mark, line mark, offset int) []mark {
	c.lexTo(offset + len(line.text))
	part := line
	finish := func(end int) {
		start := part.offset - line.offset
		part.text = line.text[start:end]
		part.at.X = line.at.X + round(line.style.Measure(line.text[:start]).Width)
		marks = append(marks, part)
	}
	for i, at := c.runAt(offset), 0; at < len(line.text); i++ {
		run := colourRun{end: offset + len(line.text)}
		if i < len(c.runs) {
			run = c.runs[i]
		}
		end := min(run.end-offset, len(line.text))
		if run.color != part.style.Color && strings.TrimSpace(line.text[at:end]) != "" {
			if at > 0 {
				finish(at)
			}
			part.offset, part.style.Color = line.offset+at, run.color
		}
		at = end
	}
	finish(len(line.text))
	return marks
}

// colorOf gives no name for the colour of the text around.
func colorOf(token chroma.TokenType) fyne.ThemeColorName {
	switch {
	case token == chroma.KeywordType, token == chroma.NameClass, token.InSubCategory(chroma.NameBuiltin), token == chroma.NameException:
		return look.CodeType
	case token.InCategory(chroma.Keyword), token == chroma.OperatorWord, token == chroma.CommentPreproc, token == chroma.GenericHeading:
		return look.CodeKeyword
	case token.InSubCategory(chroma.String), token == chroma.CommentPreprocFile, token == chroma.GenericInserted:
		return look.CodeString
	case token.InSubCategory(chroma.Number), token == chroma.NameConstant, token == chroma.NameAttribute, token == chroma.GenericDeleted:
		return look.CodeNumber
	case token.InSubCategory(chroma.NameFunction), token == chroma.NameTag, token == chroma.NameDecorator:
		return look.CodeName
	case token.InCategory(chroma.Comment):
		return look.Muted
	}
	return ""
}

// colour gives the lines of code among marks their colours. That waits until they are drawn, since it moves nothing.
func (d *document) colour(marks []mark) []mark {
	coloured := make([]mark, 0, len(marks))
	var c *colouring
	block := -1
	for _, m := range marks {
		if m.selectable && m.block != block {
			block = m.block
			c = d.colouringOf(block)
		}
		if c != nil && m.selectable && m.style.Font.Monospace && !m.reversed && m.text != "" {
			coloured = c.split(coloured, m, m.offset-d.set[block].start)
		} else {
			coloured = append(coloured, m)
		}
	}
	return coloured
}

// colouringOf returns nil unless a block is code in a language that is known.
func (d *document) colouringOf(block int) *colouring {
	lexer := lexerNames()[strings.ToLower(d.blocks[block].language)]
	if lexer == nil {
		return nil
	}
	c := d.colourings[block]
	if c == nil || c.lexer != lexer {
		c = &colouring{lexer: lexer}
		d.colourings[block] = c
	}
	c.setCode(d.set[block].text[d.set[block].start:])
	return c
}
