package gui

import (
	"runtime"
	"strings"
	"unicode"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"shale/gui/look"
)

// input is an entry that grows with its text, in which Enter confirms and Shift+Enter breaks the line.
type input struct {
	widget.Entry
	window              *Window
	leastRows, mostRows int

	// Any of these may be nil.
	onEnter, onEscape func()
	onFocus           func(focused bool)
	onKey             func(*fyne.KeyEvent) (taken bool)
	onShortcut        func(fyne.Shortcut) (taken bool)

	shifts map[fyne.KeyName]bool // the Shift keys that are down
	// composing counts the letters that an input method has taken and not yet turned into text. On X11 the window gets
	// the keys that were meant for the method too, such as the Enter that confirms a candidate.
	composing int
}

func newInput(w *Window, placeholder string, leastRows, mostRows int) *input {
	e := &input{window: w, leastRows: leastRows, mostRows: mostRows, shifts: map[fyne.KeyName]bool{}}
	e.PlaceHolder, e.Wrapping = placeholder, fyne.TextWrap(fyne.TextTruncateClip)
	if mostRows > 1 {
		e.MultiLine, e.Wrapping = true, fyne.TextWrapWord
	}
	e.ExtendBaseWidget(e)
	return e
}

// frame makes a box around the input look like its field.
func (e *input) frame(box *look.Box, radius float32) *look.Box {
	e.onFocus = func(focused bool) {
		border := look.Line
		if focused {
			border = theme.ColorNamePrimary
		}
		box.Paint(look.Surface, border, radius)
	}
	return box.Paint(look.Surface, look.Line, radius)
}

// fill replaces the text and puts the caret at its end.
func (e *input) fill(text string) {
	look.Style{}.ChooseFont(text)
	e.SetText(text)
	e.Entry.TypedKey(&fyne.KeyEvent{Name: fyne.KeyPageDown})
}

// CreateRenderer hides the entry's own background and border, since its frame stands in for them.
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
		longEnough = 3000 // bytes that fill all the rows
	)
	var style look.Style
	margin := theme.InnerPadding()
	rows := 0
	for line := range strings.SplitSeq(e.Text[:min(len(e.Text), longEnough)], "\n") {
		rows += 1 + int(style.Measure(line).Width/max(1, (width-2*margin)*ragged))
	}
	return float32(int(float32(min(max(rows, e.leastRows), e.mostRows))*style.Measure("M").Height+2*margin) + 3)
}

// AcceptsTab lets Tab move on to the buttons.
func (e *input) AcceptsTab() bool { return false }

func (e *input) FocusGained() { e.Entry.FocusGained(); e.focused(true) }
func (e *input) FocusLost()   { e.Entry.FocusLost(); e.focused(false) }

func (e *input) focused(focused bool) {
	clear(e.shifts)
	e.composing = 0
	if e.onFocus != nil {
		e.onFocus(focused)
	}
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

func (e *input) TypedRune(r rune) {
	// A Korean method hands over a syllable when the next one begins, which it then holds.
	if held := e.composing > 0 && unicode.Is(unicode.Hangul, r); held {
		e.composing = 1
	} else {
		e.composing = 0
	}
	look.Style{}.ChooseFont(string(r))
	e.Entry.TypedRune(r)
}

func (e *input) TypedKey(key *fyne.KeyEvent) {
	switch enter := key.Name == fyne.KeyReturn || key.Name == fyne.KeyEnter; {
	case e.composed(key.Name):
	case enter && len(e.shifts) == 0 && e.onEnter != nil:
		e.onEnter()
	case key.Name == fyne.KeyEscape && e.onEscape != nil:
		e.onEscape()
	case e.onKey == nil || !e.onKey(key):
		e.Entry.TypedKey(key)
	}
}

// composed reports whether a key was meant for an input method. A letter's key is followed by its text, unless a
// method has taken it. Windows keeps such keys from the window.
func (e *input) composed(key fyne.KeyName) bool {
	switch letter := len(key) == 1 && key >= fyne.KeyA && key <= fyne.KeyZ; {
	case runtime.GOOS == "windows":
		return false
	case letter:
		e.composing++
	case e.composing == 0:
		return false
	case key == fyne.KeyBackspace:
		e.composing--
	case key == fyne.KeyReturn, key == fyne.KeyEnter, key == fyne.KeyEscape:
		e.composing = 0
	}
	return true
}

func (e *input) TypedShortcut(s fyne.Shortcut) {
	if e.onShortcut != nil && e.onShortcut(s) || e.window.typedShortcut(s) {
		return
	}
	if paste, ok := s.(*fyne.ShortcutPaste); ok {
		e.paste(paste.Clipboard.Content())
		return
	}
	e.Entry.TypedShortcut(s)
}

func (e *input) paste(text string) {
	if text != "" { // or Fyne would erase the selection
		look.Style{}.ChooseFont(text)
		e.Entry.TypedShortcut(&fyne.ShortcutPaste{Clipboard: heldText(strings.ReplaceAll(text, "\r\n", "\n"))})
	}
}

// heldText is a clipboard that has been read already.
type heldText string

func (t heldText) Content() string   { return string(t) }
func (t heldText) SetContent(string) {}
