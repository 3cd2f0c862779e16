// Package prose shows wrapped text, plain or Markdown, that may grow as a model writes it.
//
// Fyne's RichText does not serve here. It opens the address of any image, has no tables, and lays out and draws all
// of its text on every change.
package prose

import (
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/widget"

	"shale/gui/look"
)

// firstBand is how much of a View is drawn until it is clipped: more than a screen.
const firstBand = 4000

// View is a text inside a look.Box. It never reads a file or the network; a click on an http or https link opens the
// browser. Call Relayout on the outermost Box after changing it.
type View struct {
	widget.BaseWidget
	doc         document
	top, bottom float32 // the band that is in sight
	marks       []mark
	objects     []fyne.CanvasObject // one for each mark
	clipped     bool
	pointer     *pointer // nil unless the text can be selected
}

// NewPlain returns a View that shows text as it is.
func NewPlain(text string, style look.Style) *View {
	v := newView(parsePlain, style)
	v.SetText(text)
	return v
}

// NewMarkdown returns an empty View of GitHub's flavour of Markdown.
func NewMarkdown(style look.Style) *View {
	parser := newMarkdownParser()
	return newView(func(source string) []block { return parseMarkdown(parser, source) }, style)
}

func newView(parse func(string) []block, style look.Style) *View {
	v := &View{doc: document{parse: parse, style: style, colourings: map[int]*colouring{}}, bottom: firstBand}
	v.ExtendBaseWidget(v)
	return v
}

// Text returns the source.
func (v *View) Text() string { return string(v.doc.source) }

// Empty reports whether there is nothing to show.
func (v *View) Empty() bool { return len(v.doc.blocks) == 0 }

// SetText replaces the source, or ends a run of calls to Append.
func (v *View) SetText(text string) {
	if v.doc.growing || text != string(v.doc.source) {
		v.doc.replace(text)
	}
}

// Append continues the source. Its last few bytes may not show until the next Append or SetText.
func (v *View) Append(text string) { v.doc.append(text) }

// NaturalWidth implements look.Flow. It is the width of the longest paragraph, up to more than any column has.
func (v *View) NaturalWidth() float32 {
	const enough = 2000
	if v.doc.natural == 0 {
		for _, b := range v.doc.blocks {
			v.doc.natural = max(v.doc.natural, widest(wrap(b.spans, v.doc.style, enough)))
		}
	}
	return v.doc.natural
}

// HeightFor implements look.Flow.
func (v *View) HeightFor(width float32) float32 { return v.doc.heightFor(width) }

// Clip implements look.Clipper.
func (v *View) Clip(top, bottom float32) {
	v.top, v.bottom, v.clipped = top, bottom, true
	v.draw()
}

// Relayout draws what has changed. In a Scroller that waits for Clip, which follows every layout.
func (v *View) Relayout() {
	if !v.clipped {
		v.draw()
	}
}

// draw keeps the objects of the marks that are still in sight, and makes the others.
func (v *View) draw() {
	if v.Size().Width <= 0 {
		return
	}
	v.doc.heightFor(v.Size().Width)
	marks := v.doc.marksIn(v.top, v.bottom)
	if p := v.pointer; p != nil {
		marks = append([]mark{{kind: pointerMark, size: v.Size()}}, marks...)
		if p.selection.view == v {
			marks = append(marks, p.selection.highlights(marks)...)
		}
	}
	marks = v.doc.colour(marks)
	if slices.Equal(marks, v.marks) {
		return
	}
	old := make(map[mark]fyne.CanvasObject, len(v.marks))
	for i, m := range v.marks {
		old[m] = v.objects[i]
	}
	objects := make([]fyne.CanvasObject, len(marks))
	for i, m := range marks {
		if objects[i] = old[m]; objects[i] == nil {
			objects[i] = v.object(m)
		}
	}
	v.marks, v.objects = marks, objects
	canvas.Refresh(v)
}

func (v *View) object(m mark) fyne.CanvasObject {
	var object fyne.CanvasObject
	switch m.kind {
	case textMark:
		text := &canvas.Text{Text: look.OnBaseline(shown(m.text, m.reversed))}
		m.style.Apply(text)
		object = text
		if m.link != "" {
			object = newLink(text, m.link)
		}
	case fillMark:
		object = &canvas.Rectangle{FillColor: look.Color(m.style.Color), CornerRadius: m.radius}
	case formulaMark:
		object = newFormulaPicture(m)
	case pointerMark:
		object = v.pointer
	case copyMark:
		button := look.NewCopyButton("Copy code", func() string { return v.doc.blocks[m.block].code })
		m.size.Width = button.NaturalWidth()
		m.at.X -= m.size.Width
		object = button
	}
	object.Move(m.at)
	object.Resize(m.size)
	return object
}

// CreateRenderer implements fyne.Widget.
func (v *View) CreateRenderer() fyne.WidgetRenderer { return renderer{v} }

type renderer struct{ view *View }

func (r renderer) Destroy()                     {}
func (r renderer) Layout(fyne.Size)             { r.view.Relayout() }
func (r renderer) MinSize() fyne.Size           { return fyne.Size{} }
func (r renderer) Objects() []fyne.CanvasObject { return r.view.objects }

// Refresh makes the objects anew, in the current theme's colours.
func (r renderer) Refresh() {
	r.view.marks, r.view.objects = nil, nil
	r.view.draw()
}
