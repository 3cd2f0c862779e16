package prose

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/test"

	"shale/gui/look"
)

const sample = "# Title\n\nSome **bold**, *slanted* and `coded` text, 直す 简体 한글 🙂.\n\n" +
	"1. one\n2. two\n   - inner\n\n```go\nfunc f() {\n\n# no heading\n\n}\n```\n\n" +
	"| a | b |\n|---|--:|\n| 1 | 2<br>3 |\n\n> quoted $x^2$\n\n$$\n\\frac{a}{b}\n$$\n\nאחת **שתיים**.\n\n---\n\nThe [end](https://example.com/).\n\n"

// browser is an app that notes the addresses that it is asked to open.
type browser struct {
	fyne.App
	opened []string
}

func (b *browser) OpenURL(address *url.URL) error {
	b.opened = append(b.opened, address.String())
	return nil
}

func newBrowser(t testing.TB) *browser {
	t.Helper()
	b := &browser{App: test.NewTempApp(t)}
	b.Settings().SetTheme(look.Theme{})
	fyne.SetCurrentApp(b)
	return b
}

func show(v *View, width float32) *View {
	v.Resize(fyne.NewSize(width, v.HeightFor(width)))
	v.Relayout()
	return v
}

func markdown(source string, width float32) *View {
	v := NewMarkdown(look.Style{})
	v.SetText(source)
	return show(v, width)
}

// drawn returns the text on the screen, a line for each line.
func drawn(v *View) string {
	var text strings.Builder
	var y float32
	for _, m := range v.marks {
		if m.kind != textMark {
			continue
		}
		if text.Len() > 0 && m.at.Y > y+8 {
			text.WriteByte('\n')
		}
		y = m.at.Y
		text.WriteString(strings.ReplaceAll(m.text, "\u202f", ""))
	}
	return text.String()
}

