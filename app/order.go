package app

import (
	"context"

	"shale/installer"
)

// putCardFirst has Vulkan pin memory for the model's card, and not for whichever the drivers list first. It must come
// before this process opens the runtime.
func (l *loading) putCardFirst(ctx context.Context) {
	s := l.service
	s.mu.Lock()
	opened := s.runtime != ""
	s.mu.Unlock()
	if opened || installer.BackendOf(l.runtime) != "vulkan" || !s.meter.MayHaveSeveralCards(ctx) {
		return
	}
	pc := s.findCards(ctx, l.runtime)
	// Without a plan the first discrete card is taken, and the load says what is wrong.
	p, _ := planFor(installer.Details{Model: installer.Model{Installed: true, Path: l.model.Path}}, l.settings, pc)
	var key string
	if len(p.Parts) > 0 {
		key = p.Parts[0].Card
	}
	pc.PinFor(key)
}
