package look

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"
)

// Badge is a word or two on a tint.
func Badge(text string, ink, tint fyne.ThemeColorName) *Box {
	style := Strong(11)
	style.Color = ink
	return Row(0, NewLabel(text, style)).Pad(8, 2).Paint(tint, "", 9)
}

// Radio is the mark of one choice among several. It is a picture; a tile around it takes the click.
func Radio(chosen bool) *Box {
	if chosen {
		return Row(0, Row(0).Pad(4, 4).Paint(theme.ColorNamePrimary, "", 4)).Pad(4, 4).Paint("", theme.ColorNamePrimary, 8)
	}
	return Row(0).Pad(8, 8).Paint("", theme.ColorNameDisabled, 8)
}

// Tick is the mark of a choice that stands alone. It is a picture; a tile around it takes the click.
func Tick(chosen bool) *Box {
	if chosen {
		return Row(0, NewIcon(theme.ConfirmIcon(), theme.ColorNameForegroundOnPrimary, 16)).Paint(theme.ColorNamePrimary, "", 4)
	}
	return Row(0).Pad(8, 8).Paint("", theme.ColorNameDisabled, 4)
}

// Switch is a button that is on or off.
type Switch struct {
	*Button
	track, before, after *Box
	on                   bool
}

// NewSwitch returns a Switch that is off. A click asks for the other state, which the owner grants with SetOn.
func NewSwitch(onAsked func(on bool)) *Switch {
	s := &Switch{before: Row(0).Wide(16), after: Row(0).Wide(16)}
	s.track = Row(0, s.before, Row(0).Pad(7, 7).Paint(Surface, "", 7), s.after).Pad(3, 3)
	s.Button = NewTile(Quiet, Row(0, s.track).Pad(4, 4), func() { onAsked(!s.on) })
	s.SetOn(false)
	return s
}

// SetOn moves the knob.
func (s *Switch) SetOn(on bool) {
	s.on = on
	SetVisible(s.before, on)
	SetVisible(s.after, !on)
	fill := theme.ColorNameDisabled
	if on {
		fill = theme.ColorNamePrimary
	}
	s.track.Paint(fill, "", 10)
}

// Segments is a row of buttons of which one is chosen.
type Segments struct {
	*Box
	buttons []*Button
}

// NewSegments returns Segments with none chosen. A click asks for one, which the owner grants with Choose.
func NewSegments(captions []string, onAsked func(index int)) *Segments {
	s := &Segments{}
	var children []fyne.CanvasObject
	for i, caption := range captions {
		s.buttons = append(s.buttons, NewButton(Quiet, caption, nil, func() { onAsked(i) }).Inset(11, 6))
		children = append(children, s.buttons[i])
	}
	s.Box = Row(2, children...).Pad(3, 3).Paint(Surface, Line, buttonRadius+3)
	return s
}

// Choose marks one button, or none if the index is negative.
func (s *Segments) Choose(index int) {
	for i, button := range s.buttons {
		if i == index {
			button.SetKind(Selected)
		} else {
			button.SetKind(Quiet)
		}
	}
}