func TestMarkdownText(t *testing.T) {
	newBrowser(t)
	for _, c := range []struct{ name, source, want string }{
		{"emphasis", "a **b** *c* ~~d~~", "a b c d"},
		{"escapes", `\*a\* &amp; &#65;`, "*a* & A"},
		{"inline code is verbatim", "`a\\*b &amp;`", `a\*b &amp;`},
		{"single line break", "roses\nviolets", "roses\nviolets"},
		{"CRLF", "roses\r\nviolets\r\n\r\n```\r\na\r\nb\r\n```\r\n", "roses\nviolets\ntext\na\nb"},
		{"numbers go on", "3. a\n3. b\n   - c", "3.a\n4.b\n•c"},
		{"open fence", "```go\nx :=\t1", "go\nx :=    1"},
		{"table", "|a|b|\n|-|-|\n|1|\n", "ab\n1"},
		{"HTML stays text", "Use Vec<T>.\n\n<script>\nx\n</script>", "Use Vec<T>.\n<script>\nx\n</script>"},
		{"image", "![chart](https://example.com/x.png)", "Image: chart"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := drawn(markdown(c.source, 600)); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestPlainTextIsNotMarkdown(t *testing.T) {
	newBrowser(t)
	const text = "# a **b**\n  [c](https://example.com)"
	if got := drawn(show(NewPlain(text, look.Style{}), 600)); got != text {
		t.Errorf("got %q, want %q", got, text)
	}
}

func TestOnlyAClickOnAWebLinkOpensAnything(t *testing.T) {
	for source, want := range map[string]string{
		"[a](https://example.com/a?b=1&amp;c)": "https://example.com/a?b=1&c",
		"[a](HTTP://example.com)":              "http://example.com",
		"https://example.com/bare":             "https://example.com/bare",
		"![](https://example.com/x.png)":       "https://example.com/x.png",
		"[a](file:///notes.txt)":               "",
		"![a](file:///picture.png)":            "",
		"[a](notes.txt)":                       "",
		"[a](//example.com/share)":             "",
		"[a](http:notes.txt)":                  "",
		"[a](javascript:void)":                 "",
		"<someone@example.com>":                "",
	} {
		b := newBrowser(t)
		v := markdown(source, 600)
		if len(b.opened) > 0 {
			t.Errorf("%s: opened %q with no click", source, b.opened)
		}
		test.TapCanvas(test.NewTempWindow(t, container.NewWithoutLayout(v)).Canvas(), fyne.NewPos(8, 14))
		if got := strings.Join(b.opened, " "); got != want {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
}

func TestCopyCodeKeepsTabs(t *testing.T) {
	b := newBrowser(t)
	for _, object := range markdown("text\n\n```make\nall:\n\tgo build\n```", 600).objects {
		if button, ok := object.(*look.Button); ok {
			test.Tap(button)
		}
	}
	if got, want := b.Clipboard().Content(), "all:\n\tgo build"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestStreamLooksLikeTheWhole(t *testing.T) {
	newBrowser(t)
	v := NewMarkdown(look.Style{})
	for i, r := range sample {
		v.Append(string(r))
		sofar := sample[:i+len(string(r))]
		if got, want := show(v, 400).marks, markdown(sofar, 400).marks; !slices.Equal(got, want) {
			t.Fatalf("after %q:\ngot  %v\nwant %v", sofar, got, want)
		}
	}
}

func TestRandomMarkdownIsShown(t *testing.T) {
	newBrowser(t)
	parts := []string{"\n", "\n\n", "```", "- ", "1. ", "> ", "# ", "|a|b|\n|-|-|\n", "|", "**", "`", "[", "](", ")", "![", "<", ">",
		"\t", "    ", "word ", "简体", "🙂", "\r\n", "\x00", "\xff", "[r]: https://example.com\n", "[r]", "[x] ", "---",
		"$", "$$", `\[`, `\]`, `\`, "x^2", "אחת ", "1\u20e3", "```go\n", `\begin{cases}`, `\end{cases}`}
	random := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		v, width := NewMarkdown(look.Style{}), float32(1+random.IntN(500))
		for range 25 {
			v.Append(parts[random.IntN(len(parts))])
			show(v, width)
		}
		v.SetText(v.Text())
		if got, want := show(v, width).marks, markdown(v.Text(), width).marks; !reflect.DeepEqual(got, want) {
			t.Fatalf("%q:\ngot  %v\nwant %v", v.Text(), got, want)
		}
	}
}

func TestWrapKeepsEveryLetterWithinTheWidth(t *testing.T) {
	newBrowser(t)
	const width = 200
	for _, text := range []string{strings.Repeat("some words ", 40), strings.Repeat("x", 500), strings.Repeat("简体中文，", 40)} {
		v := show(NewPlain(text, look.Style{}), width)
		if got := strings.ReplaceAll(drawn(v), "\n", ""); got != text {
			t.Errorf("got %q, want %q", got, text)
		}
		for _, m := range v.marks {
			if got := m.style.Measure(strings.TrimSpace(m.text)).Width; got > width+2 {
				t.Errorf("%q: got width %v, want at most %v", m.text, got, width)
			}
		}
	}
}

func TestParsingALongStreamIsLinear(t *testing.T) {
	parser := newMarkdownParser()
	for _, c := range []struct {
		name  string
		parse func(string) []block
	}{
		{"paragraphs", func(source string) []block { return parseMarkdown(parser, source) }},
		{"one block that never ends", func(string) []block { return make([]block, 1) }},
	} {
		parsed := func(parts int) (bytes int) {
			d := document{parse: func(source string) []block {
				bytes += len(source)
				return c.parse(source)
			}}
			for range parts {
				d.append("A short one.\n\n")
			}
			return bytes
		}
		if growth := float64(parsed(16000)) / float64(parsed(4000)); growth > 6 {
			t.Errorf("%s: four times the text took %.1f times the parsing, want about 4", c.name, growth)
		}
	}
}

func TestOnlyWhatIsInSightIsDrawn(t *testing.T) {
	newBrowser(t)
	var source strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&source, "line %d\n", i)
	}
	v := markdown("```\n"+source.String(), 600)
	v.Clip(v.Size().Height-100, v.Size().Height)
	if got := drawn(v); len(v.objects) > 10 || !strings.HasSuffix(got, "line 999") {
		t.Errorf("got %d objects with %q, want only the last lines", len(v.objects), got)
	}
}

// BenchmarkStream reports the cost of a frame that adds one word, for a short reply and for a long one.
func BenchmarkStream(b *testing.B) {
	for _, shape := range []struct{ name, opening, part string }{
		{"mixed", "", sample}, {"code", "```go\n", "\ttotal += weights[i] * inputs[i] // the sum\n"}, {"paragraph", "", "and so on "},
	} {
		for _, kib := range []int{4, 16, 64} {
			b.Run(fmt.Sprintf("%s/%dKiB", shape.name, kib), func(b *testing.B) {
				newBrowser(b)
				words := strings.SplitAfter(shape.opening+strings.Repeat(shape.part, kib<<10/len(shape.part)), " ")
				for b.Loop() {
					v := NewMarkdown(look.Style{})
					for _, word := range words {
						v.Append(word)
						bottom := show(v, 700).Size().Height
						v.Clip(bottom-600, bottom)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*len(words)), "µs/frame")
			})
		}
	}
}

// BenchmarkColouredBlock shows the end of a block of code that is seen for the first time.
func BenchmarkColouredBlock(b *testing.B) {
	for _, kib := range []int{4, 16, 64} {
		b.Run(fmt.Sprintf("%dKiB", kib), func(b *testing.B) {
			newBrowser(b)
			for b.Loop() {
				v := markdown("```python\n"+strings.Repeat(program, kib<<10/len(program)), 700)
				v.Clip(v.Size().Height-600, v.Size().Height)
			}
		})
	}
}
