package draft

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestLookupContinuesTheLongestAndLatestMatch(t *testing.T) {
	cases := []struct {
		text, want string
		length     int
	}{
		{"abc", "", 0},
		{"a", "", 0},
		{"ab12.ab34.ab", "34.", 3},
		{"xab12.ab34 xab", "12.", 3},
		{"ab12.ab34 ab", "34 ", 2},
		{"ababab", "aba", 4},
		{"zz", "zzz", 1},
	}
	for _, c := range cases {
		text, got := []int32(c.text), []int32{}
		m := find(text)
		if m.length > 0 {
			got = make([]int32, 3)
			m.continuation(text, got)
		}
		if string(got) != c.want || m.length != c.length {
			t.Errorf("%q: got %q after a match of %d, want %q after %d", c.text, string(got), m.length, c.want, c.length)
		}
	}
}

func TestLookupAgreesWithTryingEveryPlace(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		text := make([]int32, random.IntN(80))
		for i := range text {
			text[i] = random.Int32N(12) / 11
		}
		var want match
		for length := 1; length <= longestMatch; length++ {
			for next := length; next < len(text); next++ {
				if slices.Equal(text[next-length:next], text[len(text)-length:]) {
					want = match{length, next}
				}
			}
		}
		if got := find(text); got != want {
			t.Fatalf("%v: got %+v, want %+v", text, got, want)
		}
	}
}

// machine plays a model whose costs are counted in single-token passes.
type machine struct {
	perDraft, change float64
	recording        float64 // what the second pass of a size costs more, as on CUDA
	perPad           float64 // 0 costs as much as a draft
	undo             int
	cold             int // for so many tokens every pass takes five times as long
	slowFrom, slowTo int // and between these tokens half as long again
	headStep         float64
	headOdds         func(at int) float64 // nil without a head
}

// speedUp writes the reply, and returns its speed over that without drafts.
func (m machine) speedUp(t *testing.T, prompt, reply []int32) float64 {
	t.Helper()
	const unit = 10 * time.Millisecond
	var now time.Duration
	var lost float64
	random := rand.New(rand.NewPCG(3, 4))
	at, last, run := 1, 0, 0
	var head Head
	if m.headOdds != nil {
		head = func(_ int32, guesses []int32) error {
			for i := range guesses {
				now += time.Duration(m.headStep * float64(unit))
				if guesses[i] = -1; random.Float64() < m.headOdds(at) {
					guesses[i] = reply[at+i]
				}
			}
			return nil
		}
	}
	d := New(m.undo, head, func() time.Duration { return now })
	d.Begin(prompt)
	d.Add(reply[0])
	for at < len(reply) {
		next, err := d.Next(len(reply)-at, len(reply)-at+m.undo)
		pass := next.Tokens
		if err != nil || len(pass) > m.undo+1 || next.Live > min(len(pass), len(reply)-at) || pass[0] != reply[at-1] {
			t.Fatalf("pass %v, %v at %d of %d", next, err, at, len(reply))
		}
		cost := 1 + m.perDraft*float64(next.Live-1) + cmp.Or(m.perPad, m.perDraft)*float64(len(pass)-next.Live)
		cost *= .85 + .3*random.Float64()
		run++
		switch {
		case len(pass) != last:
			cost += m.change
			last = len(pass)
			run = 0
		case run == 1:
			cost += m.recording
		}
		if at < m.cold {
			cost *= 5
		}
		if at >= m.slowFrom && at < m.slowTo {
			lost += cost / 2
			cost *= 1.5
		}
		took := time.Duration(cost * float64(unit))
		now += took
		d.Ran(next, took)
		for i, right := 1, true; right; i, at = i+1, at+1 {
			d.Add(reply[at])
			right = i < next.Live && pass[i] == reply[at]
		}
	}
	return float64(len(reply)-1+4*m.cold) / (float64(now)/float64(unit) - lost)
}

