package trial

import (
	"strings"
	"testing"
	"time"

	"shale/engine/enginetest"
	"shale/engine/gguf"
	"shale/engine/plan"
	"shale/engine/runner"
	"shale/engine/synth"
	"shale/internal/options"
	"shale/internal/units"
)

func TestOnlyAClearLeadReplacesTheTier(t *testing.T) {
	for _, c := range []struct {
		trial Speeds
		want  plan.Strategy
		says  string
	}{
		{Speeds{50, 40, 20}, plan.Tier, "uses the expert tier: in a trial the tier wrote 50"},
		{Speeds{50, 58, 0}, plan.Tier, "llama.cpp's cache 58"},
		{Speeds{10, 14, 13}, plan.LlamaCache, "uses llama.cpp's cache"},
		{Speeds{4, 0, 13}, plan.ExpertsOnCPU, "uses whole layers"},
	} {
		if got, why := c.trial.Best(); got != c.want || !strings.Contains(why, c.says) {
			t.Errorf("%+v: got %d and %q, want %d and %q", c.trial, got, why, c.want, c.says)
		}
	}
}

func TestTryRunsEveryWay(t *testing.T) {
	enginetest.Long(t)
	lib, cards := enginetest.Library(t), enginetest.Cards(t, 1)
	header, err := gguf.Open(enginetest.Generate(t, synth.TinyQwen35MoE()))
	if err != nil {
		t.Fatal(err)
	}
	p, err := plan.Choose(plan.Measure(header), plan.Machine{Cards: runner.Facts(cards), FreeRAMBytes: 1 << 34}, options.Engine{ContextTokens: 256, CacheBytes: 3 * units.MiB, Drafts: options.DraftsOff})
	if err != nil {
		t.Fatal(err)
	}
	w, err := runner.Load(t.Context(), lib, header, p, cards, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	o := runner.Options{Threads: 1}
	r, err := w.Start(t.Context(), p, o)
	if err != nil {
		t.Fatal(err)
	}
	var now time.Duration
	clock := func() time.Duration { now += time.Second / 4; return now }
	if got, err := Run(t.Context(), clock, w, r, p, o, 0.5); err != nil || got != (Speeds{4, 4, 4}) {
		t.Errorf("got %+v and %v, want each way timed at a tick a pass", got, err)
	}
}
