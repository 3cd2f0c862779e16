package bench

import "time"

// showLoad passes on the engine's progress while it loads, until stop is called.
func (b *bench) showLoad() (stop func()) {
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for tick := time.Tick(200 * time.Millisecond); ; {
			select {
			case <-quit:
				return
			case <-tick:
			}
			if p := b.engine.Stats().Progress; p.Step != "" {
				b.Progress(p.Step, p.DoneBytes, p.TotalBytes)
			}
		}
	}()
	return func() {
		close(quit)
		<-done
	}
}
