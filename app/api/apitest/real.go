package apitest

import (
	"context"
	"path/filepath"
	"testing"

	"shale/engine"
	"shale/engine/chat/chattest"
	"shale/engine/enginetest"
	"shale/engine/synth"
	"shale/internal/options"
	"shale/internal/units"
	"shale/telemetry"
)

// Real is the real engine with one model, on the CPU, on a machine of which nothing is known.
type Real struct {
	*engine.Engine
	files   engine.Files
	options options.Engine
}

// Load loads a model until the test ends. With config.Script, the test decides what the model writes, and the template,
// the parser and the prompt cache still do their work.
func Load(t testing.TB, files engine.Files, config engine.Config, o options.Engine) *Real {
	t.Helper()
	files.ID, files.Runtime, o.CPUOnly = ModelID, enginetest.Runtime(t), true
	config.FreeRAM = func() (int64, error) {
		_, free, err := telemetry.Memory()
		return free, err
	}
	r := &Real{Engine: engine.New(config), files: files, options: o}
	t.Cleanup(r.Close)
	if err := r.Load(t.Context(), ""); err != nil {
		t.Fatal(err)
	}
	return r
}

// Load loads the one model, whatever the reference.
func (r *Real) Load(ctx context.Context, _ string) error {
	fetch := func(context.Context, func(engine.Progress)) (engine.Files, error) { return r.files, nil }
	return r.Engine.Load(ctx, engine.Source{ID: ModelID, Fetch: fetch}, r.options)
}

// Standby names that model.
func (r *Real) Standby() (id string, contextTokens int) { return ModelID, r.options.ContextTokens }

// SetReserve loads the model again, although it has no card to free.
func (r *Real) SetReserve(ctx context.Context, bytes int64) error {
	return r.Engine.SetReserve(ctx, units.Size(max(bytes, 0)), 0)
}

// Telemetry knows nothing.
func (*Real) Telemetry() telemetry.Snapshot { return telemetry.Snapshot{} }

// TelemetryHistory is empty.
func (*Real) TelemetryHistory() []telemetry.Snapshot { return nil }

// Tiny loads a generated model with the flagship's architecture, which asks for calls as Qwen does and takes pictures.
// Left to itself, it writes noise until it is stopped.
func Tiny(t testing.TB, config engine.Config, o options.Engine) *Real {
	t.Helper()
	spec := synth.TinyQwen4Exp()
	spec.Layers, spec.Template, spec.Pictures = 4, chattest.Tagged, true
	spec.ContextTokens = max(spec.ContextTokens, int64(o.ContextTokens))
	files := engine.Files{Model: enginetest.Generate(t, spec), Encoder: filepath.Join(t.TempDir(), "mmproj.gguf")}
	if err := synth.WriteEncoder(t.Context(), files.Encoder, synth.TinyEncoder()); err != nil {
		t.Fatal(err)
	}
	o.Threads, o.Drafts = 1, options.DraftsOff // threads that wait for each other crawl on a busy machine
	return Load(t, files, config, o)
}
