package sensor

import "testing"

func TestRateIsUnknownAtFirstAndAfterAReset(t *testing.T) {
	var r Rate
	for _, step := range []struct {
		count, at uint64
		want      Reading[float64]
	}{
		{100, 10, Reading[float64]{}}, {160, 12, Known(30.0)}, {160, 13, Known(0.0)}, {170, 13, Reading[float64]{}},
		{5, 14, Reading[float64]{}}, {9, 16, Known(2.0)},
	} {
		if got := r.Next(step.count, step.at); got != step.want {
			t.Errorf("Next(%d, %d) = %v, want %v", step.count, step.at, got, step.want)
		}
	}
}
