package monitor

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/look"
	"shale/gui/prose"
)

func caption(text string) *look.Label { return look.NewLabel(text, look.Small()) }
func heading(text string) *look.Label { return look.NewLabel(text, look.Strong(look.SizeBody)) }
func figure() *look.Label             { return look.NewLabel("", look.Style{Size: 13}) }
func paragraph() *prose.View          { return prose.NewPlain("", look.Style{Size: 13, Color: look.Muted}) }

// setFigure mutes a figure that is unknown.
func setFigure(label *look.Label, text string) {
	label.SetText(text)
	if text == unknown {
		label.SetColor(look.Muted)
	} else {
		label.SetColor(theme.ColorNameForeground)
	}
}

// gauge is a reading above its last minute.
type gauge struct {
	content      *look.Box
	title, value *look.Label
	beside       *look.Label // such as the reading's limit
	spark        *sparkline
}

func newGauge(title string, details ...fyne.CanvasObject) *gauge {
	g := &gauge{title: caption(title), value: look.NewLabel("", look.Strong(18)), beside: caption(""), spark: newSparkline()}
	onBaseline := look.Column(0, look.Column(0).Pad(0, 2), g.beside)
	text := look.Column(0, g.title, look.Row(5, g.value, look.Grow(onBaseline)), look.Column(0, details...))
	g.content = look.Column(6, text, g.spark)
	return g
}

func (g *gauge) set(value, beside string) {
	setFigure(g.value, value)
	g.beside.SetText(beside)
}

// banner is a few sentences on a tinted ground. It hides while it has none.
type banner struct {
	content *look.Box
	text    *prose.View
}

func newBanner(icon fyne.Resource, ink, ground fyne.ThemeColorName) *banner {
	b := &banner{text: prose.NewPlain("", look.Style{Size: 13})}
	mark := look.Column(0, look.NewIcon(icon, ink, 16)).Pad(0, 2)
	b.content = look.Row(8, mark, look.Grow(b.text)).Stretch().Pad(10, 7).Paint(ground, "", 8)
	return b
}

func (b *banner) set(text string) {
	b.text.SetText(text)
	look.SetVisible(b.content, text != "")
}

// chip is a word or two on a tinted ground.
type chip struct {
	content *look.Box
	label   *look.Label
}

func newChip() *chip {
	c := &chip{label: caption("")}
	c.content = look.Row(0, c.label).Pad(7, 1)
	return c
}

func (c *chip) set(text string, ink, ground fyne.ThemeColorName) {
	c.label.SetText(text)
	c.label.SetColor(ink)
	c.content.Paint(ground, "", 6)
	look.SetVisible(c.content, text != "")
}

// key is one entry of a legend.
type key struct {
	name  string
	color fyne.ThemeColorName
}

// breakdown is a bar in several colours, above a legend with each part's figure.
type breakdown struct {
	content *look.Box
	bar     *stack
	figures []*look.Label
}

func newBreakdown(keys ...key) *breakdown {
	b := &breakdown{}
	var entries []fyne.CanvasObject
	var colors []fyne.ThemeColorName
	for _, k := range keys {
		dot, value := look.NewDot(), figure()
		dot.SetColor(k.color)
		entries = append(entries, look.Column(0, look.Row(6, dot, caption(k.name)), look.Row(0, value).Pad(14, 0)))
		b.figures, colors = append(b.figures, value), append(colors, k.color)
	}
	b.bar = newStack(colors)
	b.content = look.Column(8, b.bar, look.Grid(8, 106, entries...))
	return b
}

// set takes a part for each key. A part that is unknown has no length.
func (b *breakdown) set(parts []reading, whole float64, format func(float64) string) {
	lengths := make([]float64, len(parts))
	for i, part := range parts {
		setFigure(b.figures[i], written(part, format))
		if part.Known {
			lengths[i] = part.Value
		}
	}
	b.bar.set(lengths, whole)
}

// resize makes items, and the children of box, as many as n.
func resize[T any](box *look.Box, items []T, n int, create func() T, content func(T) *look.Box) []T {
	if len(items) == n {
		return items
	}
	for len(items) < n {
		items = append(items, create())
	}
	children := make([]fyne.CanvasObject, n)
	for i := range children {
		children[i] = content(items[i])
	}
	box.SetChildren(children...)
	return items[:n]
}
