// Package modelstest gives tests a real pool of models whose files they name, without a Shale home.
package modelstest

import (
	"sync"
	"testing"

	"shale/app/hardware"
	"shale/app/models"
	"shale/engine"
	"shale/engine/enginetest"
	"shale/internal/fault"
	"shale/internal/options"
)

// Source is a models.Source of fixed specs. The first is the default.
type Source struct {
	mu    sync.Mutex // guards specs
	specs []models.Spec
}

// Spec names a model's files, and gives them the test's runtime.
func Spec(t testing.TB, name string, files engine.Files, o options.Engine) models.Spec {
	t.Helper()
	files.Runtime = enginetest.Runtime(t)
	return models.Spec{Ref: models.Ref{ID: name, Name: name, Embeds: engine.Embeds(files.Model)}, Files: files, Options: o}
}

// NewPool returns a pool that has loaded nothing yet, until the test ends. It fills in what config lacks.
func NewPool(t testing.TB, config models.Config, specs ...models.Spec) (*models.Pool, *Source) {
	source := &Source{specs: specs}
	config.Source = source
	if config.Engine.FreeRAM == nil {
		config.Engine.FreeRAM = hardware.FreeRAM
	}
	if config.Engine.Prompts == nil {
		config.Engine.Prompts = engine.NewPrompts("", 0, 0)
	}
	pool := models.New(config)
	t.Cleanup(pool.Close)
	return pool, source
}

// Change edits the specs, as a change of the settings would.
func (s *Source) Change(change func([]models.Spec)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(s.specs)
}

// List has all specs.
func (s *Source) List() (all []models.Installed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, spec := range s.specs {
		all = append(all, models.Installed{Ref: spec.Ref, ContextTokens: spec.Options.ContextTokens})
	}
	return all
}

// Chosen is the first spec.
func (s *Source) Chosen() models.Installed { return append(s.List(), models.Installed{})[0] }

// Find takes exact names only.
func (s *Source) Find(name string) (models.Ref, bool) {
	spec, err := s.Spec(name)
	return spec.Ref, err == nil
}

// Spec returns the one with an id.
func (s *Source) Spec(id string) (models.Spec, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, spec := range s.specs {
		if spec.ID == id {
			return spec, nil
		}
	}
	return models.Spec{}, fault.New(fault.NotFound, "There is no model %s.", id)
}
