package gui

import "sync"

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

// ask is work whose outcome touches widgets: the answer runs on Fyne's goroutine, with the next frame.
func (w *Window) ask(question func() (answer func())) {
	w.work(func() { w.answers.add(question()) })
}

// answers wait for a frame, which a hidden window does not draw.
type answers struct {
	mu      sync.Mutex // guards waiting
	waiting []func()
}

func (a *answers) add(answer func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waiting = append(a.waiting, answer)
}

func (a *answers) take() (taken []func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	taken, a.waiting = a.waiting, nil
	return taken
}
