package models

import "shale/engine"

// Files returns those that a load of an installed model would read. It reads the disk.
func (p *Pool) Files(id string) (engine.Files, error) {
	spec, err := p.config.Source.Spec(id)
	return spec.Files, err
}
