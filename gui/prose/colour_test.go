package prose

import (
	"strings"
	"testing"

	"fyne.io/fyne/v2"
	"github.com/alecthomas/chroma/v2"

	"shale/gui/look"
)

const program = "def add(a):\n    \"\"\"Adds.\n\n    if nothing else.\n    \"\"\"\n    return a + 12  # 直す\n\n"

func colours(v *View) map[string]fyne.ThemeColorName {
	found := map[string]fyne.ThemeColorName{}
	for _, m := range v.marks {
		found[strings.TrimSpace(m.text)] = m.style.Color
	}
	return found
}

func wantProgramColoured(t *testing.T, v *View) {
	t.Helper()
	got := colours(v)
	for text, want := range map[string]fyne.ThemeColorName{
		"def": look.CodeKeyword, "add": look.CodeName, "if nothing else.": look.CodeString, "12": look.CodeNumber, "# 直す": look.Muted,
	} {
		if got[text] != want {
			t.Errorf("%q: got %q, want %q", text, got[text], want)
		}
	}
}

func TestCodeIsColouredByItsLanguage(t *testing.T) {
	newBrowser(t)
	wantProgramColoured(t, markdown("```Python\n"+program+"```", 600))
	wantProgramColoured(t, markdown("1. ```py\n   "+strings.ReplaceAll(program, "\n", "\n   ")+"```", 600))
	if got := colours(markdown("```unknown\n"+program+"```", 600)); got["def add(a):"] != "" || got["def"] != "" {
		t.Errorf("got %v, want no colours", got)
	}
}

// countingLexer notes how much it has been given.
type countingLexer struct {
	chroma.Lexer
	mostBytes int
}

func (l *countingLexer) Tokenise(options *chroma.TokeniseOptions, text string) (chroma.Iterator, error) {
	l.mostBytes = max(l.mostBytes, len(text))
	return l.Lexer.Tokenise(options, text)
}

func TestGrowingCodeIsLexedOnlyNearItsEnd(t *testing.T) {
	lexer := &countingLexer{Lexer: lexerNames()["python"]}
	code := strings.Repeat(program, 40)
	grown, whole := colouring{lexer: lexer}, colouring{lexer: lexer.Lexer}
	for end := range code {
		if code[end] == ' ' && code[end-1] != ' ' {
			grown.setCode(code[:end])
			grown.lexTo(end)
		}
	}
	for _, c := range []*colouring{&grown, &whole} {
		c.setCode(code)
		c.lexTo(len(code))
	}
	for i, r := range code {
		if got, want := grown.runs[grown.runAt(i)].color, whole.runs[whole.runAt(i)].color; got != want && r > ' ' {
			t.Fatalf("at %.20q: got %q, want %q", code[i:], got, want)
		}
	}
	if lexer.mostBytes > 2*relexBytes {
		t.Errorf("lexed %d bytes at once, want about %d", lexer.mostBytes, relexBytes)
	}
}
