package grammar

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"shale/engine/jsontree"
	"shale/internal/fault"
)

func TestProseHoldsNoTag(t *testing.T) {
	rule := Prose{Tag: Choice(Literal("aab"), Literal("bcb")), MayEnd: true}.Rule()
	random := rand.New(rand.NewPCG(9, 10))
	for range 1000 {
		text := make([]byte, random.IntN(10))
		for i := range text {
			text[i] = "aabbc\xff"[random.IntN(6)]
		}
		want := !strings.Contains(string(text), "aab") && !strings.Contains(string(text), "bcb")
		if got := matches(t, rule, string(text)); got != want {
			t.Fatalf("%q: got %v, want %v", text, got, want)
		}
	}
}

func write(t testing.TB, m *Matcher, text string) {
	t.Helper()
	for i := range len(text) {
		if !m.Accept(int32(text[i])) {
			t.Fatalf("byte %d of %.80q is refused: %v", i, text, m.Err())
		}
	}
}

func TestALongReplyKeepsItsPlaceInBoundedMemory(t *testing.T) {
	const length = 40_000 // each character is a new state
	m := mustAnswer(t, fmt.Sprintf(`{"type":"array","items":{"type":"string","maxLength":%d}}`, length)).NewMatcher(vocabularyOf())
	write(t, m, `["`+strings.Repeat("a", length))
	if a := m.automaton; len(a.states) >= a.lastID || a.bytes() > maxTableBytes {
		t.Errorf("the tables were never started anew: they hold %d bytes", a.bytes())
	}
	if m.Accept('a') || m.Allows(endToken) || m.Allows(-1) {
		t.Error("the place was lost")
	}
	write(t, m, `"]`)
}

func TestAlternativesWithinAlternativesDoNotMultiply(t *testing.T) {
	m := mustAnswer(t, `{"anyOf":[{"type":"array","items":{"$ref":"#"},"maxItems":1},{"type":"array","items":{"$ref":"#"},"minItems":1},
		{"type":"array","items":{"anyOf":[{"$ref":"#"},{"type":"null"}]}}]}`).NewMatcher(vocabularyOf())
	write(t, m, strings.Repeat("[", 100)+strings.Repeat("]", 100))
	if !m.Complete() {
		t.Error("the value is not complete")
	}
}

// largeVocabulary is words of letters. One in 16 also has what may end a string.
func largeVocabulary(size int) *Vocabulary {
	random, words := rand.New(rand.NewPCG(1, 1)), make([]string, size-endToken-1)
	special := []string{`"`, `":`, `", "`, "\n", ";\n\n", `\n`, "</", "\t", "\xe4\xb8"}
	for i := range words {
		for range 2 + random.IntN(9) {
			words[i] += string(rune('a' + random.IntN(26)))
		}
		if i%16 == 0 {
			words[i] = words[i][:random.IntN(3)] + special[random.IntN(len(special))] + words[i][:random.IntN(3)]
		}
	}
	return vocabularyOf(words...)
}

// manyStrings is a string with 200 alternatives, which every word drives apart.
func manyStrings() string {
	options := make([]string, 200)
	for i := range options {
		options[i] = fmt.Sprintf(`{"type":"string","pattern":"%c[a-m].?%c","maxLength":%d}`, 'a'+i%26, 'a'+i/26, 1000+i)
	}
	return `{"anyOf":[` + strings.Join(options, ",") + "]}"
}

func TestTheWorkOfAMaskIsBounded(t *testing.T) {
	v := largeVocabulary(20_000)
	m := mustAnswer(t, manyStrings()).NewMatcher(v)
	write(t, m, `"`)
	logits := make([]float32, len(v.pieces))
	const liked, other = 19_998, 10_001
	logits[liked], logits['\n'] = 2, 3
	before := m.automaton.meter.Spent()
	left := m.Mask(logits)
	if spent := m.automaton.meter.Spent() - before; spent < maskSteps || spent > maskSteps+tokenSteps {
		t.Errorf("the mask took %d steps, want it stopped soon after %d", spent, maskSteps)
	}
	if !left || logits[liked] != 2 || !math.IsInf(float64(logits['\n']), -1) || m.Err() != nil {
		t.Errorf("got %v, %v and %v, want the likeliest allowed token left, and a newline masked", logits[liked], logits['\n'], m.Err())
	}
	if !m.Allows(other) {
		t.Error("a token that the mask passed over is not allowed when the model picks it")
	}
}

