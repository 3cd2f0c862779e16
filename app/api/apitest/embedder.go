package apitest

import (
	"testing"

	"shale/app/models"
	"shale/app/models/modelstest"
	"shale/engine"
	"shale/engine/enginetest"
	"shale/internal/options"
)

// EmbedderID is the name of the embedding model of WithEmbedder.
const EmbedderID = "embedder"

// WithEmbedder is a real pool that has loaded nothing yet. It has SmolLM2 as ModelID, and all-MiniLM-L6-v2 as EmbedderID.
func WithEmbedder(t testing.TB) *Real {
	t.Helper()
	o := options.Engine{CPUOnly: true, Threads: 1, ContextTokens: 1024}
	pool, _ := modelstest.NewPool(t, models.Config{},
		modelstest.Spec(t, ModelID, engine.Files{Model: enginetest.Smol(t)}, o),
		modelstest.Spec(t, EmbedderID, engine.Files{Model: enginetest.Embedder(t)}, o))
	return &Real{pool}
}
