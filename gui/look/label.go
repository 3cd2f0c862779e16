package look

import (
	"cmp"
	"sort"
	"strings"
	"unicode"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"shale/gui/bidi"
)

// maxLabelRunes is more than any line has room for.
const maxLabelRunes = 300

// Style is how text looks. The zero Style is body text.
type Style struct {
	Size  float32
	Color fyne.ThemeColorName
	Font  fyne.TextStyle
}

// Small is the style of captions.
func Small() Style { return Style{Size: SizeSmall, Color: Muted} }

// Strong is bold text of a size.
func Strong(size float32) Style { return Style{Size: size, Font: fyne.TextStyle{Bold: true}} }

// TextSize is Size, or that of body text.
func (s Style) TextSize() float32 { return cmp.Or(s.Size, SizeBody) }

// Measure returns the size of one line of text.
func (s Style) Measure(text string) fyne.Size {
	s.ChooseFont(text)
	return fyne.MeasureText(text, s.TextSize(), s.Font)
}

// Baseline is how far below the top of a line of text that lies, in whole pixels.
func (s Style) Baseline() float32 {
	_, baseline := fyne.CurrentApp().Driver().RenderedTextSize(" ", s.TextSize(), s.Font, nil)
	return -whole(-baseline)
}

// Drawable drops what fonts would draw as a box: control characters other than the line break, and the marks that
// follow many emoji and the digit of a keycap.
func Drawable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' || r == '\ufe0f' || r == '\u20e3' || r == '\ufeff' {
			return -1
		}
		return r
	}, text)
}

// Apply styles a text object.
func (s Style) Apply(text *canvas.Text) {
	text.TextSize, text.TextStyle = s.TextSize(), s.Font
	text.Color = Color(cmp.Or(s.Color, theme.ColorNameForeground))
}

// Label is one line of plain text with no margins. It ends in an ellipsis where it does not fit.
type Label struct {
	widget.BaseWidget
	text  string
	style Style
}

// NewLabel returns a Label.
func NewLabel(text string, style Style) *Label {
	l := &Label{text: oneLine(text), style: style}
	l.ExtendBaseWidget(l)
	return l
}

// SetText changes the text.
func (l *Label) SetText(text string) {
	if text = oneLine(text); text != l.text {
		l.text = text
		l.Refresh()
	}
}

// SetColor changes the colour.
func (l *Label) SetColor(name fyne.ThemeColorName) {
	if name != l.style.Color {
		l.style.Color = name
		l.Refresh()
	}
}

func oneLine(text string) string {
	runes := []rune(Drawable(strings.Join(strings.Fields(text), " ")))
	return string(runes[:min(len(runes), maxLabelRunes)])
}

func (l *Label) fitted(width float32) string {
	if width <= 0 || l.style.Measure(bidi.Line(l.text)).Width <= width {
		return l.text
	}
	runes := []rune(l.text)
	fit := sort.Search(len(runes), func(n int) bool { return l.style.Measure(string(runes[:n+1])+"…").Width > width })
	return string(runes[:fit]) + "…"
}

// CreateRenderer implements fyne.Widget.
func (l *Label) CreateRenderer() fyne.WidgetRenderer {
	text := &canvas.Text{}
	r := labelRenderer{widget.NewSimpleRenderer(text), l, text}
	r.Refresh()
	return r
}

type labelRenderer struct {
	fyne.WidgetRenderer
	label *Label
	text  *canvas.Text
}

func (r labelRenderer) MinSize() fyne.Size { return r.label.style.Measure(bidi.Line(r.label.text)) }
func (r labelRenderer) Layout(fyne.Size)   { r.Refresh() }

func (r labelRenderer) Refresh() {
	r.label.style.Apply(r.text)
	r.text.Text = OnBaseline(bidi.Line(r.label.fitted(r.label.Size().Width)))
	r.text.Resize(r.label.Size())
	r.text.Refresh()
	canvas.Refresh(r.label)
}
