package look

import "fyne.io/fyne/v2/theme"

// Fold keeps details behind a small button.
type Fold struct {
	*Box
	button  *Button
	content *Box
}

// NewFold returns a closed Fold. A click calls onChanged, which should lay the window out again.
func NewFold(caption string, content *Box, onChanged func()) *Fold {
	f := &Fold{content: content}
	f.button = NewSmallButton(caption, theme.MenuExpandIcon(), func() {
		f.SetOpen(!content.Visible())
		onChanged()
	})
	f.Box = Column(6, Row(0, f.button), content)
	content.Hide()
	return f
}

// SetOpen shows or hides the details.
func (f *Fold) SetOpen(open bool) {
	SetVisible(f.content, open)
	icon := theme.MenuExpandIcon()
	if open {
		icon = theme.MenuDropDownIcon()
	}
	f.button.Set(f.button.label.text, icon)
}
