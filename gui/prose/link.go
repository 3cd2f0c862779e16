package prose

import (
	"log/slog"
	"net/url"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/widget"
)

// link is text that opens the browser. The rest of a View takes no clicks, so a View can be the face of a button.
type link struct {
	widget.BaseWidget
	text    *canvas.Text
	address string // has passed webAddress
}

func newLink(text *canvas.Text, address string) *link {
	l := &link{text: text, address: address}
	l.ExtendBaseWidget(l)
	return l
}

func (l *link) CreateRenderer() fyne.WidgetRenderer { return widget.NewSimpleRenderer(l.text) }
func (l *link) Cursor() desktop.Cursor              { return desktop.PointerCursor }

func (l *link) Tapped(*fyne.PointEvent) {
	address, err := url.Parse(l.address)
	if err == nil {
		err = fyne.CurrentApp().OpenURL(address)
	}
	if err != nil {
		slog.Warn("opening a link", "error", err)
	}
}
