package gui

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/test"
	"github.com/dlclark/regexp2/v2"

	"shale/engine"
	"shale/gui/filedialog"
	"shale/gui/look"
	"shale/internal/refusal"
	"shale/telemetry"
)

// fakeBackend does what the test tells it to through events and endings.
type fakeBackend struct {
	fakePC
	events  chan engine.Event
	endings chan error
	results chan engine.Result
	refused refusal.Log

	mu                        sync.Mutex
	stats                     engine.Stats
	machine                   telemetry.Snapshot
	screen                    fakeScreen
	heat                      engine.Heat
	promptBytes               int64
	loadErr                   error
	forgetErr                 error
	polls                     int
	samples, histories, heats int // the calls that only the Monitor makes
	calls                     []string
	requests                  []engine.Request
}

func (b *fakeBackend) locked(f func()) { b.mu.Lock(); defer b.mu.Unlock(); f() }

func (b *fakeBackend) Stats() (stats engine.Stats) {
	b.locked(func() { b.polls++; stats = b.stats })
	return stats
}

func (b *fakeBackend) Telemetry() (machine telemetry.Snapshot) {
	b.locked(func() { b.samples++; machine = b.machine })
	machine.Time = time.Now().Truncate(time.Second)
	return machine
}

func (b *fakeBackend) TelemetryHistory() []telemetry.Snapshot {
	b.locked(func() { b.histories++ })
	return nil
}

func (b *fakeBackend) Heat(string) (heat engine.Heat) {
	b.locked(func() { b.heats++; heat = b.heat })
	return heat
}

func (b *fakeBackend) Load(_ context.Context, ref string) (err error) {
	b.locked(func() { b.calls, err = append(b.calls, "load "+ref), b.loadErr })
	return err
}

func (b *fakeBackend) note(call string) { b.locked(func() { b.calls = append(b.calls, call) }) }

func (b *fakeBackend) Retry(context.Context) error { b.note("retry"); return nil }
func (b *fakeBackend) CancelLoad()                 { b.note("cancel load") }
func (b *fakeBackend) Unload(name string)          { b.note(strings.TrimSpace("unload " + name)) }
func (b *fakeBackend) Suspend(name string) error   { b.note("suspend " + name); return nil }
func (b *fakeBackend) Title(name string) string    { return name }
func (b *fakeBackend) UnloadAll()                  { b.note("unload all") }

func (b *fakeBackend) Wake(_ context.Context, name string) (err error) {
	b.locked(func() { b.calls, err = append(b.calls, "wake "+name), b.loadErr })
	return err
}

func (b *fakeBackend) Forget(owner string) (err error) {
	b.locked(func() { b.calls, err = append(b.calls, "forget "+owner), b.forgetErr })
	return err
}

func (b *fakeBackend) ClearPrompts() error {
	b.locked(func() { b.calls, b.promptBytes = append(b.calls, "clear"), 0 })
	return nil
}

func (b *fakeBackend) PromptDiskBytes() (bytes int64) {
	b.locked(func() { bytes = b.promptBytes })
	return bytes
}

func (b *fakeBackend) Generate(ctx context.Context, request engine.Request, emit func(engine.Event)) (engine.Result, error) {
	b.locked(func() { b.requests = append(b.requests, request) })
	for {
		select {
		case event := <-b.events:
			emit(event)
		case result := <-b.results:
			return result, nil
		case err := <-b.endings:
			return engine.Result{}, err
		case <-ctx.Done():
			return engine.Result{}, ctx.Err()
		}
	}
}

// Count takes a word for a token, and adds five for each message and a hundred for each picture.
func (b *fakeBackend) Count(_ context.Context, request engine.Request) (tokens int, _ error) {
	for _, m := range request.Messages {
		tokens += 5 + len(strings.Fields(m.Text)) + 100*len(m.Pictures)
	}
	return tokens, nil
}

// fakeScreen has no size unless a test gives it one.
type fakeScreen struct {
	width, height int
	zoom          float32
}

func (s *fakeScreen) WorkArea() (width, height int) { return s.width, s.height }
func (s *fakeScreen) SetZoom(factor float32)        { s.zoom = factor }

// harness is a window on a fake clock, whose frames run on the test's goroutine as they would on Fyne's.
type harness struct {
	*Window
	t       *testing.T
	backend *fakeBackend
	queue   chan func()
	frames  int
}

// withWindow starts past the first setup.
func withWindow(t *testing.T, options Options, f func(*harness)) {
	t.Helper()
	withPC(t, options, func(b *fakeBackend) { b.store("model", starterID) }, f)
}

// withPC lets prepare change the backend before the window sees it. Unless that stores a model, it is the first launch.
func withPC(t *testing.T, options Options, prepare func(*fakeBackend), f func(*harness)) {
	t.Helper()
	app := test.NewTempApp(t)
	if options.ChatsDir == "" {
		options.ChatsDir = t.TempDir()
	}
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		backend := &fakeBackend{events: make(chan engine.Event), endings: make(chan error), stats: engine.Stats{State: engine.Unloaded}}
		backend.results = make(chan engine.Result)
		backend.fakePC = newFakePC(t)
		prepare(backend)
		h := &harness{Window: New(ctx, app, &backend.screen, backend, options), t: t, backend: backend, queue: make(chan func(), 1)}
		h.systemDialog = func(context.Context, filedialog.Request) ([]string, error) { return nil, filedialog.ErrNone }
		defer regexp2.StopTimeoutClock() // which the colouring of code starts
		defer h.workers.Wait()
		defer cancel()
		go h.watch(func(frame func()) { h.queue <- frame })
		if options.WindowFile == "" {
			h.size = fyne.NewSize(900, 700)
		}
		h.Show()
		h.settle()
		f(h)
	})
}

