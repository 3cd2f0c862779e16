package models_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"

	"shale/app/models"
	"shale/app/models/modelstest"
	"shale/engine"
	"shale/installer"
	"shale/internal/fault"
)

// spoil makes the models b, c and d fail: by their header, by their size, and only in llama.cpp.
func spoil(t *testing.T, specs []models.Spec) {
	t.Helper()
	content := read(t, specs[1].Files.Model)
	write(t, specs[1].Files.Model, content[:len(content)/2])
	specs[2].Options.ContextTokens = 1 << 22
	write(t, specs[3].Files.Model, bytes.Replace(content, []byte("output_norm"), []byte("output_form"), 1))
}

func TestAModelThatWillNotLoadLeavesTheRunningOneAsItWas(t *testing.T) {
	specs := tinyModels(t, "a", "b", "c", "d")
	spoil(t, specs)
	pool, source, loads := cramped(t, specs...)
	source.Change(func(specs []models.Spec) { specs[0].Options.ContextTokens = 512 })
	for _, c := range []struct {
		name, cause string
		loads       int32
	}{{"b", "cut off", 1}, {"c", "of RAM", 1}, {"d", "output_norm", 3}, {"d", "output_norm", 3}} {
		_, err := pool.Generate(t.Context(), ask(c.name, 1), nil)
		if !errors.Is(err, fault.NoModel) || !strings.Contains(err.Error(), c.name+" cannot be loaded") || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s: got %v, want its name and %q", c.name, err, c.cause)
		}
		eventually(t, "the default", func() bool { return pool.Stats().Loaded() })
		if s := pool.Stats(); s.Model.ContextTokens != 1<<15 || s.Err != nil || loads.Load() != c.loads {
			t.Errorf("%s: got %+v after %d loads, want the default as it was after %d", c.name, s, loads.Load(), c.loads)
		}
	}
}

// beginSwitch announces a default whose download has not ended.
func beginSwitch(t *testing.T, pool *models.Pool, name string) (*models.Switch, context.Context) {
	t.Helper()
	ctx, job := new(installer.Store).Begin(t.Context(), name)
	t.Cleanup(job.End)
	job.Report("Downloading", 1, 4)
	return pool.BeginSwitch(name, job), ctx
}

func TestTheDefaultChangesOnlyWhenTheNewOneHasLoaded(t *testing.T) {
	specs := tinyModels(t, "a", "b", "c", "d", "e")
	spoil(t, specs)
	tight, _, _ := cramped(t, specs...)
	wide, _ := roomy(t, models.Config{}, specs...)
	for _, pool := range []*models.Pool{tight, wide} {
		for _, spec := range []models.Spec{specs[1], specs[3]} {
			change, _ := beginSwitch(t, pool, spec.Name)
			wantAnswer(t, pool, "", "a")
			err := change.Load(t.Context(), spec)
			wantAnswer(t, pool, "", "a")
			if s := pool.Stats(); !errors.Is(err, fault.Damaged) || !errors.Is(s.Err, err) || s.Trouble() != nil {
				t.Errorf("%s: got %v, shown as %v with %v; want the failure beside a sound default", spec.Name, err, s.Err, s.Trouble())
			}
		}
		change, _ := beginSwitch(t, pool, "e")
		must(t, change.Load(t.Context(), specs[4]))
		wantAnswer(t, pool, "", "e")
		wantLoaded(t, pool, "e")
	}
}

func TestWithoutAnotherModelRequestsWaitForTheDownload(t *testing.T) {
	specs := tinyModels(t, "a")
	pool, _ := modelstest.NewPool(t, models.Config{})
	for _, giveUp := range []func(){pool.CancelLoad, pool.UnloadAll} {
		change, download := beginSwitch(t, pool, "a")
		waiting := send(t, pool, ask("a", 2))
		if s := pool.Stats(); s.State != engine.Loading || s.Progress.DoneBytes != 1 || s.Model.ID != "a" || s.Queued != 1 {
			t.Errorf("stats = %+v, want the download's progress and a request that waits", s)
		}
		giveUp()
		if err := waiting.wait(); !errors.Is(err, fault.NoModel) || download.Err() == nil || !errors.Is(change.Load(t.Context(), specs[0]), context.Canceled) {
			t.Errorf("got %v, want the request, the download and the load ended", err)
		}
	}

	change, _ := beginSwitch(t, pool, "a")
	waiting := send(t, pool, ask("", 2))
	must(t, errors.Join(change.Load(t.Context(), specs[0]), waiting.wait()))
}

func TestALaterChoiceWinsAndLetsTheDownloadGoOn(t *testing.T) {
	specs := tinyModels(t, "a", "b", "c")
	pool, _ := roomy(t, models.Config{}, specs...)
	first, download := beginSwitch(t, pool, "b")
	pool.UnloadAll()
	second, _ := beginSwitch(t, pool, "c")
	must(t, second.Load(t.Context(), specs[2]))
	if err := first.Load(t.Context(), specs[1]); !errors.Is(err, context.Canceled) || download.Err() != nil {
		t.Errorf("got %v, and the download %v; want only the load dropped", err, download.Err())
	}
	wantAnswer(t, pool, "", "c")
}

func TestFreeingTheCardDuringASwitchGivesUpOnlyItsLoad(t *testing.T) {
	specs := tinyModels(t, "a", "b")
	pool, _, _ := cramped(t, specs...)
	for _, name := range []string{"", "b"} {
		change, download := beginSwitch(t, pool, "b")
		must(t, pool.Suspend(name))
		if err := change.Load(t.Context(), specs[1]); !errors.Is(err, context.Canceled) || download.Err() != nil {
			t.Errorf("%q: got %v, and the download %v; want only the load dropped", name, err, download.Err())
		}
		wantAnswer(t, pool, "", "a")
	}

	// This one has its files, and waits for the default's reply.
	running := send(t, pool, ask("", 0))
	change, _ := beginSwitch(t, pool, "b as it was typed")
	ended := make(chan error)
	go func() { ended <- change.Load(t.Context(), specs[1]) }()
	eventually(t, "the load to wait", func() bool { return pool.Draining("a") })
	must(t, pool.Suspend("b"))
	if err, s := <-ended, pool.Stats(); !errors.Is(err, context.Canceled) || s.Model.ID != "a" || running.ended() {
		t.Errorf("got %v and the default %s, want the switch given up and the reply going on", err, s.Model.ID)
	}
}
