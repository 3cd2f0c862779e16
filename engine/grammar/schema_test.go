package grammar

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"shale/engine/grammar/grammartest"
	"shale/engine/jsontree"
	"shale/internal/fault"
)

var rounds = flag.Int("rounds", 1, "how many times as many random schemas to try")

// checkWalks has the validator judge what a random model writes.
func checkWalks(t *testing.T, schema string, rule *Rule, walks int, random *rand.Rand) {
	t.Helper()
	validate, err := newValidator(schema)
	if err != nil {
		t.Fatalf("%s: %v", schema, err)
	}
	for range walks {
		switch text, end := walk(t, rule.NewMatcher(testVocabulary()), random, 400); {
		case end == deadEnd && !strings.Contains(schema, "uniqueItems"): // which can demand more items than differ
			t.Fatalf("%s has no way to finish %q", schema, text)
		case end == finished && validate(text) != nil:
			t.Fatalf("%s allows %q: %v", schema, text, validate(text))
		}
	}
}

type schemaCase struct {
	schema   string
	fit, not []string
}

func (c schemaCase) check(t *testing.T, rule *Rule) {
	t.Helper()
	for i, text := range append(c.fit, c.not...) {
		if got, want := matches(t, rule, text), i < len(c.fit); got != want {
			t.Errorf("%s on %q: got %v, want %v", c.schema, text, got, want)
		}
	}
}

