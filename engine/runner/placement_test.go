package runner_test

import (
	"testing"
	"time"

	"shale/engine/enginetest"
	"shale/engine/plan"
	"shale/engine/runner"
	"shale/engine/synth"
	"shale/engine/tier"
	"shale/internal/units"
)

func TestEveryPlacementGivesTheLogitsOfOneCard(t *testing.T) {
	spec, sizes := synth.TinyQwen35MoE(), []int{1, 3, 8, 1}
	spec.Layers = 8
	m := generate(t, spec, enginetest.Cards(t, 2))
	want := m.oracle(t, sizes)
	copies, writes := over(tier.MainStream, tier.SideStream), over(tier.Writers, tier.Writers)
	copies.Guess = 1
	for _, c := range []struct {
		name      string
		plan      plan.Plan
		change    func(*plan.Plan)
		tunings   []tier.Tuning
		tolerance float64
	}{
		{"two cards with a cache each", m.plan(plan.Tier, 5, 3), func(*plan.Plan) {}, []tier.Tuning{copies, writes}, copyTolerance},
		{"two cards, mapped", m.plan(plan.Tier, 3, 5), func(p *plan.Plan) { p.Experts = plan.Mapped }, []tier.Tuning{writes, copies}, copyTolerance},
		{"mapped, measuring the PC", m.plan(plan.Tier), func(p *plan.Plan) { p.Experts = plan.OnDisk }, nil, cpuTolerance},
		{"KV in RAM", m.plan(plan.Tier), func(p *plan.Plan) { p.KVInRAM = true }, []tier.Tuning{copies}, cpuTolerance},
		{"whole layers", m.plan(plan.ExpertsOnCPU), func(p *plan.Plan) { p.CardExpertLayers, p.Experts = 3, plan.Mapped }, nil, cpuTolerance},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.change(&c.plan)
			w := m.load(t, c.plan)
			r := m.start(t, w, c.plan, 0.6, c.tunings...)
			if r.Strategy != c.plan.Strategy {
				t.Fatalf("the runner fell back: %v", r.Notes)
			}
			if got := distance(script(t, r, w.Vocabulary.Size(), sizes), want); got > c.tolerance {
				t.Errorf("relative error = %.1e, want at most %.0e", got, c.tolerance)
			}
			for i, part := range c.plan.Parts {
				checkPart(t, m, r, c.plan, i, part)
			}
		})
	}
}

// checkPart finds the part's layers on its card, and no others.
func checkPart(t *testing.T, m model, r *runner.Runner, p plan.Plan, i int, part plan.Part) {
	t.Helper()
	want := m.needs.Span(part.FirstLayer, part.Layers).DenseBytes + m.needs.Span(p.Layers-p.CardExpertLayers, p.CardExpertLayers).ExpertBytes
	if i == len(p.Parts)-1 {
		want += m.needs.OutputBytes
	}
	const rounding = 32 * units.KiB // llama.cpp pads tensors, and logs hundredths of a MiB
	got := r.Memory(i)
	if got.WeightBytes < want-rounding || got.WeightBytes > want+rounding || got.KVBytes == 0 != p.KVInRAM {
		t.Errorf("card %d holds %+v, want %d bytes of weights, and KV unless that is in RAM", i, got, want)
	}
	if r.Tier == nil {
		return
	}
	if s := r.Tier[i].Stats(); s.Layers != part.Layers || s.Hits == 0 || s.Copied+s.Computed == 0 {
		t.Errorf("card %d's tier: %+v, want hits and misses in %d layers", i, s, part.Layers)
	}
}

func TestResizingTheCacheChangesNoLogit(t *testing.T) {
	m := generate(t, synth.TinyQwen35MoE(), enginetest.Cards(t, 1))
	m.watch(t)
	sizes := []int{1, 2, 1}
	want, w := m.oracle(t, sizes), m.load(t, m.plan(plan.Tier))
	r := m.start(t, w, m.plan(plan.Tier), 0.8, over(tier.MainStream, tier.SideStream))
	full := r.Memory(0).CacheBytes
	for _, bytes := range []int64{full, 1, full} {
		if err := r.Resize(0, bytes); err != nil {
			t.Fatal(err)
		}
		if got, want := r.Memory(0).CacheBytes, max(bytes, r.Tier[0].SmallestBytes()); got > want+units.KiB || got < want*9/10 {
			t.Errorf("asked for %d bytes, the cache has %d, want %d", bytes, got, want)
		}
		if s := r.Tier.Stats(); s.Passes > 0 && s.Filled == 0 {
			t.Errorf("the cache of %d bytes starts empty", bytes)
		}
		if got := distance(script(t, r, w.Vocabulary.Size(), sizes), want); got > copyTolerance {
			t.Errorf("relative error with %d bytes = %.1e, want at most %.0e", bytes, got, copyTolerance)
		}
		r.Rewind(0)
	}
	if err := r.Touch(); err != nil {
		t.Error(err)
	}
}

func TestSharerGivesWayAndComesBack(t *testing.T) {
	const mib = units.MiB
	s := runner.CacheSizer{FullBytes: 6000 * mib, LeastBytes: 700 * mib, ReserveBytes: 700 * mib}
	now, size := time.Now(), s.FullBytes
	for _, step := range []struct {
		name              string
		after             time.Duration
		others, wantBytes int64 // in MiB; the card has 6,700 for the cache and the others
	}{
		{"the driver's scratch", 0, 430, 6000},
		{"a program starts", time.Second, 600, 4632},
		{"it grows into the room", time.Minute, 1500, 4632},
		{"it stays, and nothing alternates", time.Minute, 1500, 4632},
		{"it takes the card", time.Second, 2060, 3172},
		{"and more than can be given", time.Second, 9000, 700},
		{"it pauses", time.Second, 430, 700},
		{"but not for long", 10 * time.Second, 5500, 700},
		{"it ends", time.Minute, 0, 700},
		{"and stays away", 20 * time.Second, 0, 6000},
	} {
		now = now.Add(step.after)
		if size = s.Size(now, size, (6700-step.others)*mib-size); size != step.wantBytes*mib {
			t.Errorf("%s: cache = %d MiB, want %d", step.name, size/mib, step.wantBytes)
		}
	}
}

func TestSharerLeavesAnIdleEncoderItsRoom(t *testing.T) {
	const mib = units.MiB
	s, now := runner.CacheSizer{FullBytes: 6000 * mib, ReserveBytes: 1400 * mib, KeepBytes: 900 * mib}, time.Now()
	s.Size(now, 1000*mib, 5000*mib)
	if got := s.Size(now.Add(time.Minute), 1000*mib, 5000*mib); got != 3700*mib {
		t.Errorf("cache = %d MiB, want 3700", got/mib)
	}
}
