package llama

import (
	"strings"
	"testing"
)

func TestOnlyEndlessRunsAreCut(t *testing.T) {
	const half = longestRun / 2
	for name, c := range map[string]struct {
		text string
		want int // or -1 for all of it
	}{
		"prose":              {strings.Repeat("some words, ", 9999), -1},
		"Chinese":            {strings.Repeat("你好世界。", 9999), -1},
		"numbers":            {strings.Repeat("3.14159,", 9999), -1},
		"the longest run":    {strings.Repeat("a", longestRun), -1},
		"a longer one":       {strings.Repeat("é", longestRun+1), 2 * half},
		"gap before markers": {"hi" + strings.Repeat(" ", longestRun-1) + "<|im_end|>", 2 + half},
	} {
		if c.want < 0 {
			c.want = len(c.text)
		}
		if got := safeEnd(c.text); got != c.want {
			t.Errorf("%s: safeEnd = %d, want %d", name, got, c.want)
		}
	}
}