func TestResponseFormats(t *testing.T) {
	for _, c := range []schemaCase{
		{`{"type":"object"}`, []string{`{}`, `{"a": [1.5e3, "é\n\ud83e\udd80", null], "b":{}}`, "{\n  \"a\": true\n}"},
			[]string{`[]`, `{"a":01}`, `{"a":1,}`, "{\"\xff\":1}", "{\"\xed\xa0\x80\":1}", "{\"\xe0\x80\x80\":1}", `{"\ud83e":1}`, "{\"\n\":1}", "{\n\n}",
				"{\n" + strings.Repeat(" ", maxIndent+1) + "}", "{} ", `{"a":1,"a":2}`, `{"é":1,"\u00e9":2}`}},
		{`{"type":"object","properties":{"b":{"type":"null"},"a":{"type":"boolean"},"c":{"const":"é"}},"required":["a"]}`,
			[]string{`{"a":true}`, `{"b":null, "a":false,"c":"\u00e9"}`}, []string{`{}`, `{"b":null}`, `{"a":true,"b":null}`, `{"a":true,"d":1}`, `{,"a":true}`}},
		{`{"type":"object","properties":{"a":{"type":"null"},"é":false},"required":["z"],"additionalProperties":{"type":"integer"}}`,
			[]string{`{"z":1,"ab":2,"":3}`}, []string{`{"z":1,"a":2}`, `{"z":1,"\u00e9":2}`, `{"z":1,"é":2}`, `{"z":1.5}`}},
		{`{"type":"array","items":{"type":["string","null"],"minLength":1,"maxLength":2},"minItems":2,"maxItems":3}`,
			[]string{`["🦀\n",null]`, `["a","b","c"]`}, []string{`["a"]`, `["",null]`, `["abc",null]`, `[null,null,null,null]`}},
		{`{"type":"array","prefixItems":[{"const":1},{"const":2}],"items":false}`, []string{`[]`, `[1]`, `[1,2]`}, []string{`[2]`, `[1,2,3]`}},
		{`{"type":"string","enum":["a\"b",1,"c"]}`, []string{`"a\"b"`, `"c"`}, []string{`1`, `"d"`}},
		{`{"enum":["a","bb",[1],[2]],"minLength":2,"items":{"minimum":2}}`, []string{`"bb"`, `[2]`}, []string{`"a"`, `[1]`}},
		{`{"oneOf":[{"type":"integer","minimum":-12,"exclusiveMaximum":305},{"type":"null"}]}`,
			[]string{`-12`, `0`, `99`, `304`, `null`}, []string{`-13`, `305`, `-0`, `007`, `1.0`}},
		{`{"type":"number","exclusiveMinimum":0,"maximum":0.75}`, []string{`0.75`, `0.0000001`, `0.7`}, []string{`0`, `0.0`, `0.76`, `1`, `5e-1`}},
		{`{"$ref":"#/$defs/a~1b","$defs":{"a/b":{"type":"object","properties":{"next":{"anyOf":[{"$ref":"#"},{"type":"null"}]}},
			"required":["next"]}}}`, []string{`{"next":{"next":null}}`}, []string{`{"next":{}}`}},
		{`{"$id":"https://example.com/a","items":{"$ref":"b#n"},"$defs":{"b":{"$id":"b","$defs":{"n":{"$anchor":"n","type":"null"}}}}}`,
			[]string{`[null]`}, []string{`[1]`}},
		{`{"type":"object","properties":{"a":{"type":"null"},"b":{"type":"null"}},"anyOf":[{"required":["a"]},{"required":["b"]}]}`,
			[]string{`{"a":null}`, `{"b":null}`, `{"a":null,"b":null}`}, []string{`{}`, `1`}},
		{`{"properties":{"a":{"items":{}}}}`, []string{`{"a":[1]}`}, []string{`"a"`, `{"a":1}`}},
		{`{"allOf":[{"type":"number","minimum":2},{"type":"integer","maximum":3}]}`, []string{`2`, `3`}, []string{`1`, `2.5`, `4`}},
		{`{"type":"object","properties":{"never":{"type":"object","properties":{"a":{"$ref":"#/properties/never"}},"required":["a"]}}}`,
			[]string{`{}`}, []string{`{"never":{}}`}},

		{`{"type":"string","pattern":"^[A-Z]{2}-[0-9]{3}$","maxLength":24}`, []string{`"AB-123"`}, []string{`"\u0041B-123"`, `"1234567890"`, `"AB-12"`}},
		{`{"type":"string","pattern":"^(abc)+$","minLength":4,"maxLength":8}`, []string{`"abcabc"`}, []string{`"abc"`, `"abcabcabc"`}},
		{`{"type":"string","format":"date"}`, []string{`"2024-02-29"`, `"2000-02-29"`}, []string{`"Monday"`, `"1900-02-29"`, `"2024-04-31"`}},
		{`{"type":"number","multipleOf":0.01,"maximum":20}`, []string{`19.99`, `-3`, `0.070`}, []string{`0.001`, `20.01`}},
		{`{"type":"integer","multipleOf":7,"not":{"enum":[14]}}`, []string{`7`, `140`, `-21`}, []string{`14`, `15`}},
		{`{"oneOf":[{"type":"integer","multipleOf":2},{"type":"integer","multipleOf":3}]}`, []string{`2`, `9`}, []string{`6`, `5`, `0`}},
		{`{"type":"object","properties":{"a":{},"b":{}},"oneOf":[{"required":["a"]},{"required":["b"]}]}`,
			[]string{`{"a":1}`, `{"b":1}`}, []string{`{}`, `{"a":1,"b":1}`}},
		{`{"oneOf":[{"type":"array","items":{"type":"number"}},{"type":"array","items":{"type":"integer"}}]}`,
			[]string{`[1,2.5,3]`}, []string{`[]`, `[1,2]`}},
		{`{"type":"array","uniqueItems":true}`, []string{`[1,"1",[1],{"a":1},{"a":1,"b":2},10,"ab","a"]`},
			[]string{`[1,1.0]`, `[10,1e1]`, `["é","\u00e9"]`, `[null,null]`, `[{"a":1,"b":[2]},{"b": [2], "a": 1}]`}},
		{`{"type":"array","contains":{"const":1},"maxItems":2}`, []string{`[1]`, `[2,1]`}, []string{`[]`, `[2,3]`}},
		{`{"type":"object","properties":{"a":{},"b":{},"c":{}},"minProperties":2,"maxProperties":2}`,
			[]string{`{"a":1,"c":1}`}, []string{`{"c":1}`, `{"a":1,"b":1,"c":1}`}},
		{`{"type":"object","patternProperties":{"^[a-c]$":{"type":"null"}},"additionalProperties":false,"minProperties":3}`,
			[]string{`{"a":null,"b":null,"c":null}`}, []string{`{"a":null,"a":null,"c":null}`, `{"a":null,"b":null,"d":null}`}},
		{`{"type":"object","propertyNames":{"pattern":"^x"},"dependentRequired":{"xa":["xb"]}}`,
			[]string{`{"x":1}`, `{"xa":1,"xb":1}`}, []string{`{"a":1}`, `{"xa":1}`}},
		{`{"type":"object","properties":{"kind":{"enum":[1,2]},"size":{}},"required":["kind"],"if":{"properties":{"kind":{"const":1}}},
			"then":{"required":["size"]}}`, []string{`{"kind":2}`, `{"kind":1,"size":0}`}, []string{`{"kind":1}`}},
	} {
		rule := mustAnswer(t, c.schema)
		c.check(t, rule)
		checkWalks(t, c.schema, rule, 6, rand.New(rand.NewPCG(1, 2)))
	}
}

