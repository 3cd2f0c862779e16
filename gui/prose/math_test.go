package prose

import (
	"slices"
	"strings"
	"testing"

	"fyne.io/fyne/v2"
)

func formulas(v *View) (sources []string) {
	for _, m := range v.marks {
		if m.kind == formulaMark {
			sources = append(sources, m.text)
		}
	}
	return sources
}

func TestWhatIsAFormula(t *testing.T) {
	newBrowser(t)
	for source, want := range map[string][]string{
		`so $a_1 * b_2$ and $ x = 1 $, or \(y\)`:     {`$a_1 * b_2$`, `$ x = 1 $`, `\(y\)`},
		"it is\n\\[\na\n- b\n=\nc\n\\]\nthen":        {"\\[\na\n- b\n=\nc\n\\]"},
		"1. so\n   $$\n   a \\\\\n   b\n   $$\n2. c": {"$$\na \\\\\nb\n$$"},
		"so $$\na\n$$ and $$b$$":                     {"$$\na\n$$", "$$b$$"},
		"\\begin{align}\na&=b\n\\end{align}":         {"\\begin{align}\na&=b\n\\end{align}"},
		`**$\$5$** 面积$S$为`:                           {`$\$5$`, `$S$`},
		"from $5 to $10, or $5-$10":                  nil,
		"5 $ and 10 $ each, $HOME/$USER, `$a$`":      nil,
		"it costs $5 in the US and 6$ here":          nil,
		"$$\nnever closed\n\n$x$":                    {"$x$"},
	} {
		if got := formulas(markdown(source, 600)); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", source, got, want)
		}
	}
}

func TestBackslashesStay(t *testing.T) {
	newBrowser(t)
	for _, source := range []string{
		`$\unknown{a_1}\,dx \\ b_2*c*d$`, `\[ \unknown \, \{x\} \]`, "$$\n\\unknown\n- a \\\\ b\n$$",
		`\int f\,dx, a \\ b, \[ and \{`, `C:\Users\_me\.git and \\server\share`,
	} {
		if got := drawn(markdown(source, 600)); got != source {
			t.Errorf("got %q, want %q", got, source)
		}
	}
	if got, want := drawn(markdown(`1\. a\_b costs \$5 \*`, 600)), "1. a_b costs $5 *"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFormulaHasItsRoomOrIsItsSource(t *testing.T) {
	newBrowser(t)
	const tall, long = `$\dfrac{\dfrac{1}{2}}{3}$`, `$$a + b + c + d + e + f + g + h + i + j + k$$`
	v := markdown("above\n"+tall+"\nbelow", 600)
	above, formula, below := v.marks[0], v.marks[1], v.marks[len(v.marks)-1]
	if formula.at.Y < above.at.Y+above.size.Height || formula.at.Y+formula.size.Height > below.at.Y {
		t.Errorf("got %v between %v and %v, want no overlap", formula, above, below)
	}
	natural := markdown(long, 600).marks[0].size.Width
	if got := markdown(long, natural*0.8).marks[0]; got.kind != formulaMark || got.at.X+got.size.Width > natural*0.8+1 {
		t.Errorf("got %v, want a smaller formula", got)
	}
	if got := strings.ReplaceAll(drawn(markdown(long, natural*0.4)), "\n", ""); got != long {
		t.Errorf("got %q, want the source", got)
	}
}

func TestASelectionCopiesAFormulasSource(t *testing.T) {
	newBrowser(t)
	var s Selection
	v := show(markdown(`so $x^2$ was`, 600).Selectable(&s), 600)
	drag(v, fyne.NewPos(0, 10), pointOf(t, v, "was"))
	if got, want := s.Text(), "so $x^2$ "; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
