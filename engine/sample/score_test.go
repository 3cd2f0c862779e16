package sample

import (
	"math"
	"slices"
	"testing"
)

func TestScoresAreTheLogSoftmax(t *testing.T) {
	logits := normalLogits(5000, 3)
	var total float64
	for _, logit := range logits {
		total += math.Exp(float64(logit))
	}
	sorted := slices.Sorted(slices.Values(logits))
	top, shift := Scores(logits, 20)
	if len(top) != 20 || math.Abs(shift-math.Log(total)) > 1e-5 {
		t.Fatalf("%d scores with a shift of %g, want 20 and %g", len(top), shift, math.Log(total))
	}
	for i, s := range top {
		if want := sorted[len(sorted)-1-i]; logits[s.Token] != want || s.Logprob != float64(want)-shift {
			t.Errorf("score %d is %+v, want that of the logit %g", i, s, want)
		}
	}
}

func TestPenaltiesCountOnlyTheirWindow(t *testing.T) {
	for window, want := range map[int][]int32{0: {0, 0, 0, 0, 0, 0}, 1: {0, 1, 0, 1, 0, 1}, 2: {0, 1, 2, 0, 1, 2}, -1: {0, 1, 2, 3, 0, 0}} {
		s := New(Settings{PresencePenalty: 2}, Options{PenaltyWindow: &window})
		var got []int32
		for range want {
			got = append(got, mustPick(t, s, []float32{0.4, 0.3, 0.2, 0.1}))
		}
		if !slices.Equal(got, want) {
			t.Errorf("window %d: got %v, want %v", window, got, want)
		}
	}
}