func TestArgumentsMayBeAnyValueThatFits(t *testing.T) {
	for _, c := range []schemaCase{
		{`{"properties":{"path":{},"offset":{},"limit":{}},"required":["path"]}`,
			[]string{`{"path":1,"limit":20,"offset":300}`, `{"limit":20,"path":1,"more":1,"offset":1}`, `{"a":1,"path":1}`},
			[]string{`{"a":1,"b":1,"c":1,"d":1,"e":1,"path":1}`, `{"limit":1}`, `{"path":1,"path":1}`}},
		{`{"type":"number","minimum":0,"maximum":1}`, []string{`5e-07`, `0.30000000000000004`, `1.0`, `1e0`}, []string{`5e1`, `5`, `1.1`}},
		{`{"type":"integer","minimum":0}`, []string{`18446744073709551615`}, []string{`-1`}},
	} {
		rule, err := argumentRule(t, c.schema)
		if err != nil {
			t.Fatal(err)
		}
		c.check(t, rule)
	}
}

// A start that cannot be finished would leave the model without a token to write.
func TestNoItemIsBegunThatCannotDiffer(t *testing.T) {
	for schema, texts := range map[string][2]string{
		`{"items":{"enum":["ab","ac"]},"uniqueItems":true}`:                                    {`["ab","ac"`, `,`},
		`{"items":{"type":"integer","minimum":1,"maximum":2},"uniqueItems":true}`:              {`[1,`, `1`},
		`{"items":{"type":"string","pattern":"^a[bc]$"},"uniqueItems":true}`:                   {`["ab","a`, `b`},
		`{"items":{"properties":{"a":{"type":"string"}},"required":["a"]},"uniqueItems":true}`: {`[{"a":"x"},{"a":"x`, `"`},
		`{"type":"object","propertyNames":{"enum":["a"]}}`:                                     {`{"a":1`, `,`},
	} {
		if taken, _ := longestStart(t, mustAnswer(t, schema), texts[0]+texts[1]); taken != len(texts[0]) {
			t.Errorf("%s takes %d bytes of %s, want %d", schema, taken, texts[0]+texts[1], len(texts[0]))
		}
	}
}

func TestWalksThroughRandomSchemas(t *testing.T) {
	random, possible := grammartest.Random{Rand: rand.New(rand.NewPCG(5, 6))}, 0
	schemas := 40 * *rounds
	for i := range schemas {
		schema := random.Schema(1 + random.IntN(3))
		compile := answerRule
		if i%2 == 0 {
			compile = argumentRule
		}
		if rule, err := compile(t, schema); err == nil {
			checkWalks(t, schema, rule, 2, random.Rand)
			possible++
		}
	}
	if possible < schemas/2 {
		t.Errorf("only %d of %d schemas allow a value", possible, schemas)
	}
}

func TestEveryNumberInBoundsFits(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 6 {
		low := random.IntN(2400) - 1200
		high := low + 7 + random.IntN(200)
		step := 1 + random.IntN(7)
		rule := mustAnswer(t, fmt.Sprintf(`{"type":"number","minimum":%g,"maximum":%g,"multipleOf":0.%d}`, float64(low)/10, float64(high)/10, step))
		for n := low - 20; n <= high+20; n++ {
			if text := fmt.Sprint(float64(n) / 10); matches(t, rule, text) != (n >= low && n <= high && n%step == 0) {
				t.Fatalf("%s is misjudged between %d and %d tenths, in steps of %d", text, low, high, step)
			}
		}
	}
}

