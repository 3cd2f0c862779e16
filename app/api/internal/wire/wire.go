// Package wire holds what the API's dialects share: reading a JSON body, writing replies and event streams, and the
// HTTP status of each fault.
package wire

import (
	"context"

	"shale/engine"
)

// Backend is the part of api.Backend that the dialects use.
type Backend interface {
	Generate(ctx context.Context, r engine.Request, onEvent func(engine.Event)) (engine.Result, error)
	Stats() engine.Stats
}

// Loaded reports whether a model is ready for requests.
func Loaded(s engine.Stats) bool { return s.State == engine.Ready || s.State == engine.Working }

// Known returns nil for a zero value, so that JSON shows it as unknown.
func Known[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}
