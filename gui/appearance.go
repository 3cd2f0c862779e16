package gui

import (
	"slices"
	"strconv"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/look"
)

// The smallest window. At twice the scale it fits a screen of 1920x1080 with a task bar.
const (
	leastWidth  = 760
	leastHeight = 440
)

// titleBarHeight is the room that the system's frame takes, before any zoom.
const titleBarHeight = 40

const usualTextPercent = 100

// textSizes are in percent. Fyne rounds its scale to tenths.
var textSizes = []int{90, usualTextPercent, 120, 150, 200}

// textSizeStep is the index of the largest text size within a percentage, or else of the smallest.
func textSizeStep(percent int) int {
	next, _ := slices.BinarySearch(textSizes, percent+1)
	return max(0, next-1)
}

// Screen is what Fyne does not tell of the display, or let an app change.
type Screen interface {
	// WorkArea is the size in pixels without the task bar, or 0 if that is unknown.
	WorkArea() (width, height int)
	// SetZoom multiplies the system's scale, from the next window or change of theme on.
	SetZoom(factor float32)
}

// appearance is the theme and the text size. A larger text enlarges everything with it, so each layout holds at any size.
type appearance struct {
	window   *Window
	screen   Screen
	variant  look.Variant
	percent  int
	unfitted bool // the window is new, and its screen may be smaller than the last one's

	rows          []fyne.CanvasObject // for the settings
	themes, sizes *look.Segments
	note          remark
}

var themeVariants = []look.Variant{look.System, look.Light, look.Dark}

func newAppearance(w *Window, screen Screen, last remembered) *appearance {
	a := &appearance{window: w, screen: screen, variant: last.Theme, percent: last.TextPercent}
	a.setTheme() // before the first widget asks for a colour
	a.note = newRemark()
	a.themes = look.NewSegments([]string{"System", "Light", "Dark"}, func(i int) {
		a.variant = themeVariants[i]
		a.apply()
	})
	var captions []string
	for _, percent := range textSizes {
		captions = append(captions, strconv.Itoa(percent)+"%")
	}
	a.sizes = look.NewSegments(captions, func(i int) { a.chooseSize(textSizes[i]) })
	size := look.Row(16, look.Grow(titled("Text size", "Or press Ctrl with + or −.")), a.sizes.Box)
	a.rows = []fyne.CanvasObject{question("Theme", "", a.themes.Box), look.Column(6, size, a.note.Box).Pad(16, 10)}

	step := func(by int) func() {
		return func() { a.chooseSize(textSizes[min(max(0, textSizeStep(a.percent)+by), len(textSizes)-1)]) }
	}
	const control = fyne.KeyModifierShortcutDefault
	w.shortcut(fyne.KeyPlus, control, step(1))
	w.shortcut(fyne.KeyEqual, control, step(1))
	w.shortcut(fyne.KeyEqual, control|fyne.KeyModifierShift, step(1))
	w.shortcut(fyne.KeyMinus, control, step(-1))
	w.shortcut(fyne.Key0, control, func() { a.chooseSize(usualTextPercent) })
	a.showChoices()
	return a
}

func (a *appearance) showChoices() {
	a.themes.Choose(max(0, slices.Index(themeVariants, a.variant)))
	a.sizes.Choose(textSizeStep(a.percent))
}

func (a *appearance) setTheme() {
	a.screen.SetZoom(float32(a.percent) / 100)
	a.window.app.Settings().SetTheme(look.Theme{Variant: a.variant})
}

func (a *appearance) apply() {
	a.showChoices()
	a.setTheme()
	a.window.requestFrame()
}

// chooseSize refuses a size at which the smallest window would be larger than the screen.
func (a *appearance) chooseSize(percent int) {
	if percent > a.largestPercent() {
		a.note.say("This screen is too small for "+strconv.Itoa(percent)+"%.", theme.ColorNameWarning)
		a.window.redraw()
		return
	}
	a.note.say("", "")
	a.zoom(percent)
}

// zoom keeps the window's size on the screen, as far as its content allows.
func (a *appearance) zoom(percent int) {
	if percent == a.percent {
		return
	}
	size, shrink := a.window.window.Canvas().Size(), float32(a.percent)/float32(percent)
	a.percent = percent
	a.apply()
	a.resize(fyne.NewSize(size.Width*shrink, size.Height*shrink))
}

// room is the largest content that the screen has room for, at the present text size.
func (a *appearance) room() (size fyne.Size, known bool) {
	width, height := a.screen.WorkArea()
	scale, zoom := a.window.window.Canvas().Scale(), float32(a.percent)/100
	return fyne.NewSize(float32(width)/scale, float32(height)/scale-titleBarHeight/zoom), width > 0 && height > 0
}

func (a *appearance) largestPercent() int {
	room, known := a.room()
	if !known {
		return slices.Max(textSizes)
	}
	spare := min(room.Width/leastWidth, room.Height/leastHeight)
	return max(usualTextPercent, textSizes[textSizeStep(int(spare*float32(a.percent)))])
}

// resize keeps the window within the screen.
func (a *appearance) resize(wanted fyne.Size) {
	window, size := a.window.window, wanted
	if room, known := a.room(); known {
		size = size.Min(room)
	}
	size = size.Max(fyne.NewSize(leastWidth, leastHeight))
	if size != window.Canvas().Size() {
		window.Resize(size)
	}
	if size != wanted {
		window.CenterOnScreen()
	}
}

// fit follows every frame. It cannot be a part of Show, since Fyne takes no new scale before its loop runs.
func (a *appearance) fit() {
	if a.unfitted {
		a.unfitted = false
		a.zoom(min(a.percent, a.largestPercent()))
	}
}
