package bench

import (
	"context"
	"errors"
	"strings"
	"testing"

	"shale/engine/enginetest"
	"shale/engine/plan"
	"shale/engine/synth"
	"shale/fault"
)

func TestSummaryTakesMediansAndEachContendersBestChunk(t *testing.T) {
	var r Report
	for round := range 3 {
		r.add("decode", Shale, 0, []float64{90, 100, 120}[round])
		r.add("prompt", Shale, 512, 1000)
		r.add("prompt", Shale, 4096, 3000)
		r.add("decode", peerCache, 0, []float64{80, 10, 81}[round])
		r.add("prompt", peerCache, 512, 2000)
		r.add("prompt", peerCache, 4096, 1500)
	}
	r.summarise()
	var text strings.Builder
	if err := r.Print(&text); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(text.String()), " ")
	want := "decode tokens/s spread Shale is Shale 100.0 30% llama.cpp, own expert cache 80.0 89% 1.25x " +
		"prompt tokens/s spread Shale is Shale 3000.0 0% chunks of 4,096 llama.cpp, own expert cache 2000.0 0% 1.50x chunks of 512"
	if !strings.HasSuffix(got, want) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestRunMeasuresEveryContender(t *testing.T) {
	enginetest.Long(t)
	enginetest.Card(t)
	report, err := Run(t.Context(), Options{
		Runtime: enginetest.Runtime(t), Model: enginetest.Generate(t, synth.TinyQwen35MoE()), FreeRAMBytes: 1 << 34,
		Slots: 120, Peer: true, Rounds: 1, Tokens: 4, Threads: 2, Progress: func(string, int64, int64) {},
	})
	if err != nil {
		t.Fatal(err)
	}
	if len(report.Rows) != 8 || report.Tier == nil || report.Tier.Slots > 125 || report.Tier.Slots < 100 {
		t.Fatalf("%d rows with the tier %+v, want 2 tests of 4 contenders and about 120 slots", len(report.Rows), report.Tier)
	}
	for _, row := range report.Rows {
		if !(row.Median > 0) || row.Routes != nil != (row.Contender == Shale) {
			t.Errorf("%+v: want a speed, and routes for Shale alone", *row)
		}
	}
	const routes = 4 * 6 * 4 // tokens, layers, experts
	if got := report.Rows[0].Routes.total(); got != routes {
		t.Errorf("%d routes were counted, want the timed passes' %d", got, routes)
	}
}

func TestAnInterruptedRunKeepsWhatItMeasured(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	report, err := Run(ctx, Options{
		Runtime: enginetest.Runtime(t), Model: enginetest.Generate(t, synth.TinyDense()), FreeRAMBytes: 1 << 34, Wishes: plan.Wishes{VRAMBytes: 1},
		Rounds: 3, Tokens: 4, PromptTokens: []int{16, 600}, Chunks: []int{512, 1024}, Threads: 1,
		Progress: func(step string, _, _ int64) {
			if strings.HasPrefix(step, "Round 3") {
				cancel()
			}
		},
	})
	if !errors.Is(err, context.Canceled) || len(report.Rows) != 4 || !strings.Contains(strings.Join(report.Notes, ""), "round 3 of 3") {
		t.Fatalf("got %d rows, the notes %q and %v; want two decodes and two prompts of a cancelled run", len(report.Rows), report.Notes, err)
	}
	for _, row := range report.Rows {
		if len(row.Rounds) != 2 {
			t.Errorf("%s has the rounds %v, want the two that ended", row.Test, row.Rounds)
		}
	}
}

func TestOptionsOutOfRangeAreRefused(t *testing.T) {
	for flag, o := range map[string]Options{
		"--rounds": {Tokens: 1}, "--tokens": {Rounds: 1, Tokens: -1}, "--prompt": {Rounds: 1, PromptTokens: []int{64, -3}},
		"--chunk": {Rounds: 1, Tokens: 1, Chunks: []int{8}}, "nothing": {Rounds: 1},
	} {
		if err := o.Validate(); !errors.Is(err, fault.Invalid) || !strings.Contains(err.Error(), flag) {
			t.Errorf("got %v, want a fault about %s", err, flag)
		}
	}
}
