package runner

import "testing"

func TestAPromptTakesMorePassesOnlyWhereASecondStageRepaysThem(t *testing.T) {
	flagship := staging{chunk: 6400, leastTokens: 2048, linkTokens: 12600}
	for name, c := range map[string]struct {
		staging             staging
		tokens, chunk, want int
	}{
		"without the tier":       {staging{}, 32000, 512, 63},
		"one pass":               {flagship, 8192, 8192, 1},
		"one more of five":       {flagship, 32000, 8192, 5},
		"on a narrow link":       {staging{6400, 2048, 50000}, 32000, 8192, 4},
		"many more":              {staging{2100, 2048, 12600}, 31500, 3584, 9},
		"too short for a stage":  {staging{1000, 2048, 10}, 32000, 8192, 4},
		"with room for both":     {staging{8192, 2048, 12600}, 32000, 8192, 4},
		"a chunk that is capped": {flagship, 32000, 4000, 8},
	} {
		if got := c.staging.passes(c.tokens, c.chunk); got != c.want {
			t.Errorf("%s: %d passes, want %d", name, got, c.want)
		}
	}
}
