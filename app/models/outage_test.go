package models_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"shale/app/models"
	"shale/app/models/modelstest"
	"shale/engine"
	"shale/engine/plan"
	"shale/internal/fault"
	"shale/internal/units"
)

func TestACutOffFileIsAnOutageUntilItIsWhole(t *testing.T) {
	specs := tinyModels(t, "a")
	path := specs[0].Files.Model
	content := read(t, path)
	pool, _ := roomy(t, models.Config{}, specs...)
	if err := os.Truncate(path, int64(len(content)/2)); err != nil {
		t.Skip("this system keeps a mapped file from being cut off:", err)
	}
	eventually(t, "the model to be freed", func() bool { return pool.Stats().Suspended })
	_, err := pool.Generate(t.Context(), ask("", 1), nil)
	for _, err := range []error{err, pool.Stats().Trouble(), pool.Wake(t.Context(), "")} {
		if !errors.Is(err, fault.Unavailable) || !strings.Contains(err.Error(), "a.gguf was changed") {
			t.Errorf("got %v, want an outage that names the file", err)
		}
	}
	write(t, path, content)
	eventually(t, "a load that nobody asked for", func() bool { return pool.Stats().Shown() == engine.Ready })
	wantAnswer(t, pool, "", "a")

	must(t, os.Truncate(path, int64(len(content)/2)))
	eventually(t, "the second outage", func() bool { return pool.Stats().Suspended })
	pool.Unload("")
	if err := pool.Stats().Trouble(); err != nil {
		t.Errorf("after an unload: got %v, want no trouble", err)
	}
}

func TestAStalledModelIsGivenUpAndTheOthersGoOn(t *testing.T) {
	pool, _ := roomy(t, models.Config{Engine: engine.Config{StallTime: 2 * time.Second}}, tinyModels(t, "a", "b")...)
	release := hold(t, pool, "")
	defer release()
	_, err := pool.Generate(t.Context(), ask("", 1), nil)
	eventually(t, "the failure", func() bool { return pool.Stats().State == engine.Failed })
	if err == nil || !strings.Contains(err.Error(), "stalled") || !errors.Is(pool.Stats().Trouble(), err) {
		t.Errorf("got %v, shown as %v; want a stall", err, pool.Stats().Trouble())
	}
	wantAnswer(t, pool, "b", "b")
}

// The statistics are what /health and /status answer from.
func TestStatsWaitForNeitherTheDiskNorADriver(t *testing.T) {
	stuck, freed := make(chan struct{}), make(chan struct{})
	pool, source := modelstest.NewPool(t, models.Config{Engine: engine.Config{Machine: func([]plan.Card) plan.Machine {
		close(stuck)
		<-freed
		return plan.Machine{FreeRAMBytes: 64 * units.GiB}
	}}}, tinyModels(t, "a")...)
	waiting := send(t, pool, ask("a", 1))
	<-stuck
	source.Change(func([]models.Spec) { // every call of the source waits meanwhile
		if s, offered := pool.Stats(), pool.Default(); s.State != engine.Loading || offered.Name != "a" || offered.ContextTokens != 1<<15 {
			t.Errorf("got %s and %+v, want the default loading", s.State, offered)
		}
	})
	close(freed)
	must(t, waiting.wait())
}
