package plan

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"shale/fault"
)

func TestParseHeadroom(t *testing.T) {
	for text, want := range map[string]float64{"": 0, "0": 0, "1/6": 1.0 / 6, " 1 / 6 ": 1.0 / 6, "0.17": 0.17, "0,17": 0.17, ".5": 0.5, "17%": 0.17, "17 %": 0.17} {
		if got, err := ParseHeadroom(text); err != nil || math.Abs(got-want) > 1e-12 {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"17", "1", "1/0", "0/0", "-0.1", "1/6%", "1/2/3", "NaN", "1/inf", "1e-1", "0x.1p0", "%", "/", "a sixth", "700MiB"} {
		if got, err := ParseHeadroom(text); !errors.Is(err, fault.Invalid) || !strings.Contains(err.Error(), "1/6") {
			t.Errorf("%q: got %v, %v; want a fault with an example", text, got, err)
		}
	}
	r := rand.New(rand.NewPCG(7, 7))
	for range 5000 {
		var text []byte
		for range r.IntN(6) {
			text = append(text, oneOf(r, []byte("0019./,% -e")...))
		}
		if got, err := ParseHeadroom(string(text)); !(got >= 0 && got <= mostHeadroom) || err != nil && got != 0 {
			t.Fatalf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestImpossibleWishesAreRefused(t *testing.T) {
	if _, err := Choose(flagship(), pc("linux", 64), Wishes{CacheBytes: 1}); err == nil || !strings.Contains(err.Error(), "--expert-cache") {
		t.Errorf("a cache without a card: got %v", err)
	}
	if _, err := Choose(Needs{}, pc("linux", 64), Wishes{}); !errors.Is(err, fault.Unsupported) {
		t.Errorf("a header without layers: got %v", err)
	}
}
