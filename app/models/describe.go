package models

import (
	"time"

	"shale/engine"
)

// Files returns those that a load of an installed model would read. It reads the disk.
func (p *Pool) Files(id string) (engine.Files, error) {
	spec, err := p.config.Source.Spec(id)
	return spec.Files, err
}

// SuspendsAt is when a loaded model is suspended if it gets no more work. It is false if idle models stay loaded.
func (p *Pool) SuspendsAt(name string) (time.Time, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	since := time.Now()
	for _, e := range p.named(name) {
		if e.idle != nil {
			since = e.idleSince
		}
	}
	return since.Add(p.idleTime), p.idleTime > 0
}
