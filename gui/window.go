// Package gui is Shale's window: a side rail and its pages.
package gui

import (
	"context"
	"sync"
	"sync/atomic"

	"fyne.io/fyne/v2"

	"shale/assets"
	"shale/gui/backend"
	"shale/gui/look"
)

// Sizes, in pixels.
const (
	columnWidth = 760 // of a page's content
	pageMargin  = 24
)

// Backend is what the window needs of the service.
type Backend = backend.Service

// Options is the rest of the app, as the window sees it.
type Options = backend.Options

// page is an entry of the rail with what it shows.
type page struct {
	title   string
	icon    fyne.Resource
	content *look.Box
	update  func(snapshot)   // called for each frame while the page is in front
	focus   fyne.Focusable   // gets the keyboard when the page comes to the front; may be nil
	aside   *look.Box        // stands in the rail, whichever page is in front; may be nil
	drop    func([]fyne.URI) // takes files dropped on the page; may be nil
	tick    func()           // called for each frame, whichever page is in front; may be nil
}

// Window is the main window. All its methods but Watch belong to Fyne's goroutine.
type Window struct {
	ctx     context.Context
	backend Backend
	options Options
	workers sync.WaitGroup
	working sync.Mutex    // keeps a worker from starting while Watch waits for the last
	wake    chan struct{} // asks Watch for a frame
	visible atomic.Bool
	// monitoring tells Watch that the Monitor is the page in front.
	monitoring atomic.Bool

	window  fyne.Window
	root    *look.Box
	rail    *rail
	pages   []*page
	front   *page
	chat    *chatPage
	models  *modelsPage
	monitor *monitorPage
	loader  loader
	latest  snapshot

	shortcuts map[string]func() // by the shortcut's name
}

// New builds the window, hidden, and gives app Shale's theme. The window's loads and replies end with ctx.
func New(ctx context.Context, app fyne.App, service Backend, options Options) *Window {
	app.Settings().SetTheme(look.Theme{})
	w := &Window{
		ctx: ctx, backend: service, options: options, wake: make(chan struct{}, 1), window: app.NewWindow("Shale"),
		shortcuts: map[string]func(){},
	}
	w.loader.window = w
	w.chat, w.models, w.monitor = newChatPage(w), newModelsPage(w), newMonitorPage(w)
	w.pages = []*page{&w.chat.page, &w.models.page, &w.monitor.page}
	w.rail = newRail(w.pages, options, w.open)

	parts := []fyne.CanvasObject{w.rail.content, look.Rule().Wide(1)}
	for _, p := range w.pages {
		parts = append(parts, p.content)
	}
	w.root = look.Row(0, parts...).Stretch().AtLeast(fyne.NewSize(760, 560))
	w.window.SetPadded(false)
	w.window.SetContent(w.root)
	w.window.Resize(fyne.NewSize(1080, 740))
	w.window.SetMaster()
	w.window.SetOnDropped(func(_ fyne.Position, files []fyne.URI) { w.dropped(files) })
	w.open(&w.chat.page)
	return w
}

// OnClose sets what the window's close button does.
func (w *Window) OnClose(f func()) { w.window.SetCloseIntercept(f) }

// Show brings the window to the front.
func (w *Window) Show() {
	w.visible.Store(true)
	w.requestFrame()
	w.window.Show()
	w.window.RequestFocus()
	w.focus()
}

// Hide hides the window and stops its updates. A reply or a load goes on.
func (w *Window) Hide() {
	w.visible.Store(false)
	w.window.Canvas().Unfocus() // or the caret would go on blinking
	w.window.Hide()
}

func (w *Window) open(front *page) {
	w.front = front
	w.monitoring.Store(front == &w.monitor.page)
	w.requestFrame()
	for _, p := range w.pages {
		look.SetVisible(p.content, p == front)
	}
	w.rail.highlight(front)
	w.redraw()
	w.focus()
}

func (w *Window) dropped(files []fyne.URI) {
	if w.front.drop != nil && w.window.Canvas().Overlays().Top() == nil {
		w.front.drop(files)
	}
}

func (w *Window) focus() {
	if w.window.Canvas().Overlays().Top() != nil {
		return
	}
	if w.front.focus == nil {
		w.window.Canvas().Unfocus()
		return
	}
	w.window.Canvas().Focus(w.front.focus)
}

func (w *Window) apply(now snapshot) {
	w.loader.observe(now)
	w.chat.seenLoad = w.chat.seenLoad && now.loaded() && now.Model.ID == w.latest.Model.ID
	if now.loaded() && now.Err != nil {
		w.chat.seenLoad = true // the model that outlived a failed load is no news
	}
	w.latest = now
	w.redraw()
	// Any click leaves Fyne with nothing in focus, and the next thing typed or pasted would be lost.
	if c := w.window.Canvas(); c.Focused() == nil && c.Overlays().Top() == nil && w.visible.Load() {
		w.focus()
	}
}

// redraw brings the widgets in line with the window's state. It repaints only if that changes something.
func (w *Window) redraw() {
	w.rail.update(w.latest)
	w.front.update(w.latest)
	for _, p := range w.pages {
		if p.tick != nil {
			p.tick()
		}
	}
	w.root.Relayout()
	if sheet, ok := w.window.Canvas().Overlays().Top().(*look.Box); ok {
		sheet.Relayout()
	}
}

// work runs f, which may block, on a goroutine that Watch waits for.
func (w *Window) work(f func()) {
	w.working.Lock()
	defer w.working.Unlock()
	if w.ctx.Err() == nil {
		w.workers.Go(func() {
			f()
			w.requestFrame()
		})
	}
}

func svg(name, source string) fyne.Resource {
	return fyne.NewStaticResource(name+".svg", []byte(source))
}

func logo(side float32) *look.Icon { return look.NewIcon(svg("shale", assets.IconSVG), "", side) }

// header is the bar at the top of a page.
func header(children ...fyne.CanvasObject) *look.Box {
	strut := look.Column(0).Pad(0, 17) // so that all pages' bars are equally high
	return look.Column(0, look.Row(0, strut, look.Grow(look.Row(8, children...))).Pad(16, 10), look.Rule())
}

// titleBar is the header of a page that has only its title there.
func titleBar(title string) *look.Box {
	return header(look.Row(0, look.NewLabel(title, look.Strong(15))).Pad(8, 0))
}

func centred(child fyne.CanvasObject) *look.Box {
	return look.Row(0, look.Spacer(), child, look.Spacer())
}