func TestATokenThatTakesTooMuchWorkIsAFault(t *testing.T) {
	m := mustAnswer(t, manyStrings()).NewMatcher(vocabularyOf(strings.Repeat("z", 900)))
	write(t, m, `"`)
	if m.Allows(endToken+1) || !errors.Is(m.Err(), fault.Invalid) {
		t.Errorf("got %v, want a fault", m.Err())
	}
}

// place is where in a reply a mask is needed.
type place struct {
	name    string
	rule    *Rule
	written string
}

// commonPlaces are those at which agents and response formats spend most of their tokens.
func commonPlaces(t testing.TB) []place {
	const person = `{"properties":{"name":{"type":"string"},"note":{"type":"string","maxLength":12},"age":{"type":"integer"}}}`
	root, _ := jsontree.Parse(person)
	c := NewCompiler(t.Context())
	args, err := c.Arguments(root, Strictly)
	if err != nil {
		t.Fatal(err)
	}
	withoutTags := Scan(false, func(_ bool, b byte) (bool, bool) { return false, b != '<' }, func(bool) bool { return true })
	tagged, err := c.Tagged(args, Tagging{Open: "<k>", Between: "<v>", Close: "</v>", Names: withoutTags, Strings: withoutTags})
	if err != nil {
		t.Fatal(err)
	}
	return []place{
		{"key", mustAnswer(t, person), `{"`},
		{"any key", args.JSON(), `{"n`},
		{"string", mustAnswer(t, person), `{"name": "a`},
		{"short string", mustAnswer(t, person), `{"note": "abcdefg`},
		{"tagged string", tagged, "<k>name<v>a"},
		{"short tagged string", tagged, "<k>note<v>abcdefg"},
		{"tagged value of any type", tagged, "<k>x<v>nu"},
		{"lines", mustAnswer(t, `{"type":"string","pattern":"^([-+].*\\n)+$"}`), `"+a`},
	}
}

// A mask must allow just what the matcher takes, and in these places must not walk the vocabulary for that.
func TestMasksInStringsAreExactAndCheap(t *testing.T) {
	v := largeVocabulary(20_000)
	for _, p := range commonPlaces(t) {
		m := p.rule.NewMatcher(v)
		write(t, m, p.written)
		if _, known := plainRoom(m.state); !known && p.name != "key" {
			t.Errorf("%s: all tokens are walked", p.name)
		}
		logits := make([]float32, len(v.pieces))
		m.Mask(logits)
		for token, logit := range logits {
			if m.Allows(int32(token)) != (logit == 0) {
				t.Fatalf("%s: the mask is wrong about %q", p.name, v.pieces[token])
			}
		}
	}
}

// BenchmarkMask masks a vocabulary of the flagship's size at a place that the matcher has not seen.
func BenchmarkMask(b *testing.B) {
	v, logits := largeVocabulary(248_320), make([]float32, 248_320)
	for _, p := range append(commonPlaces(b),
		place{"pattern", mustAnswer(b, `{"type":"string","pattern":"^[a-z]+$"}`), `"a`},
		place{"limit", mustAnswer(b, manyStrings()), `"`},
	) {
		b.Run(p.name, func(b *testing.B) {
			for b.Loop() {
				m := p.rule.NewMatcher(v)
				write(b, m, p.written)
				clear(logits)
				if !m.Mask(logits) {
					b.Fatal("no token is left")
				}
			}
		})
	}
}
