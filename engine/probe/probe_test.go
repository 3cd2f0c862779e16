package probe

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"shale/engine/enginetest"
	"shale/engine/ggml"
	"shale/engine/gguf"
	"shale/engine/kernel"
	"shale/internal/units"
)

func passAll(t *testing.T, device ggml.Device) map[Step]Result {
	t.Helper()
	results := map[Step]Result{}
	for _, step := range Steps(false) {
		r := Run(enginetest.Library(t), device, step, Options{AllocateBytes: units.GiB + 64*units.MiB})
		if results[step] = r; r.Problem != "" {
			t.Errorf("%s: %s", step, r.Problem)
		}
	}
	if r := results[Allocation]; r.GivenBytes != units.GiB+64*units.MiB {
		t.Errorf("got %d bytes of %d", r.GivenBytes, r.AskedBytes)
	}
	if r := results[Kernels]; r.WorstError == 0 || r.WorstError > tolerance/2 {
		t.Errorf("the kernels are off by %g; want rounding errors, well within the tolerance", r.WorstError)
	}
	return results
}

func TestTheCPUPassesItsSelfTest(t *testing.T) {
	if r := passAll(t, enginetest.Library(t).CPU)[Kernels]; len(r.Types) != 1 || r.Runs != 2+len(r.Vector) {
		t.Errorf("got %+v, want two passes of one type, and one for its vector kernel", r)
	}
}

func TestACardPassesItsSelfTest(t *testing.T) {
	enginetest.Long(t)
	card := enginetest.Card(t).Device
	passAll(t, card)
	for _, step := range []Step{Bandwidth, Replay} {
		if r := Run(enginetest.Library(t), card, step, Options{}); r.Problem != "" || r.PinnedBytesPerS == 0 && r.Runs == 0 {
			t.Errorf("got %+v, want a figure and no problem", r)
		}
	}
}

func TestTheReferenceCatchesFaults(t *testing.T) {
	if !kernel.Supports(gguf.Q2_0) {
		t.Skip("this CPU has no vector kernels to spoil the output of")
	}
	rng := rand.New(rand.NewPCG(5, 6))
	l := newLayer(gguf.Q2_0, rng)
	before, now := l.newPass(rng, 4), l.newPass(rng, 4)
	stale := pass{now.input, slices.Clone(now.ids)}
	stale.ids[7] = (stale.ids[7] + 1) % experts
	spoiled := func(value float64) []float32 {
		output := l.onTeam(now)
		output[len(output)-1] = float32(value)
		return output
	}
	for name, c := range map[string]struct {
		output []float32
		want   string
	}{
		"right":                 {l.onTeam(now), ""},
		"one NaN":               {spoiled(math.NaN()), "NaN"},
		"one infinity":          {spoiled(math.Inf(1)), "infinity"},
		"one stale route":       {l.onTeam(stale), "wrong"},
		"the last run's output": {l.onTeam(before), "wrong"},
		"nothing computed":      {make([]float32, 4*routed*width), "wrong"},
	} {
		got := ""
		if err := new(Result).compare(l, now, c.output); err != nil {
			got = err.Error()
		}
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
