package engine

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"shale/engine/enginetest"
	"shale/engine/synth"
)

// generated holds the models that tests share, since making one takes longer than most tests.
var generated struct {
	sync.Mutex
	dir   string
	paths map[string]string
}

func TestMain(m *testing.M) {
	m.Run()
	if generated.dir != "" {
		_ = os.RemoveAll(generated.dir)
	}
}

// SharedModel returns the file of a generated model, which the test must not change.
func SharedModel(t testing.TB, spec synth.Spec) string {
	t.Helper()
	enginetest.Runtime(t)
	generated.Lock()
	defer generated.Unlock()
	key := fmt.Sprint(spec)
	if path, ok := generated.paths[key]; ok {
		return path
	}
	var err error
	if generated.dir == "" {
		if generated.dir, err = os.MkdirTemp("", "shale-test-"); err != nil {
			t.Fatal(err)
		}
		generated.paths = map[string]string{}
	}
	path := filepath.Join(generated.dir, fmt.Sprintf("tiny%d.gguf", len(generated.paths)))
	if err := synth.Write(t.Context(), path, spec, nil); err != nil {
		t.Fatal(err)
	}
	generated.paths[key] = path
	return path
}

// SetOutage is setOutage.
func (m *Model) SetOutage(outage error) { m.setOutage(outage) }
