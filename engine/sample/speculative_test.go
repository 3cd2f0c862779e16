package sample

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// unseeded returns a sampler that takes its request to have no seed, and still repeats its numbers.
func unseeded(s Settings) *Sampler {
	sampler := New(s, Options{Seed: new(int64(5))})
	sampler.seeded = false
	return sampler
}

// deviations returns how many standard deviations Pearson's chi-squared of some counts lies above its mean, or +Inf if
// something impossible was counted.
func deviations(counts []int, probabilities []float64, trials int) float64 {
	var chi, freedom float64
	for i, p := range probabilities {
		if p == 0 && counts[i] > 0 {
			return math.Inf(1)
		}
		if expected := p * float64(trials); expected >= 5 {
			chi += math.Pow(float64(counts[i])-expected, 2) / expected
			freedom++
		}
	}
	return (chi - freedom) / math.Sqrt(2*freedom)
}

func TestSampledDraftsKeepTheModelsDistribution(t *testing.T) {
	const vocabulary, trials = 40, 40000
	first := normalLogits(vocabulary, 1.5)
	second := slices.Clone(first)
	slices.Reverse(second)
	// The head is wrong by a good deal, and has a shortlist that lacks every fifth token.
	random := rand.New(rand.NewPCG(3, 4))
	var shortlist []int32
	var headFirst, headSecond []float32
	for token := int32(vocabulary - 1); token >= 0; token-- {
		if token%5 != 0 {
			shortlist = append(shortlist, token)
			headFirst = append(headFirst, first[token]+float32(random.NormFloat64()*0.7))
			headSecond = append(headSecond, second[token]+float32(random.NormFloat64()*0.7))
		}
	}
	for name, settings := range map[string]Settings{
		"the whole vocabulary": {Temperature: 1, TopP: 1},
		"top-k and top-p":      {Temperature: 1, TopK: 20, TopP: 0.95},
		"top-p alone":          {Temperature: 1.4, TopP: 0.7},
		"min-p, cooler":        {Temperature: 0.7, TopP: 1, MinP: 0.03},
	} {
		settings.RepeatPenalty = 1
		s := unseeded(settings)
		counts := [2][]int{make([]int, vocabulary), make([]int, vocabulary)}
		accepted := 0
		for range trials {
			s.Withdraw()
			draft := s.Propose(headFirst, shortlist)
			s.Propose(headSecond, shortlist)
			token := mustPick(t, s, first)
			counts[0][token]++
			counts[1][mustPick(t, s, second)]++
			if token == draft {
				accepted++
			}
		}
		want := reference(first, settings, nil)
		for place, p := range [][]float64{want, reference(second, settings, nil)} {
			if off := deviations(counts[place], p, trials); off > 4 {
				t.Errorf("%s: token %d is %.1f deviations from the model's distribution", name, place+1, off)
			}
		}
		// No fixed draft is right more often than the likeliest token comes.
		if share := float64(accepted) / trials; share < 1.3*slices.Max(want) {
			t.Errorf("%s: %.2f of the drafts were accepted, want well over %.2f", name, share, slices.Max(want))
		}
	}
}

func TestDraftsChangeNothingForASeed(t *testing.T) {
	logits := normalLogits(40, 1.5)
	settings := Settings{Temperature: 1, TopK: 20, TopP: 0.95}
	plain, drafted := New(settings, Options{Seed: new(int64(1))}), New(settings, Options{Seed: new(int64(1))})
	for i := range 200 {
		if draft := drafted.Propose(logits, nil); logits[draft] != slices.Max(logits) {
			t.Fatalf("the draft is %d, want the likeliest token", draft)
		}
		if got, want := mustPick(t, drafted, logits), mustPick(t, plain, logits); got != want {
			t.Fatalf("token %d = %d, want %d", i, got, want)
		}
	}
}
