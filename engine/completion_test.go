package engine

import (
	"testing"
	"time"
)

func TestLineLimitsHoweverTheTextIsSplit(t *testing.T) {
	for _, c := range []struct {
		limits     LineLimits
		text, want string
	}{
		{LineLimits{}, "a\nb\n", "a\nb\n"},
		{LineLimits{MinIndent: 2}, "é\r\n  b c\r\n\r\n\t\td\n é\n  f", "é\r\n  b c\r\n\r\n\t\td\n "},
		{LineLimits{Time: time.Second}, "a b\nc", "a b"},
		{LineLimits{Time: time.Hour}, "a b\nc", "a b\nc"},
	} {
		for at := range c.text {
			w := lineWatcher{LineLimits: c.limits}
			got := w.keep(c.text[:at], time.Minute)
			got += w.keep(c.text[at:], time.Minute)
			if got != c.want || w.reached != (c.want != c.text) {
				t.Errorf("%+v on %q, split at %d: got %q, want %q", c.limits, c.text, at, got, c.want)
			}
		}
	}
}
