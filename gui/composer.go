package gui

import (
	"fmt"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"shale/engine"
	"shale/gui/look"
	"shale/units"
)

const (
	maxInputRows = 7
	// nearlyFull is the share of the context, in percent, at which its meter warns.
	nearlyFull = 85
)

// composer is where the user writes, with the conversation's speed and size below.
type composer struct {
	content     *look.Box
	input       *input
	send, stop  *look.Button
	hint, speed *look.Label
	context     *look.Box
	fill        *look.Meter
	fillText    *look.Label
}

func newComposer(onSend, onStop, onChange func()) *composer {
	c := &composer{
		input:    newInput(),
		send:     look.NewButton(look.Primary, "Send", theme.MoveUpIcon(), onSend),
		stop:     look.NewButton(look.Outlined, "Stop", theme.MediaStopIcon(), onStop),
		hint:     look.NewLabel("Enter sends · Shift+Enter starts a new line", look.Small()),
		speed:    look.NewLabel("", look.Small()),
		fill:     look.NewMeter(),
		fillText: look.NewLabel("", look.Small()),
	}
	c.context = look.Row(8, look.Column(0, c.fill).Wide(56), c.fillText)
	facts := look.Row(12, c.hint, c.context, look.Spacer(), c.speed).Pad(8, 0)
	c.content = look.Column(2, c.input, look.Row(6, look.Grow(facts), c.stop, c.send)).Card().Pad(8, 8)
	c.input.onSend = onSend
	c.input.OnChanged = func(string) { onChange() }
	c.input.onFocus = func(focused bool) {
		border := look.Line
		if focused {
			border = theme.ColorNamePrimary
		}
		c.content.Paint(look.Surface, border, 12)
		onChange()
	}
	return c
}

func (c *composer) update(usage engine.Usage, busy bool) {
	look.SetVisible(c.stop, busy)
	look.SetVisible(c.send, !busy)
	if strings.TrimSpace(c.input.Text) == "" {
		c.send.Disable()
	} else {
		c.send.Enable()
	}
	look.SetVisible(c.speed, busy)
	c.speed.SetText(speed(usage))

	look.SetVisible(c.hint, usage.ContextTokens == 0)
	look.SetVisible(c.context, usage.ContextTokens > 0)
	used, color := usage.PromptTokens+usage.ReplyTokens, theme.ColorNamePrimary
	if used*100 >= usage.ContextTokens*nearlyFull {
		color = theme.ColorNameWarning
	}
	c.fill.Set(int64(used), int64(usage.ContextTokens), color)
	c.fillText.SetText(fmt.Sprintf("Context: %s of %s", units.Count(used), tokens(usage.ContextTokens)))
}

// input is an entry that grows with its text, in which Enter sends and Shift+Enter breaks the line.
type input struct {
	widget.Entry
	onSend  func()
	onFocus func(focused bool)
	onKey   func(*fyne.KeyEvent) (taken bool)
	shifts  map[fyne.KeyName]bool // the Shift keys that are down
}

func newInput() *input {
	e := &input{shifts: map[fyne.KeyName]bool{}}
	e.MultiLine, e.Wrapping, e.PlaceHolder = true, fyne.TextWrapWord, "Message the model"
	e.ExtendBaseWidget(e)
	return e
}

// CreateRenderer hides the entry's own background and border, since the composer's card stands in for them.
func (e *input) CreateRenderer() fyne.WidgetRenderer {
	renderer := e.Entry.CreateRenderer()
	for _, object := range renderer.Objects() {
		if rectangle, ok := object.(*canvas.Rectangle); ok {
			rectangle.Hide()
		}
	}
	return renderer
}

func (e *input) NaturalWidth() float32 { return 0 }

// HeightFor estimates the rows, because an entry does not say how it wrapped.
func (e *input) HeightFor(width float32) float32 {
	const (
		ragged     = 0.92 // the share of a row that wrapped words fill
		longEnough = 2000 // bytes that fill all the rows
	)
	var style look.Style
	margin := theme.InnerPadding()
	rows := 0
	for line := range strings.SplitSeq(e.Text[:min(len(e.Text), longEnough)], "\n") {
		rows += 1 + int(style.Measure(line).Width/max(1, (width-2*margin)*ragged))
	}
	return float32(int(float32(min(rows, maxInputRows))*style.Measure("M").Height+2*margin) + 3)
}

// AcceptsTab lets Tab move on to the buttons.
func (e *input) AcceptsTab() bool { return false }

func (e *input) FocusGained() { e.Entry.FocusGained(); e.onFocus(true) }

func (e *input) FocusLost() {
	clear(e.shifts)
	e.Entry.FocusLost()
	e.onFocus(false)
}

func (e *input) KeyDown(key *fyne.KeyEvent) {
	if key.Name == desktop.KeyShiftLeft || key.Name == desktop.KeyShiftRight {
		e.shifts[key.Name] = true
	}
	e.Entry.KeyDown(key)
}

func (e *input) KeyUp(key *fyne.KeyEvent) {
	delete(e.shifts, key.Name)
	e.Entry.KeyUp(key)
}

func (e *input) TypedKey(key *fyne.KeyEvent) {
	if (key.Name == fyne.KeyReturn || key.Name == fyne.KeyEnter) && len(e.shifts) == 0 {
		e.onSend()
	} else if !e.onKey(key) {
		e.Entry.TypedKey(key)
	}
}
