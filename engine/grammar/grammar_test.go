package grammar

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"shale/fault"
)

const endToken = 256

// vocabularyOf has a token for each byte, then the end token, then words.
func vocabularyOf(words ...string) *Vocabulary {
	return NewVocabulary(endToken+1+len(words), func(id int32) ([]byte, bool) {
		if id <= endToken {
			return []byte{byte(id)}, id == endToken
		}
		return []byte(words[id-endToken-1]), false
	})
}

func mustGrammar(t testing.TB, schema string) *Grammar {
	t.Helper()
	rule, err := Format{JSON: true, Schema: json.RawMessage(schema)}.Rule()
	if err != nil {
		t.Fatalf("%s: %v", schema, err)
	}
	g, _ := New(rule)
	return g
}

func matches(m *Matcher, text string) bool {
	return m.automaton.complete(m.automaton.walk(m.state, text))
}

// walk writes a text as a model with random logits would. It leans towards closing what is open, ever more.
func walk(t *testing.T, m *Matcher, random *rand.Rand) string {
	t.Helper()
	var text []byte
	logits := make([]float32, len(m.vocabulary.pieces))
	for step := 0; ; step++ {
		clear(logits)
		if !m.Mask(logits) || step > 20_000 {
			t.Fatalf("no way to finish %q", text)
		}
		var allowed, closers []int32
		for id, logit := range logits {
			if logit == 0 {
				allowed = append(allowed, int32(id))
				if id == endToken || (id < endToken && strings.ContainsRune(`"]},`, rune(id))) {
					closers = append(closers, int32(id))
				}
			}
		}
		if probe := random.Int32N(int32(len(logits))); m.Allows(probe) != (logits[probe] == 0) {
			t.Fatalf("after %q, Allows and Mask differ on token %d", text, probe)
		}
		if len(closers) > 0 && random.IntN(60) < 10+step {
			allowed = closers
		}
		token := allowed[random.IntN(len(allowed))]
		if !m.Accept(token) {
			t.Fatalf("after %q, the allowed token %d is not accepted", text, token)
		}
		if token == endToken {
			return string(text)
		}
		text = append(text, m.vocabulary.pieces[token]...)
	}
}

func validator(t *testing.T, schema string) func(text string) error {
	t.Helper()
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(schema))
	c := jsonschema.NewCompiler()
	if err := errors.Join(err, c.AddResource("mem:schema", document)); err != nil {
		t.Fatal(err)
	}
	compiled, err := c.Compile("mem:schema")
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) error {
		if !utf8.ValidString(text) || !json.Valid([]byte(text)) {
			return errors.New("not JSON in UTF-8")
		}
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		return errors.Join(err, compiled.Validate(value))
	}
}

func checkWalks(t *testing.T, schema string, g *Grammar, walks int, random *rand.Rand) {
	t.Helper()
	v := vocabularyOf(`{"`, `":`, `",`, `"}`, `"a"`, "", "true", "null", "é", "🦀", "\xf0\x9f", "\n  ", `\u`, `\ud83e`, "10", ".5", "],[")
	validate, m := validator(t, schema), g.NewMatcher(v)
	start := m.state
	for range walks {
		m.state = start
		text := walk(t, m, random)
		if err := validate(text); err != nil {
			t.Fatalf("%s allows %q: %v", schema, text, err)
		}
	}
}

