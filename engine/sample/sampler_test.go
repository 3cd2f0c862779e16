package sample

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"shale/internal/fault"
)

func normalLogits(n int, spread float64) []float32 {
	random := rand.New(rand.NewPCG(1, 2))
	logits := make([]float32, n)
	for i := range logits {
		logits[i] = float32(random.NormFloat64() * spread)
	}
	return logits
}

// reference gives each token's probability the slow way: in float64, with a sort.
func reference(logits []float32, s Settings, history []int32) []float64 {
	values, order := make([]float64, len(logits)), make([]int, len(logits))
	for i, logit := range logits {
		values[i], order[i] = float64(logit), i
		if count := len(slices.DeleteFunc(slices.Clone(history), func(t int32) bool { return int(t) != i })); count > 0 {
			values[i] *= math.Pow(s.RepeatPenalty, -math.Copysign(1, values[i]))
			values[i] -= s.PresencePenalty + float64(count)*s.FrequencyPenalty
		}
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(values[b], values[a]) })
	if s.TopK > 0 {
		order = order[:min(s.TopK, len(order))]
	}
	weight := func(i int) float64 { return math.Exp((values[i] - values[order[0]]) / s.Temperature) }
	var total, kept float64
	for _, i := range order {
		total += weight(i)
	}
	p := make([]float64, len(logits))
	for _, i := range order {
		if kept < s.TopP*total && weight(i) >= s.MinP {
			p[i] = weight(i)
			kept += p[i]
		}
	}
	for i := range p {
		p[i] /= kept
	}
	return p
}

func mustPick(tb testing.TB, s *Sampler, logits []float32) int32 {
	token, err := s.Pick(logits)
	if err != nil {
		tb.Fatal(err)
	}
	return token
}

func TestDistribution(t *testing.T) {
	logits := normalLogits(61, 1.5)
	logits[7] = float32(math.Inf(-1))
	before := slices.Clone(logits)
	best := int32(slices.Index(logits, slices.Max(logits)))
	history := []int32{best, best, 0, 1, 2, 3, 3, 3, 7, 60}
	for name, s := range map[string]Settings{
		"plain":            {Temperature: 1, TopP: 1, RepeatPenalty: 1},
		"hot":              {Temperature: 1.8, TopP: 1, RepeatPenalty: 1},
		"top-k":            {Temperature: 0.7, TopP: 1, TopK: 5, RepeatPenalty: 1},
		"top-k past all":   {Temperature: 1, TopP: 1, TopK: 100, RepeatPenalty: 1},
		"top-p":            {Temperature: 1.3, TopP: 0.6, RepeatPenalty: 1},
		"min-p":            {Temperature: 1, TopP: 1, MinP: 0.2, RepeatPenalty: 1},
		"top-p then min-p": {Temperature: 1, TopP: 0.7, MinP: 0.1, RepeatPenalty: 1},
		"all filters":      {Temperature: 1.2, TopP: 0.8, TopK: 20, MinP: 0.1, RepeatPenalty: 1},
		"penalties":        {Temperature: 1, TopP: 0.9, PresencePenalty: 0.5, FrequencyPenalty: 0.3, RepeatPenalty: 1.3},
		"top-k penalties":  {Temperature: 1, TopP: 1, TopK: 8, PresencePenalty: 1.5, RepeatPenalty: 1.1},
		"rewards":          {Temperature: 1, TopP: 1, TopK: 8, FrequencyPenalty: -1, RepeatPenalty: 0.8},
	} {
		t.Run(name, func(t *testing.T) {
			const draws = 60_000
			sampler := New(s, Options{Seed: new(int64(1))})
			sampler.size(len(logits))
			counts := make([]float64, len(logits))
			for range draws {
				clear(sampler.counts)
				sampler.seen = sampler.seen[:0]
				for _, token := range history {
					sampler.Record(token)
				}
				counts[mustPick(t, sampler, logits)]++
			}
			for token, p := range reference(logits, s, history) {
				// Five standard deviations, which is none at all for a token that is ruled out.
				if want := p * draws; math.Abs(counts[token]-want) > 5*math.Sqrt(want*(1-p)) {
					t.Errorf("token %d: got %v draws, want %.1f", token, counts[token], want)
				}
			}
			if !slices.Equal(logits, before) {
				t.Error("Pick changed the logits")
			}
		})
	}
}

