package apitest

import (
	"path/filepath"
	"testing"

	"shale/app/models"
	"shale/app/models/modelstest"
	"shale/engine"
	"shale/engine/chat/chattest"
	"shale/engine/enginetest"
	"shale/engine/synth"
	"shale/internal/options"
	"shale/telemetry"
)

// Real is the real pool with one model, on the CPU, on a machine of which nothing is known.
type Real struct{ *models.Pool }

// Load loads a model until the test ends. With config.Script, the test decides what the model writes, and
// the template, the parser and the prompt cache still do their work.
func Load(t testing.TB, files engine.Files, config engine.Config, o options.Engine) *Real {
	t.Helper()
	return load(t, files, models.Config{Engine: config}, o)
}

func load(t testing.TB, files engine.Files, config models.Config, o options.Engine) *Real {
	t.Helper()
	o.CPUOnly = true
	pool, _ := modelstest.NewPool(t, config, modelstest.Spec(t, ModelID, files, o))
	if err := pool.Wake(t.Context(), ""); err != nil {
		t.Fatal(err)
	}
	return &Real{pool}
}

// Telemetry knows nothing.
func (*Real) Telemetry() telemetry.Snapshot { return telemetry.Snapshot{} }

// TelemetryHistory is empty.
func (*Real) TelemetryHistory() []telemetry.Snapshot { return nil }

// Tiny loads a generated model with the flagship's architecture, which asks for calls as Qwen does and takes pictures.
// Left to itself, it writes noise until it is stopped.
func Tiny(t testing.TB, config engine.Config, o options.Engine) *Real {
	t.Helper()
	return TinyIn(t, models.Config{Engine: config}, o)
}

// TinyIn is Tiny for a test that configures the pool.
func TinyIn(t testing.TB, config models.Config, o options.Engine) *Real {
	t.Helper()
	spec := synth.TinyQwen4Exp()
	spec.Layers, spec.Template, spec.Pictures = 4, chattest.Tagged, true
	spec.ContextTokens = max(spec.ContextTokens, int64(o.ContextTokens))
	files := engine.Files{Model: enginetest.Generate(t, spec), Encoder: filepath.Join(t.TempDir(), "mmproj.gguf")}
	if err := synth.WriteEncoder(t.Context(), files.Encoder, synth.TinyEncoder()); err != nil {
		t.Fatal(err)
	}
	o.Threads, o.Drafts = 1, options.DraftsOff // threads that wait for each other crawl on a busy machine
	return load(t, files, config, o)
}