func TestSchemas(t *testing.T) {
	for _, c := range []struct {
		schema   string
		fit, not []string
	}{
		{`{"type":"object"}`, []string{`{}`, `{"a": [1.5e3, "é\n\ud83e\udd80", null], "b":{}}`, "{\n  \"a\": true\n}"},
			[]string{`[]`, `{"a":01}`, `{"a":1,}`, "{\"\xff\":1}", "{\"\xed\xa0\x80\":1}", `{"\ud83e":1}`, "{\"\n\":1}", "{\n\n}",
				"{\n" + strings.Repeat(" ", maxIndent+1) + "}", "{} "}},
		{`{"type":"object","properties":{"b":{"type":"null"},"a":{"type":"boolean"},"c":{"const":"é"}},"required":["a"]}`,
			[]string{`{"a":true}`, `{"b":null, "a":false,"c":"é"}`}, []string{`{}`, `{"b":null}`, `{"a":true,"d":1}`, `{,"a":true}`}},
		{`{"type":"object","properties":{"a":{"type":"null"},"é":false},"required":["z"],"additionalProperties":{"type":"integer"}}`,
			[]string{`{"z":1,"ab":2,"":3}`}, []string{`{"z":1,"a":2}`, `{"z":1,"\u0061":2}`, `{"z":1,"é":2}`, `{"z":1.5}`}},
		{`{"type":"array","items":{"type":["string","null"],"minLength":1,"maxLength":2},"minItems":2,"maxItems":3}`,
			[]string{`["🦀\n",null]`, `["a","b","c"]`}, []string{`["a"]`, `["",null]`, `["abc",null]`, `[null,null,null,null]`}},
		{`{"type":"array","prefixItems":[{"const":1},{"const":2}],"items":false}`, []string{`[]`, `[1]`, `[1,2]`}, []string{`[2]`, `[1,2,3]`}},
		{`{"type":"string","enum":["a\"b",1,"c"]}`, []string{`"a\"b"`, `"c"`}, []string{`1`, `"d"`}},
		{`{"type":"string","enum":["a","bb"],"minLength":2}`, []string{`"bb"`}, []string{`"a"`}},
		{`{"oneOf":[{"type":"integer","minimum":-12,"exclusiveMaximum":305},{"type":"null"}]}`,
			[]string{`-12`, `0`, `99`, `304`, `null`}, []string{`-13`, `305`, `-0`, `007`, `1.0`}},
		{`{"type":"number","exclusiveMinimum":0,"maximum":0.75}`, []string{`0.75`, `0.001`, `0.7`}, []string{`0`, `0.0`, `0.76`, `1`}},
		{`{"$ref":"#/$defs/a~1b","$defs":{"a/b":{"type":"object","properties":{"next":{"anyOf":[{"$ref":"#"},{"type":"null"}]}},
			"required":["next"]}}}`, []string{`{"next":{"next":null}}`}, []string{`{"next":{}}`}},
		{`{"type":"object","properties":{"a":{"type":"null"},"b":{"type":"null"}},"anyOf":[{"required":["a"]},{"required":["b"]}]}`,
			[]string{`{"a":null}`, `{"b":null}`}, []string{`{}`, `1`}},
		{`{"properties":{"a":{"items":{}}}}`, []string{`{"a":[1]}`}, []string{`"a"`, `{"a":1}`}},
		{`{"allOf":[{"type":"number","minimum":2},{"type":"integer","maximum":3}]}`, []string{`2`, `3`}, []string{`1`, `2.5`, `4`}},
		{`{"type":"object","properties":{"never":{"type":"object","properties":{"a":{"$ref":"#/properties/never"}},"required":["a"]}}}`,
			[]string{`{}`}, []string{`{"never":{}}`}},
	} {
		g := mustGrammar(t, c.schema)
		m := g.NewMatcher(vocabularyOf())
		for i, text := range append(c.fit, c.not...) {
			if got, want := matches(m, text), i < len(c.fit); got != want {
				t.Errorf("%s on %q: got %v, want %v", c.schema, text, got, want)
			}
		}
		checkWalks(t, c.schema, g, 25, rand.New(rand.NewPCG(1, 2)))
	}
}

func randomSchema(r *rand.Rand, depth int) string {
	sub := func() string { return randomSchema(r, depth-1) }
	pick := func(options ...string) string { return options[r.IntN(len(options))] }
	if depth == 0 {
		return pick(`true`, `false`, `{"type":["null","boolean"]}`, `{"enum":[1,"a",null,2.5]}`, `{"type":"array","items":{"$ref":"#"}}`,
			fmt.Sprintf(`{"type":"string","minLength":%d,"maxLength":%d}`, r.IntN(3), r.IntN(5)),
			fmt.Sprintf(`{"type":"%s","%s":%g,"%s":%g}`, pick("integer", "number"), pick("minimum", "exclusiveMinimum"),
				float64(r.IntN(200)-150)/8, pick("maximum", "exclusiveMaximum"), float64(r.IntN(2000)-100)/10))
	}
	switch r.IntN(5) {
	case 0:
		return fmt.Sprintf(`{"type":"array","prefixItems":[%s],"items":%s,"minItems":%d,"maxItems":%d}`, sub(), sub(), r.IntN(3), r.IntN(4))
	case 1:
		return fmt.Sprintf(`{"%s":[%s,%s]}`, pick("anyOf", "anyOf", "allOf"), sub(), sub())
	case 2:
		return randomSchema(r, 0)
	}
	return fmt.Sprintf(`{"type":"object","properties":{"a":%s,"%s":%s},"required":[%s]%s}`, sub(), pick("ab", "é", `\"`), sub(),
		pick("", `"a"`, `"c"`), pick("", `,"additionalProperties":`+sub()))
}