func picks(t *testing.T, o Options, logits []float32, n int) []int32 {
	t.Helper()
	s := New(Settings{Temperature: 1, TopP: 1, RepeatPenalty: 1}, o)
	tokens := make([]int32, n)
	for i := range tokens {
		tokens[i] = mustPick(t, s, logits)
	}
	return tokens
}

func TestCertainPicks(t *testing.T) {
	for name, c := range map[string]struct {
		options Options
		logits  []float32
		want    []int32
	}{
		"greedy takes the first of equals": {Options{Temperature: new(0.0)}, []float32{1, 3, 3}, []int32{1, 1, 1, 1}},
		"top-p 0":                          {Options{TopP: new(0.0)}, []float32{1, 1.1, 1}, []int32{1, 1, 1, 1}},
		"min-p 1":                          {Options{MinP: new(1.0)}, []float32{1, 1.1, 1}, []int32{1, 1, 1, 1}},
		"nearly cold":                      {Options{Temperature: new(1e-5)}, []float32{1, 1.1, 1}, []int32{1, 1}},
		"extremes":                         {Options{}, []float32{-math.MaxFloat32, math.MaxFloat32}, []int32{1, 1}},
		"picks are penalised": {
			Options{Temperature: new(0.0), FrequencyPenalty: new(1.0)}, []float32{2.5, 1, 0.2}, []int32{0, 0, 1, 0, 2},
		},
	} {
		if got := picks(t, c.options, c.logits, len(c.want)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestSeed(t *testing.T) {
	run := func(seed *int64) []int32 { return picks(t, Options{Seed: seed}, normalLogits(100, 1), 50) }
	first := run(new(int64(1)))
	if !slices.Equal(first, run(new(int64(1)))) {
		t.Error("one seed gave two replies")
	}
	if slices.Equal(first, run(new(int64(2)))) || slices.Equal(run(nil), run(nil)) {
		t.Error("two seeds gave one reply")
	}
}

func TestUnsoundLogits(t *testing.T) {
	for _, k := range []int{0, 1, 5} {
		check := func(logits []float32) {
			s := New(Defaults("qwen4exp", false, Options{}), Options{TopK: &k})
			mustPick(t, s, normalLogits(27, 1))
			if _, err := s.Pick(logits); !errors.Is(err, fault.Runtime) {
				t.Fatalf("top-k %d of %v: got %v, want a runtime fault", k, logits, err)
			}
		}
		check(nil)
		check(slices.Repeat([]float32{float32(math.Inf(-1))}, 27))
		for i := range 27 {
			for _, bad := range []float64{math.NaN(), math.Inf(1)} {
				logits := normalLogits(27, 1)
				logits[i] = float32(bad)
				check(logits)
			}
		}
	}
}

func TestExp2(t *testing.T) {
	for x := float32(0); x >= leastPower; x -= 0.001 {
		if got, want := float64(exp2(x)), math.Exp2(float64(x)); math.Abs(got/want-1) > 4e-6 {
			t.Fatalf("2^%v: got %v, want %v", x, got, want)
		}
	}
}

func TestPickDoesNotAllocate(t *testing.T) {
	logits := normalLogits(2000, 1)
	for _, k := range []int{0, 1, 20} {
		s := New(Defaults("qwen4exp", false, Options{}), Options{TopK: &k})
		reply := func() {
			for range 200 {
				mustPick(t, s, logits)
			}
		}
		if got := testing.AllocsPerRun(1, reply); got != 0 {
			t.Errorf("top-k %d: got %v allocations, want 0", k, got)
		}
	}
}

// BenchmarkPick runs on the flagship's vocabulary. Its peer is the reference, which sorts.
func BenchmarkPick(b *testing.B) {
	logits := normalLogits(248_320, 3)
	settings := Defaults("qwen4exp", false, Options{})
	for _, c := range []struct {
		name    string
		options Options
	}{
		{"greedy", Options{Temperature: new(0.0)}},
		{"top-k", Options{}},
		{"top-p", Options{TopK: new(0)}},
		{"unfiltered", Options{TopK: new(0), TopP: new(1.0)}},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := New(settings, c.options)
			mustPick(b, s, logits)
			b.ReportAllocs()
			for b.Loop() {
				mustPick(b, s, logits)
			}
		})
	}
	b.Run("sort", func(b *testing.B) {
		for b.Loop() {
			reference(logits, settings, nil)
		}
	})
}
