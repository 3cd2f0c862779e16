package look

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/theme"
)

const buttonRadius = 8

// Kind is how much a button stands out.
type Kind int

// The kinds of button.
const (
	Outlined Kind = iota
	Primary       // the one thing to do next
	Quiet         // no background until the pointer is on it
	Selected      // the current one of several quiet buttons
	Danger        // destroys something
)

// Button is a Box that can be clicked, or reached with Tab and pressed with Space or Enter.
type Button struct {
	Box
	// OnEscape, if set, hears the Escape key while the button has the focus.
	OnEscape func()

	onTapped, onLeft           func()
	face                       *Box // lies over the background and shows the hover
	icon                       *Icon
	label                      *Label
	kind                       Kind
	hovered, focused, disabled bool
}

// NewTile returns a button with any content.
func NewTile(kind Kind, content *Box, onTapped func()) *Button {
	b := &Button{kind: kind, face: content, onTapped: onTapped}
	b.init(b, []fyne.CanvasObject{Grow(content)})
	b.restyle()
	return b
}

// NewButton returns a button with a text and an icon, which may be nil.
func NewButton(kind Kind, text string, icon fyne.Resource, onTapped func()) *Button {
	return newButton(kind, NewLabel(text, Style{Size: 13}), NewIcon(icon, Muted, 16), onTapped).Inset(12, 8)
}

// NewSmallButton returns a quiet button the size of a caption.
func NewSmallButton(text string, icon fyne.Resource, onTapped func()) *Button {
	return newButton(Quiet, NewLabel(text, Small()), NewIcon(icon, Muted, 14), onTapped).Inset(6, 4)
}

// NewStackedButton returns a quiet button with its icon above a caption.
func NewStackedButton(text string, icon fyne.Resource, onTapped func()) *Button {
	b := newButton(Quiet, NewLabel(text, Style{Size: 11}), NewIcon(icon, Muted, 16), onTapped).Inset(0, 5)
	b.face.SetChildren(Grow(Column(1, Row(0, Spacer(), b.icon, Spacer()), Row(0, Spacer(), b.label, Spacer()))))
	return b
}

func newButton(kind Kind, label *Label, icon *Icon, onTapped func()) *Button {
	icon.Hidden, label.Hidden = icon.source == nil, label.text == ""
	b := NewTile(kind, Row(6, icon, label), onTapped)
	b.icon, b.label = icon, label
	b.restyle()
	return b
}

// NewCopyButton returns a small button that puts text() on the clipboard, and shows a tick until it is left.
func NewCopyButton(caption string, text func() string) *Button {
	b := NewSmallButton(caption, theme.ContentCopyIcon(), nil)
	b.onTapped = func() {
		fyne.CurrentApp().Clipboard().SetContent(text())
		b.Set(caption, theme.ConfirmIcon())
	}
	b.onLeft = func() { b.Set(caption, theme.ContentCopyIcon()) }
	return b
}

// Inset sets the margins around the button's content.
func (b *Button) Inset(x, y float32) *Button { b.face.Pad(x, y); return b }

// NaturalWidth implements Flow.
func (b *Button) NaturalWidth() float32 { return b.face.NaturalWidth() }

// Set changes the text and the icon of a button that has them.
func (b *Button) Set(text string, icon fyne.Resource) {
	b.label.SetText(text)
	b.icon.Set(icon, b.icon.color)
	SetVisible(b.icon, icon != nil)
}

// SetKind changes how much the button stands out.
func (b *Button) SetKind(kind Kind) { b.kind = kind; b.restyle() }

// Enable implements fyne.Disableable.
func (b *Button) Enable() { b.disabled = false; b.restyle() }

// Disable implements fyne.Disableable.
func (b *Button) Disable() { b.disabled = true; b.restyle() }

// Disabled implements fyne.Disableable.
func (b *Button) Disabled() bool { return b.disabled }

func (b *Button) colors() (fill, stroke, ink fyne.ThemeColorName) {
	switch {
	case b.disabled && b.kind == Quiet:
		return "", "", theme.ColorNameDisabled
	case b.disabled:
		return Inset, "", theme.ColorNameDisabled
	case b.kind == Primary:
		return theme.ColorNamePrimary, "", theme.ColorNameForegroundOnPrimary
	case b.kind == Danger:
		return theme.ColorNameError, "", theme.ColorNameForegroundOnPrimary
	case b.kind == Selected:
		return PrimaryTint, "", theme.ColorNamePrimary
	case b.kind == Quiet:
		return "", "", Muted
	}
	return Surface, Line, theme.ColorNameForeground
}

func (b *Button) restyle() {
	fill, stroke, ink := b.colors()
	if b.focused && !b.disabled {
		stroke = theme.ColorNameForeground
	}
	var hover fyne.ThemeColorName
	if b.hovered && !b.disabled {
		hover = theme.ColorNameHover
	}
	b.Paint(fill, stroke, buttonRadius)
	b.face.Paint(hover, "", buttonRadius)
	if b.label != nil {
		b.label.SetColor(ink)
		b.icon.Set(b.icon.source, ink)
	}
}

// Tapped implements fyne.Tappable.
func (b *Button) Tapped(*fyne.PointEvent) {
	if !b.disabled {
		b.onTapped()
	}
}

// Cursor implements desktop.Cursorable.
func (b *Button) Cursor() desktop.Cursor { return desktop.PointerCursor }

// MouseIn implements desktop.Hoverable.
func (b *Button) MouseIn(*desktop.MouseEvent) { b.hovered = true; b.restyle() }

// MouseMoved implements desktop.Hoverable.
func (b *Button) MouseMoved(*desktop.MouseEvent) {}

// MouseOut implements desktop.Hoverable.
func (b *Button) MouseOut() { b.hovered = false; b.left() }

// FocusGained implements fyne.Focusable.
func (b *Button) FocusGained() { b.focused = true; b.restyle() }

// FocusLost implements fyne.Focusable.
func (b *Button) FocusLost() { b.focused = false; b.left() }

func (b *Button) left() {
	if b.onLeft != nil {
		b.onLeft()
	}
	b.restyle()
}

// TypedRune implements fyne.Focusable.
func (b *Button) TypedRune(rune) {}

// TypedKey implements fyne.Focusable.
func (b *Button) TypedKey(key *fyne.KeyEvent) {
	if key.Name == fyne.KeySpace || key.Name == fyne.KeyReturn || key.Name == fyne.KeyEnter {
		b.Tapped(nil)
	} else if key.Name == fyne.KeyEscape && b.OnEscape != nil {
		b.OnEscape()
	}
}