func TestEveryValueOfALargeEnumCanBeWritten(t *testing.T) {
	const count = 19_001
	for _, spelling := range []string{`"value_%d"`, `%d`, `{"const":"v%d"}`} {
		values := make([]string, count)
		for i := range values {
			values[i] = fmt.Sprintf(spelling, i)
		}
		keyword := "enum"
		if spelling[0] == '{' {
			keyword, spelling = "oneOf", `"v%d"`
		}
		m := mustAnswer(t, `{"`+keyword+`":[`+strings.Join(values, ",")+`]}`).NewMatcher(testVocabulary())
		for i := count; i >= 0; i -= 1 + i%7 {
			var end *state
			m.run(tokenSteps, func() { end = m.automaton.walk(m.state, fmt.Sprintf(spelling, i)) })
			if got := end != nil && end.complete; got != (i < count) {
				t.Fatalf(spelling+" in %s: got %v", i, keyword, got)
			}
		}
	}
}

func TestFormatsWriteWhatAValidatorTakes(t *testing.T) {
	for name, example := range map[string]string{
		"date-time": "1990-12-31T23:59:60Z", "time": "08:30:06.28+02:00", "duration": "P1Y2DT3M", "uuid": "123e4567-E89B-12d3-a456-426614174000",
		"email": "a.b+c@example.com", "hostname": "a-1.example", "ipv4": "10.0.0.255", "ipv6": "::ffff:10.0.0.1",
		"uri": "https://u@[::1]:80/a%20b?c=d#e", "uri-reference": "../a#b", "iri": "https://bücher.example/é", "iri-reference": "é",
		"uri-template": "/a/{b}{?c,d*}", "json-pointer": "/a~1b/0", "relative-json-pointer": "1/a", "semver": "1.0.0-rc.1+5",
	} {
		schema := `{"type":"string","format":"` + name + `"}`
		rule := mustAnswer(t, schema)
		schemaCase{schema, []string{jsontree.Quote(example)}, []string{`"a b"`}}.check(t, rule)
		if name != "uri-template" { // the validator wants more of one than its RFC does
			checkWalks(t, schema, rule, 3**rounds, rand.New(rand.NewPCG(3, 4)))
		}
	}
}

func TestRefusedSchemas(t *testing.T) {
	for schema, says := range map[string]string{
		`{"type":`:                                "cannot be read",
		`[]`:                                      "not an object",
		`{"type":"text"}`:                         `"text"`,
		`{"$ref":"other.json"}`:                   "points to nothing",
		`{"$ref":"#/$defs/a"}`:                    "points to nothing",
		`{"allOf":[{"$ref":"#"}]}`:                "circle",
		`{"enum":[]}`:                             "no value fits",
		`{"type":"integer","minimum":1e999}`:      "no value fits",
		`{"pattern":"(a)\\1"}`:                    `"pattern"`,
		`{"pattern":"a[ab]{40}$"}`:                `"pattern"`,
		`{"format":"regex"}`:                      `"format"`,
		`{"multipleOf":0}`:                        `"multipleOf"`,
		`{"$dynamicRef":"#a"}`:                    `"$dynamicRef"`,
		`{"contains":{},"maxContains":1}`:         `"maxContains"`,
		`{"not":{"uniqueItems":true}}`:            `"uniqueItems"`,
		`{"allOf":[{}],"unevaluatedItems":false}`: `"unevaluatedItems"`,
		`{"not":{"additionalProperties":false}}`:  `"not"`,
		strings.Repeat(`{"items":`, 200) + "{}" + strings.Repeat("}", 200): "levels deep",
		multiplying(10): `"allOf"`,
	} {
		if _, err := answerRule(t, schema); !errors.Is(err, fault.Invalid) || !strings.Contains(err.Error(), says) {
			t.Errorf("%.60s: got %v, want a fault with %q", schema, err, says)
		}
	}
}

// multiplying is a small schema with 2^n alternatives.
func multiplying(n int) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = fmt.Sprintf(`{"anyOf":[{"properties":{"a%d":{"type":"string"}}},{"properties":{"b%[1]d":{"type":"integer"}}}]}`, i)
	}
	return `{"type":"object","allOf":[` + strings.Join(parts, ",") + "]}"
}
