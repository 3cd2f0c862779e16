package models_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"

	"shale/engine/enginetest"
	"shale/installer"
	"shale/internal/fault"
)

// app/daemon has a soak of models that fit side by side. Here each load frees another model.
func TestNoRequestIsLostAmongSwapsSwitchesAndUnloads(t *testing.T) {
	enginetest.Long(t)
	specs := tinyModels(t, "a", "b", "c", "d", "e")
	spoil(t, specs)
	pool, _, loads := cramped(t, specs...)
	sound := []string{"a", "e"}
	step := func(random *rand.Rand) error {
		switch name := sound[random.IntN(2)]; random.IntN(12) {
		case 0:
			_, job := new(installer.Store).Begin(t.Context(), name)
			defer job.End()
			spec := specs[[]int{0, 3, 4}[random.IntN(3)]]
			return except(pool.BeginSwitch(spec.Name, job).Load(t.Context(), spec), context.Canceled, fault.Damaged)
		case 1:
			return except(pool.Suspend([]string{"", name}[random.IntN(2)]), fault.Busy)
		case 2:
			_, err := pool.Generate(t.Context(), ask([]string{"b", "d"}[random.IntN(2)], 1), nil)
			return except(err, fault.NoModel)
		case 3:
			p := send(t, pool, ask(name, 0))
			p.cancel()
			return except(p.wait(), context.Canceled)
		case 4, 5, 6:
			_, err := pool.Generate(t.Context(), ask("", 2), nil)
			return err
		default:
			wantAnswer(t, pool, name, name)
			return nil
		}
	}
	var clients sync.WaitGroup
	for client := range 8 {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(uint64(client), 1))
			for range 60 {
				if err := step(random); err != nil {
					t.Error(err)
				}
			}
		})
	}
	clients.Wait()
	t.Logf("%+v in %d loads", pool.Stats().Totals, loads.Load())
	wantAnswer(t, pool, "a", "a")
	wantLoaded(t, pool, "a")
}

// except returns an error unless it is one of those that are expected.
func except(err error, expected ...error) error {
	for _, kind := range expected {
		if errors.Is(err, kind) {
			return nil
		}
	}
	return err
}
