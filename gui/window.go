// Package gui is Shale's window: a side rail and its pages.
package gui

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"

	"shale/gui/backend"
	"shale/gui/filedialog"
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
	minor   bool // its entry is a small one at the foot of the rail
	content *look.Box
	update  func(snapshot)   // called for each frame while the page is in front
	focus   fyne.Focusable   // gets the keyboard when the page comes to the front; may be nil
	aside   *look.Box        // stands in the rail, whichever page is in front; may be nil
	drop    func([]fyne.URI) // takes files dropped on the page; may be nil
	tick    func()           // called for each frame, whichever page is in front; may be nil
}

// Window is the main window. All its methods but Watch belong to Fyne's goroutine.
type Window struct {
	// OnHidden, if set, is called after Hide.
	OnHidden func()

	ctx     context.Context
	backend Backend
	options Options
	workers sync.WaitGroup
	working sync.Mutex    // keeps a worker from starting while Watch waits for the last
	wake    chan struct{} // asks Watch for a frame
	answers answers
	visible atomic.Bool
	// monitoring tells Watch that the Monitor is the page in front.
	monitoring atomic.Bool

	window   fyne.Window // replaced by each Hide
	root     *look.Box
	main     *look.Box // the rail with its pages; the setup takes its place
	rail     *rail
	notices  *notices
	pages    []*page
	front    *page
	chat     *chatPage
	models   *modelsPage
	monitor  *monitorPage
	settings *settingsPage
	doctor   *page
	setup    *setup
	loader   loader
	latest   snapshot

	systemDialog func(context.Context, filedialog.Request) ([]string, error)
	browsed      string // the folder in which the window's own file dialog last ended

	appearance *appearance
	memory     memory

	app       fyne.App
	size      fyne.Size // that the next Show gives the window
	onClose   func()
	shortcuts map[desktop.CustomShortcut]func()
}

// New builds the window, hidden, and gives app Shale's theme. The window's loads and replies end with ctx.
func New(ctx context.Context, app fyne.App, screen Screen, service Backend, options Options) *Window {
	w := &Window{
		ctx: ctx, backend: service, options: options, wake: make(chan struct{}, 1), window: app.NewWindow("Shale"),
		app: app, shortcuts: map[desktop.CustomShortcut]func(){}, systemDialog: filedialog.Ask,
	}
	w.memory.path = options.WindowFile
	last := w.memory.recall()
	w.size = fyne.NewSize(last.Width, last.Height)
	w.appearance = newAppearance(w, screen, last)
	w.latest.inEffect, w.latest.stored = service.InEffect(), service.Settings()
	w.loader.window = w
	w.setup = newSetup(w)
	w.chat, w.models, w.monitor, w.settings = newChatPage(w), newModelsPage(w), newMonitorPage(w), newSettingsPage(w)
	w.doctor = &newDoctorPage(w).page
	w.pages = []*page{&w.chat.page, &w.models.page, &w.monitor.page, &newConnectPage(w).page, w.doctor, &w.settings.page}
	w.rail, w.notices = newRail(w), newNotices(w)

	var contents []fyne.CanvasObject
	for i, p := range w.pages {
		contents = append(contents, p.content)
		w.shortcut(fyne.KeyName(strconv.Itoa(i+1)), fyne.KeyModifierShortcutDefault, func() { w.open(p) })
	}
	w.shortcut(fyne.KeyComma, fyne.KeyModifierShortcutDefault, func() { w.open(&w.settings.page) })
	w.main = look.Grow(look.Row(0, w.rail.content, look.Rule().Wide(1), look.Grow(look.Column(0, contents...))).Stretch())
	w.root = look.Column(0, w.notices.content, w.main, w.setup.content).AtLeast(fyne.NewSize(leastWidth, leastHeight))
	w.open(&w.chat.page)
	w.chat.reopen(last.Chat)
	return w
}

func (w *Window) open(front *page) {
	w.front = front
	w.monitoring.Store(front == &w.monitor.page)
	w.requestFrame()
	for _, p := range w.pages {
		look.SetVisible(p.content, p == front)
	}
	look.SetVisible(w.main, front != &w.setup.page)
	look.SetVisible(w.setup.content, front == &w.setup.page)
	w.rail.highlight(front)
	w.redraw()
	w.focus()
}

// low reports that the window has no room for ornaments.
func (w *Window) low() bool {
	const roomyHeight = 600
	return w.main.Size().Height < roomyHeight
}

func (w *Window) dropped(files []fyne.URI) {
	if len(files) > 0 && w.front.drop != nil && w.window.Canvas().Overlays().Top() == nil {
		w.front.drop(files)
	}
}

func (w *Window) focus() {
	switch c := w.window.Canvas(); {
	case !w.visible.Load() || c.Overlays().Top() != nil:
	case w.front.focus == nil:
		c.Unfocus()
	default:
		c.Focus(w.front.focus)
	}
}

func (w *Window) apply(now snapshot) {
	w.loader.observe(now)
	if now.stored.Model != w.latest.stored.Model {
		w.chat.followDefault()
	}
	w.latest = now
	w.chat.followLoads()
	for _, answer := range now.answers {
		answer()
	}
	w.appearance.fit()
	w.redraw()
	w.remember()
	// Any click leaves Fyne with nothing in focus, and the next thing typed or pasted would be lost.
	if w.window.Canvas().Focused() == nil {
		w.focus()
	}
}

// redraw brings the widgets in line with the window's state. It repaints only if that changes something.
func (w *Window) redraw() {
	w.rail.update(w.latest, w.low())
	w.notices.update(w.latest)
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
