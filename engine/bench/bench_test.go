package bench

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"shale/engine"
	"shale/engine/enginetest"
	"shale/engine/plan"
	"shale/engine/synth"
	"shale/internal/fault"
	"shale/internal/options"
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

// options measure a model on this machine.
func quick(t *testing.T, path string) Options {
	t.Helper()
	const freeRAM = 1 << 34
	return Options{
		Files: engine.Files{ID: "measured", Runtime: enginetest.Runtime(t), Model: path}, Load: options.Engine{Threads: 2, ContextTokens: 1280},
		Machine: func(cards []plan.Card) plan.Machine {
			return plan.Machine{OS: "linux", Cards: cards, FreeRAMBytes: freeRAM, TotalRAMBytes: freeRAM}
		},
		FreeRAM: func() (int64, error) { return freeRAM, nil },
		Rounds:  1, Tokens: 4, Progress: func(string, int64, int64) {},
	}
}

func TestRunMeasuresEveryContender(t *testing.T) {
	enginetest.Long(t)
	card := enginetest.Card(t)
	spec := synth.TinyQwen35MoE()
	spec.Head = synth.HeadInside
	o := quick(t, enginetest.Generate(t, spec))
	o.Load.Cards = []string{card.Key} // llama.cpp's cache serves only one
	o.Slots = 120
	o.Peer = true
	report, err := Run(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, row := range report.Rows {
		got = append(got, row.Contender)
		if !(row.Median > 0) || row.Routes != nil != (row.Contender == Shale) {
			t.Errorf("%+v: want a speed, and routes for Shale alone", *row)
		}
	}
	if want := []string{Shale, withoutDrafts, Shale, peerCache, peerCPU, peerWhole}; !slices.Equal(got, want) {
		t.Errorf("got the contenders %q, want %q", got, want)
	}
	if plain := report.Rows[2].Routes; plain.Head != 0 || plain.Rest <= 0 || plain.Graphs >= plain.Passes {
		t.Errorf("without drafts: got %+v, want no time in the head, some outside the tier, and graphs that are reused", *plain)
	}
	if report.Tier == nil || report.Tier.Slots > 125 || report.Tier.Slots < 100 {
		t.Errorf("the tier is %+v, want about 120 slots", report.Tier)
	}
}

func TestAnInterruptedRunKeepsWhatItMeasured(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o := quick(t, enginetest.Generate(t, synth.TinyDense()))
	o.Load.CPUOnly = true
	o.Rounds = 3
	o.PromptTokens = []int{16, 1100}
	o.Progress = func(step string, _, _ int64) {
		if strings.HasPrefix(step, "Round 3") {
			cancel()
		}
	}
	report, err := Run(ctx, o)
	if !errors.Is(err, context.Canceled) || len(report.Rows) != 5 || !strings.Contains(strings.Join(report.Notes, ""), "round 3 of 3") {
		t.Fatalf("got %d rows, the notes %q and %v; want two prompts and three replies of a cancelled run", len(report.Rows), report.Notes, err)
	}
	for _, row := range report.Rows {
		if len(row.Rounds) != 2 {
			t.Errorf("%s has the rounds %v, want the two that ended", row.Test, row.Rounds)
		}
	}
}

func TestDepthsAreMeasuredInOneConversation(t *testing.T) {
	o := quick(t, enginetest.Generate(t, synth.TinyDense()))
	o.Load = options.Engine{CPUOnly: true, Threads: 1, ContextTokens: 256}
	o.Depths = []int{1100, 100}
	report, err := Run(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, row := range report.Rows {
		got = append(got, row.Test+": "+row.Contender)
	}
	var want []string
	for _, test := range []string{atDepth(decodeTest, 100), depthPromptTest(1100), atDepth(decodeTest, 1100)} {
		want = append(want, test+": "+Shale, test+": "+shortWindow)
	}
	want = append(want, decodeTest+": "+Shale)
	if !slices.Equal(got, want) {
		t.Errorf("got the rows %q, want %q", got, want)
	}
}

func TestTheGeneratedHeadYieldsWhatIsAsked(t *testing.T) {
	for _, want := range []float64{1, 2.5, 3.4, 4} {
		g, tokens := newGuesser(want), 0
		const passes = 100
		for range passes {
			tokens++
			right := true
			for depth := range headDrafts {
				guess := g.guess(5, depth)
				right = right && guess == 5
				if right {
					tokens++
				} else if guess != synth.Other(5) {
					t.Fatalf("after a wrong guess came %d", guess)
				}
			}
		}
		if got := float64(tokens) / passes; math.Abs(got-want) > 0.03 {
			t.Errorf("%.2f tokens a pass, want %.2f", got, want)
		}
	}
}

func TestOptionsOutOfRangeAreRefused(t *testing.T) {
	for flag, o := range map[string]Options{
		"--rounds": {Tokens: 1}, "--tokens": {Rounds: 1, Tokens: -1}, "--prompt": {Rounds: 1, PromptTokens: []int{64, -3}},
		"--chunk": {Rounds: 1, Tokens: 1, Chunks: []int{8}}, "nothing": {Rounds: 1}, "--accept": {Rounds: 1, Tokens: 1, Accepted: []float64{4.5}},
	} {
		if err := o.Validate(); !errors.Is(err, fault.Invalid) || !strings.Contains(err.Error(), flag) {
			t.Errorf("got %v, want a fault about %s", err, flag)
		}
	}
}
