package models

// Draining reports whether a model has stopped taking requests, to make way for another.
func (p *Pool) Draining(id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.entries[id].draining
}
