// Package setup leads from a PC to a model that answers. It judges what fits, chooses and tests a runtime, has models
// downloaded, hands them to the pool, and stores the user's choices. The window and the terminal both call it.
package setup

import (
	"context"
	"sync"
	"sync/atomic"

	"shale/app/hardware"
	"shale/app/models"
	"shale/engine/ggml"
	"shale/installer"
	"shale/installer/download"
	"shale/installer/runtime"
	"shale/installer/settings"
)

// Starter is the catalog's small first model.
const Starter = "starter"

// Setup is safe for concurrent use.
type Setup struct {
	// The PC and the packs, for which tests have stand-ins.
	FindCards   func(ctx context.Context, runtimeDir string) hardware.Survey
	SelfTest    func(ctx context.Context, runtimeDir string, keys []string) error
	DiskBytes   func() (free int64, err error)
	RAMRate     func() (bytesPerSecond float64)
	GetPack     func(ctx context.Context, backend string, cards []runtime.CUDACard, t *download.Tracker) (dir string, err error)
	CheckSystem func(runtimeDir string) error

	settings *settings.Live
	catalog  installer.Catalog
	library  *models.Library
	runtimes *runtime.Store
	pool     *models.Pool

	surveying sync.Mutex // guards surveyed, and is held during a survey
	surveyed  cachedSurvey

	footprints footprints

	failed atomic.Pointer[failedLoad] // for Retry
}

// New joins the parts, and looks at nothing yet.
func New(live *settings.Live, catalog installer.Catalog, library *models.Library, pool *models.Pool) *Setup {
	store := library.Store()
	return &Setup{
		FindCards: hardware.Find, SelfTest: hardware.SelfTest, DiskBytes: store.FreeBytes, GetPack: store.Runtimes.Pack, CheckSystem: ggml.CheckSystem,
		RAMRate:  sync.OnceValue(hardware.RAMRate),
		settings: live, catalog: catalog, library: library, runtimes: store.Runtimes, pool: pool,
	}
}
