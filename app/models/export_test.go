package models

import "shale/engine"

// Draining reports whether a model has stopped taking requests, to make way for another.
func (p *Pool) Draining(id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.entries[id].draining
}

// InMemory describes the models that hold memory. Stats shows one of them as loading while a switch to it waits.
func (p *Pool) InMemory() (all []engine.Info) {
	for _, t := range p.tenants() {
		all = append(all, t.info)
	}
	return all
}
