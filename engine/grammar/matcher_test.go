package grammar

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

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

// largeVocabulary has the flagship's size: words of letters, some with a space, a quote or a comma.
func largeVocabulary(size int) *Vocabulary {
	random, words := rand.New(rand.NewPCG(1, 1)), make([]string, size-endToken-1)
	for i := range words {
		for range 2 + random.IntN(9) {
			words[i] += string(rune('a' + random.IntN(26)))
		}
		if i%200 == 0 {
			words[i] = words[i][:2] + [...]string{`"`, `":`, `", "`}[random.IntN(3)]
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

// BenchmarkMask masks a vocabulary of the flagship's size at a place that the matcher has not seen.
func BenchmarkMask(b *testing.B) {
	v, logits := largeVocabulary(248_320), make([]float32, 248_320)
	const person = `{"properties":{"name":{"type":"string"},"age":{"type":"integer"}}}`
	for _, c := range []struct{ name, schema, written string }{
		{"key", person, `{"`},
		{"string", person, `{"name": "`},
		{"limit", manyStrings(), `"`},
	} {
		rule := mustAnswer(b, c.schema)
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				m := rule.NewMatcher(v)
				write(b, m, c.written)
				clear(logits)
				if !m.Mask(logits) {
					b.Fatal("no token is left")
				}
			}
		})
	}
}