// prose has frequent words and short repeated phrases, which seldom go on alike.
func prose(tokens int) []int32 {
	random := rand.New(rand.NewPCG(5, 6))
	words := rand.NewZipf(random, 1.1, 2, 20000)
	var text []int32
	for len(text) < tokens {
		if text = append(text, int32(words.Uint64())); len(text) > 20 && random.IntN(12) == 0 {
			text = append(text, text[random.IntN(len(text)-5):][:2+random.IntN(3)]...)
		}
	}
	return text[:tokens]
}

func TestDepthFollowsOddsAndCosts(t *testing.T) {
	text := prose(6000)
	prompt, fresh, edited := text[:3000], text[3000:], slices.Clone(text[:3000])
	for i := 0; i < len(edited); i += 50 {
		edited[i] = -2
	}
	var often []int32
	for i := 0; i < len(prompt); i += 20 {
		often = slices.Concat(often, prompt[i:i+14], fresh[i:i+6])
	}
	mixed := slices.Concat(edited[:45], fresh[:100], edited[45:900])
	always := func(share float64) func(int) float64 { return func(int) float64 { return share } }
	recovers := func(at int) float64 { return min(float64(at/500), .95) }
	cases := []struct {
		name  string
		m     machine
		reply []int32
		least float64
	}{
		{"an edit on the tier", machine{perDraft: .33, change: .15, undo: 3}, edited, 1.6},
		{"an edit with cheap drafts", machine{perDraft: .05, change: .5, undo: 7}, edited, 3},
		{"an edit where drafts cannot pay", machine{perDraft: 1.2, undo: 7}, edited, .97},
		{"drafts first timed with a cold cache", machine{perDraft: .33, change: .15, undo: 3, cold: 45}, mixed, 1.5},
		{"an edit with dear changes", machine{perDraft: .3, change: 1.4, undo: 3}, often, .95},
		{"the same with cheap padding", machine{perDraft: .3, perPad: .06, change: 1.4, undo: 3}, often, 1.2},
		{"prose on the tier", machine{perDraft: .33, change: .15, undo: 3}, fresh, .97},
		{"prose with dear changes", machine{perDraft: .05, change: 2, undo: 7}, fresh, .97},
		{"a good head", machine{perDraft: .33, change: .15, undo: 3, headStep: .06, headOdds: always(.85)}, fresh, 1.3},
		{"a very good head with dear changes", machine{perDraft: .3, change: 1.5, recording: 1.5, undo: 3, headStep: .08, headOdds: always(.9)}, fresh, 1.55},
		{"a useless head", machine{perDraft: .33, change: .15, undo: 3, headStep: .06, headOdds: always(.1)}, fresh, .97},
		{"a dear head", machine{perDraft: .33, change: .15, undo: 3, headStep: 1, headOdds: always(.7)}, fresh, .97},
		{"a head that recovers", machine{perDraft: .33, change: .15, undo: 3, headStep: .06, headOdds: recovers}, fresh, 1.25},
	}
	for _, c := range cases {
		got := c.m.speedUp(t, prompt, c.reply)
		t.Logf("%s: %.3f", c.name, got)
		if got < c.least {
			t.Errorf("%s: simulated speed-up = %.3f, want at least %.2f", c.name, got, c.least)
		}
	}
}

// A slow spell makes the full pass look dear beside a padded one. It must get another try.
func TestAGoodHeadIsBackInFullUseAfterASlowSpell(t *testing.T) {
	text := prose(4500)
	for from := 100; from < 400; from += 30 {
		m := machine{perDraft: .25, perPad: .1, change: 1.5, undo: 3, headStep: .1, slowFrom: from, slowTo: from + 18}
		m.headOdds = func(int) float64 { return .89 }
		if got := m.speedUp(t, text[:3000], text[3000:]); got < 1.5 {
			t.Errorf("with a slow spell at %d: simulated speed-up = %.3f, want at least 1.5", from, got)
		}
	}
}