func TestWalksThroughRandomSchemas(t *testing.T) {
	random, possible := rand.New(rand.NewPCG(5, 6)), 0
	const schemas = 80
	for range schemas {
		schema := randomSchema(random, 1+random.IntN(3))
		rule, err := Format{Schema: json.RawMessage(schema)}.Rule()
		if err != nil {
			if !strings.Contains(err.Error(), "no value fits") {
				t.Fatalf("%s: %v", schema, err)
			}
			continue
		}
		g, _ := New(rule)
		checkWalks(t, schema, g, 5, random)
		possible++
	}
	if possible < schemas/2 {
		t.Errorf("only %d of %d schemas allow a value", possible, schemas)
	}
}

func TestEveryNumberInBoundsFits(t *testing.T) {
	random, v := rand.New(rand.NewPCG(7, 8)), vocabularyOf()
	for range 15 {
		low := random.IntN(2400) - 1200
		high := low + random.IntN(1200)
		m := mustGrammar(t, fmt.Sprintf(`{"type":"number","minimum":%g,"maximum":%g}`, float64(low)/10, float64(high)/10)).NewMatcher(v)
		for n := low - 20; n <= high+20; n++ {
			if text := fmt.Sprint(float64(n) / 10); matches(m, text) != (n >= low && n <= high) {
				t.Fatalf("%s is misjudged between %d and %d tenths", text, low, high)
			}
		}
	}
}

func TestRefusedSchemas(t *testing.T) {
	for schema, says := range map[string]string{
		`{"type":`:                           "cannot be read",
		`[]`:                                 "not an object",
		`{"type":"text"}`:                    `"text"`,
		`{"properties":{"a":{"not":{}}}}`:    `"not"`,
		`{"$ref":"other.json"}`:              "points to nothing",
		`{"$ref":"#/$defs/a"}`:               "points to nothing",
		`{"enum":[]}`:                        "no value fits",
		`{"type":"integer","minimum":1e999}`: "no value fits",
		`{"title":"` + strings.Repeat("a", maxSchemaBytes) + `"}`:           "larger than",
		strings.Repeat(`{"items":`, 200) + "{}" + strings.Repeat("}", 200):  "levels deep",
		`{"allOf":[` + strings.Repeat(`{"anyOf":[{},{}]},`, 40) + `false]}`: "parts",
	} {
		_, err := Format{Schema: json.RawMessage(schema)}.Rule()
		if !errors.Is(err, fault.Invalid) || !strings.Contains(err.Error(), says) {
			t.Errorf("%.60s: got %v, want a fault with %q", schema, err, says)
		}
	}
}

func TestAvoiding(t *testing.T) {
	g, _ := New(Avoiding("aab", "bcb"))
	m, random := g.NewMatcher(vocabularyOf()), rand.New(rand.NewPCG(9, 10))
	for range 2000 {
		text := make([]byte, random.IntN(10))
		for i := range text {
			text[i] = "aabbc\xff"[random.IntN(6)]
		}
		want := !strings.Contains(string(text), "aab") && !strings.Contains(string(text), "bcb")
		if got := matches(m, string(text)); got != want {
			t.Fatalf("%q: got %v, want %v", text, got, want)
		}
	}
}

func TestALongReplyKeepsItsPlaceInBoundedMemory(t *testing.T) {
	const length = 12_000 // each character is a new state
	m := mustGrammar(t, fmt.Sprintf(`{"type":"array","items":{"type":"string","maxLength":%d}}`, length)).NewMatcher(vocabularyOf())
	first := m.automaton
	for i, b := range []byte(`["` + strings.Repeat("a", length)) {
		if !m.Accept(int32(b)) || m.automaton.weight > maxTableBytes {
			t.Fatalf("byte %d is refused, or the tables hold %d bytes", i, m.automaton.weight)
		}
	}
	if m.automaton == first || m.Accept('a') || m.Allows(endToken) || m.Allows(-1) || !matches(m, `"]`) {
		t.Error("the tables were never started anew, or the place was lost")
	}
}

// BenchmarkMask masks a vocabulary of the flagship's size within a string, where nearly every token may come next.
func BenchmarkMask(b *testing.B) {
	random, words := rand.New(rand.NewPCG(1, 1)), make([]string, 248_320-endToken-1)
	for i := range words {
		for range 2 + random.IntN(9) {
			words[i] += string(rune('a' + random.IntN(26)))
		}
	}
	v, logits := vocabularyOf(words...), make([]float32, 248_320)
	m := mustGrammar(b, `{"type":"string"}`).NewMatcher(v)
	m.Accept('"')
	for _, kind := range []string{"new", "known"} {
		b.Run(kind, func(b *testing.B) {
			for b.Loop() {
				if kind == "new" {
					clear(m.masks)
				}
				if m.Mask(logits); math.IsInf(float64(logits['a']), -1) {
					b.Fatal("a letter is masked")
				}
			}
		})
	}
}