// run lets time pass. What falls due at its last instant, such as a frame or a draft's save, has happened when it returns.
func (h *harness) run(duration time.Duration) {
	for end := time.After(duration); ; {
		select {
		case frame := <-h.queue:
			h.draw(frame)
		case <-end:
			for synctest.Wait(); len(h.queue) > 0; synctest.Wait() {
				h.draw(<-h.queue)
			}
			return
		}
	}
}

func (h *harness) draw(frame func()) {
	h.frames++
	frame()
}

func (h *harness) settle() { h.run(2 * pollInterval) }

func (h *harness) setStats(stats engine.Stats) {
	h.backend.locked(func() { h.backend.stats = stats })
	h.settle()
}

func (h *harness) emit(events ...engine.Event) {
	for _, event := range events {
		h.backend.events <- event
	}
	h.settle()
}

func (h *harness) end(err error) { h.backend.endings <- err; h.settle() }

func (h *harness) finish(result engine.Result) { h.backend.results <- result; h.settle() }

func (h *harness) write(text string) { test.Type(h.window.Canvas().Focused(), text) }

func (h *harness) press(key fyne.KeyName) {
	h.window.Canvas().Focused().TypedKey(&fyne.KeyEvent{Name: key})
	h.settle()
}

func (h *harness) say(text string) { h.write(text); h.press(fyne.KeyReturn) }

func walk(object fyne.CanvasObject, visit func(fyne.CanvasObject)) {
	if !object.Visible() {
		return
	}
	visit(object)
	var children []fyne.CanvasObject
	switch o := object.(type) {
	case fyne.Widget:
		children = test.WidgetRenderer(o).Objects()
	case *fyne.Container:
		children = o.Objects
	}
	for _, child := range children {
		walk(child, visit)
	}
}

func textOf(object fyne.CanvasObject) string {
	var words []string
	walk(object, func(o fyne.CanvasObject) {
		if text, ok := o.(*canvas.Text); ok {
			words = append(words, strings.Fields(text.Text)...)
		}
	})
	return strings.Join(words, " ")
}

// top is what the user can reach: the sheet or the menu that is open, or else the window's content.
func (h *harness) top() fyne.CanvasObject {
	if overlay := h.window.Canvas().Overlays().Top(); overlay != nil {
		return overlay
	}
	return h.root
}

// click taps the middle of the last button with a caption, or with one that starts so if it ends in "*". It taps
// through the canvas, so the button must be in reach.
func (h *harness) click(caption string) {
	h.t.Helper()
	var found fyne.CanvasObject
	start, loose := strings.CutSuffix(caption, "*")
	walk(h.top(), func(o fyne.CanvasObject) {
		if _, ok := o.(*look.Button); ok && (textOf(o) == caption || loose && strings.HasPrefix(textOf(o), start)) {
			found = o
		}
	})
	if found == nil {
		h.t.Fatalf("no button %q in %q", caption, textOf(h.top()))
	}
	at := fyne.CurrentApp().Driver().AbsolutePositionForObject(found)
	test.TapCanvas(h.window.Canvas(), at.AddXY(found.Size().Width/2, found.Size().Height/2))
	h.settle()
}

// choose taps an item of the menu that is open.
func (h *harness) choose(caption string) {
	h.t.Helper()
	var found fyne.Tappable
	walk(h.top(), func(o fyne.CanvasObject) {
		if item, ok := o.(fyne.Tappable); ok && textOf(o) == caption {
			found = item
		}
	})
	if found == nil {
		h.t.Fatalf("no item %q in %q", caption, textOf(h.top()))
	}
	found.Tapped(&fyne.PointEvent{})
	h.settle()
}

func (h *harness) wantShown(texts ...string) {
	h.t.Helper()
	for _, want := range texts {
		if got := textOf(h.top()); !strings.Contains(got, want) {
			h.t.Errorf("got %q, want it to show %q", got, want)
		}
	}
}

func (h *harness) wantAbsent(text string) {
	h.t.Helper()
	if got := textOf(h.top()); strings.Contains(got, text) {
		h.t.Errorf("got %q, want it without %q", got, text)
	}
}

func (h *harness) wantCalls(want ...string) {
	h.t.Helper()
	h.backend.locked(func() {
		if got := h.backend.calls; !slices.Equal(got, want) {
			h.t.Errorf("got calls %q, want %q", got, want)
		}
	})
}

// wantRequests compares each request, written as "role:text|role:text".
func (h *harness) wantRequests(want ...string) {
	h.t.Helper()
	var got []string
	h.backend.locked(func() {
		for _, request := range h.backend.requests {
			var messages []string
			for _, m := range request.Messages {
				messages = append(messages, string(m.Role)+":"+m.Text)
			}
			got = append(got, strings.Join(messages, "|"))
		}
	})
	if !slices.Equal(got, want) {
		h.t.Errorf("got requests %q, want %q", got, want)
	}
}

func (h *harness) wantClipboard(want string) {
	h.t.Helper()
	if got := fyne.CurrentApp().Clipboard().Content(); got != want {
		h.t.Errorf("got clipboard %q, want %q", got, want)
	}
}
