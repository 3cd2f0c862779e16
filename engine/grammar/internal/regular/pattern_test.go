package regular

import (
	"math/rand/v2"
	"regexp"
	"testing"

	"shale/engine/grammar/internal/work"
)

func randomPattern(r *rand.Rand, depth int) string {
	pick := func(options ...string) string { return options[r.IntN(len(options))] }
	if depth == 0 {
		return pick("a", "b", "é", "[ab]", "[^a]", `\d`, `\w`, ".", "^", "$", `\b`, `\B`, "(?i:A)", `\p{Lu}`)
	}
	sub := func() string { return randomPattern(r, r.IntN(depth)) }
	return pick(sub()+sub(), sub()+sub()+sub(), "("+sub()+"|"+sub()+")", "(?:"+sub()+")"+pick("*", "+", "?", "{2}", "{1,3}"))
}

func TestPatternsMatchAsGoDoes(t *testing.T) {
	random, letters := rand.New(rand.NewPCG(1, 2)), []rune("aabbA1é \n")
	for range 150 {
		pattern := randomPattern(random, 4)
		d, err := Pattern(work.NewMeter(t.Context()), pattern)
		if err != nil {
			t.Fatalf("%s: %v", pattern, err)
		}
		oracle := regexp.MustCompile(pattern)
		for range 60 {
			text := make([]rune, random.IntN(6))
			for i := range text {
				text[i] = letters[random.IntN(len(letters))]
			}
			if got, want := d.Match(string(text)), oracle.MatchString(string(text)); got != want {
				t.Fatalf("%s on %q: got %v, want %v", pattern, string(text), got, want)
			}
		}
	}
}

func TestWhereJavaScriptDiffersFromGo(t *testing.T) {
	for _, c := range []struct{ pattern, fits, not string }{
		{`^\s$`, "\u00a0", "a"},
		{`^[\S]$`, "é", "\u2028"},
		{`^.$`, "🦀", "\r"},
		{`^[^]$`, "\n", ""},
		{`^[\u00e0-\u00ff]\uD83E\uDD80\u{1F980}$`, "é🦀🦀", "e🦀🦀"},
		{`^[\w-.]+[a-\d][\s-z]$`, "a-.1-", "a-.b-"},
		{`^\cJ[\b]\/$`, "\n\b/", "cJb/"},
		{`^(?<year>\d)\p{Script=Greek}$`, "1α", "1a"},
		{`^(?!\.)(?!.*\.\.)[a-z.]+$`, "a.b", "a..b"},
		{`^(?=.*\d)(?=.*[)|]).{3,}$`, "a1|", "ab|"},
	} {
		d, err := Pattern(work.NewMeter(t.Context()), c.pattern)
		if err != nil || !d.Match(c.fits) || d.Match(c.not) {
			t.Errorf("%s: got %v, want it to match %q and not %q", c.pattern, err, c.fits, c.not)
		}
	}
	for _, pattern := range []string{`^(?=a)b|c`, `^(?=a)?b`, `a(?=b)`, `(?<!a)b`, `(a)\1`, `^(?=a`, `[a`, `a\`} {
		if _, err := Pattern(work.NewMeter(t.Context()), pattern); err == nil {
			t.Errorf("%s is taken, want it refused", pattern)
		}
	}
}
