// Package desktop opens Shale's window and its tray icon. With the build tag nogui, or without cgo, it links no
// toolkit and only says so.
package desktop

import (
	"context"

	"shale/engine"
	"shale/installer"
	"shale/telemetry"
)

// Backend is the service behind the window and the tray. Its methods are called from several goroutines.
type Backend interface {
	// Models lists the models on offer.
	Models() []installer.Model
	// Load replaces the loaded model with a catalog id, a path or a Hugging Face name. It blocks; its progress and
	// its failure also appear in Stats. An empty ref means the one last asked for, or else the starter.
	Load(ctx context.Context, ref string) error
	// Unload frees the model and cancels a load in progress.
	Unload()
	// Generate blocks until the reply ends. When ctx ends it returns the partial result and ctx's error.
	Generate(ctx context.Context, request engine.Request, emit func(engine.Event)) (engine.Result, error)
	// Stats is cheap enough to poll.
	Stats() engine.Stats
	// Telemetry is the latest sample of the machine. It is cheap enough to poll.
	Telemetry() telemetry.Snapshot
	// TelemetryHistory is the last minute's samples, oldest first.
	TelemetryHistory() []telemetry.Snapshot
	// Heat is the expert tier's map, or the zero Heat if the model does not use the tier.
	Heat() engine.Heat
}

// Options is what the window and the tray say about the rest of the app.
type Options struct {
	APIURL  string // the address that clients use
	APIErr  error  // why the API is not running, if it is not
	Version string
}
