package look

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/widget"
)

// Wheeled is a control that scrolls by itself, such as an entry of several lines.
type Wheeled interface {
	fyne.CanvasObject
	// TakeWheel reports whether the control has moved.
	TakeWheel(*fyne.ScrollEvent) bool
}

// wheelCover lies over a Scroller, and takes only the wheel. Fyne would give that to the innermost thing that can
// scroll, as every entry can, and the page would stop under the pointer. Here a control gets it only while it has the
// keyboard and more to show.
type wheelCover struct {
	widget.BaseWidget
	scroll *container.Scroll
}

func newWheelCover(scroll *container.Scroll) *wheelCover {
	c := &wheelCover{scroll: scroll}
	c.ExtendBaseWidget(c)
	return c
}

func (c *wheelCover) CreateRenderer() fyne.WidgetRenderer {
	return widget.NewSimpleRenderer(&canvas.Rectangle{})
}

func (c *wheelCover) Scrolled(event *fyne.ScrollEvent) {
	driver := fyne.CurrentApp().Driver()
	if control, ok := driver.CanvasForObject(c).Focused().(Wheeled); ok {
		at, size := event.AbsolutePosition.Subtract(driver.AbsolutePositionForObject(control)), control.Size()
		if at.X >= 0 && at.Y >= 0 && at.X < size.Width && at.Y < size.Height && control.TakeWheel(event) {
			return
		}
	}
	c.scroll.Scrolled(event)
}
