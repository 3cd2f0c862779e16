package tier

import (
	"testing"

	"shale/engine/ggml"
)

// A card with one queue runs the copies in order anyway, so no logit would show a wait that is missing.
func TestAnUpHalfWaitsForADownPlaneThatItOverwrites(t *testing.T) {
	for name, c := range map[string]struct {
		down         int // its place among the planes
		before, next []int64
		want         bool
	}{
		"the same class":              {0, []int64{0, 10, 20, 30}, []int64{0, 10, 20, 30}, false},
		"a smaller down plane, first": {0, []int64{0, 12, 20, 30}, []int64{0, 10, 20, 30}, true},
		"a larger one":                {0, []int64{0, 10, 20, 30}, []int64{0, 12, 20, 30}, false},
		"larger planes before it":     {2, []int64{0, 10, 20, 30}, []int64{0, 11, 22, 30}, true},
		"smaller ones":                {2, []int64{0, 10, 20, 30}, []int64{0, 9, 18, 34}, false},
	} {
		l := &layer{planes: []plane{{weights: &ggml.Tensor{}}, {weights: &ggml.Tensor{}}, {weights: &ggml.Tensor{}}}}
		l.down = l.planes[c.down].weights
		if got := overwritesDown(l, &bank{offsets: c.next}, l, &bank{offsets: c.before}); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}
