package chat

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"shale/engine/chat/chattest"
	"shale/engine/chat/format"
	"shale/engine/grammar"
	"shale/engine/grammar/grammartest"
	"shale/engine/jsontree"
)

var rounds = flag.Int("rounds", 1, "how many times as many random schemas to try")

// deliver has a model write a reply through a prompt's grammar and parser. It returns what the client gets as whole: the
// arguments of each call, or else the answer.
func deliver(t *testing.T, p Prompt, v *grammar.Vocabulary, reply string) (whole []string) {
	t.Helper()
	if p.Grammar != nil {
		m := p.Grammar.NewMatcher(v)
		for _, b := range []byte(reply) {
			if !m.Accept(int32(b) + 1) {
				return nil
			}
		}
		if !m.Complete() {
			return nil
		}
	}
	deltas := feed(t, p.NewStream(nil), reply, always(3), false)
	for i, d := range deltas {
		if d.Kind == format.DeltaCallEnd {
			whole = append(whole, deltas[i-1].Text)
		}
	}
	if len(deltas) == 1 && deltas[0].Kind == format.DeltaAnswer && !strings.Contains(reply, `"name": "f"`) {
		return []string{deltas[0].Text}
	}
	return whole
}

func inJSON(arguments *jsontree.Value) string {
	return "<tool_call>\n" + `{"name": "f", "arguments": ` + arguments.String() + "}\n</tool_call>"
}

func inList(arguments *jsontree.Value) string {
	// As Python writes it by default: with escapes past ASCII.
	text := strings.NewReplacer("é", `\u00e9`, "🦀", `\ud83e\udd80`).Replace(arguments.Format(jsontree.Style{Comma: ",", Colon: ": ", Indent: "  "}))
	return `<|tool_call|>[{"arguments": ` + text + `, "name": "f"}]`
}

func inTags(arguments *jsontree.Value) string {
	text := "<tool_call>\n<function=f>\n"
	for i, v := range arguments.Items {
		value := v.String()
		if v.Is(jsontree.String) {
			value = v.Text
		}
		text += "<parameter=" + arguments.Keys[i] + ">\n" + value + "\n</parameter>\n"
	}
	return text + "</function>\n</tool_call>"
}

// tagsCanHold reports whether tags, which have no escapes, can tell these arguments from all others.
func tagsCanHold(arguments *jsontree.Value) bool {
	return !slices.Contains(arguments.Keys, "a>b") && !slices.ContainsFunc(arguments.Items, func(v *jsontree.Value) bool {
		return v.Is(jsontree.String) && (json.Valid([]byte(v.Text)) || strings.HasPrefix(v.Text, "a\n</parameter>\n<"))
	})
}

// trial is a random schema with random values, sorted by an independent validator.
type trial struct {
	schema         string
	validate       func(string) error
	valid, invalid []*jsontree.Value
}

func newTrial(t *testing.T, random grammartest.Random, schema string, kinds jsontree.Kind) trial {
	t.Helper()
	validate, err := grammartest.NewValidator(schema)
	if err != nil {
		t.Fatalf("%s: %v", schema, err)
	}
	parsed, _ := jsontree.Parse(schema)
	tr := trial{schema: schema, validate: validate}
	for range 40 {
		switch v := random.Value(parsed); {
		case !v.Is(kinds):
		case validate(v.String()) == nil:
			tr.valid = append(tr.valid, v)
		default:
			tr.invalid = append(tr.invalid, v)
		}
	}
	tr.valid, tr.invalid = tr.valid[:min(len(tr.valid), 6)], tr.invalid[:min(len(tr.invalid), 6)]
	return tr
}

// refused reports whether a schema was refused, as it may be for a keyword that is named, or if nothing fits it.
func (tr trial) refused(t *testing.T, err error) bool {
	t.Helper()
	if err != nil && !strings.Contains(err.Error(), `: its "`) && !strings.Contains(err.Error(), `by its "`) &&
		(!strings.Contains(err.Error(), "no value fits") || len(tr.valid) > 0) {
		t.Fatalf("%s with the values %v: %v", tr.schema, tr.valid, err)
	}
	return err != nil
}

func comesBack(got []string, v *jsontree.Value) bool {
	return len(got) == 1 && grammartest.Equal(got[0], v.String())
}

// counts shows that a test of random values had something to test.
type counts struct{ schemas, refused, valid, invalid int }

func (c counts) check(t *testing.T) {
	t.Helper()
	t.Logf("%+v", c)
	if c.refused > c.schemas/3 || c.valid < c.schemas || c.invalid < c.schemas {
		t.Errorf("too little was tested: %+v", c)
	}
}

func TestValuesComeBackThroughEveryCallFormat(t *testing.T) {
	_, vocabulary := testPieces()
	writers := map[string]func(*jsontree.Value) string{"tagged": inTags, "JSON": inJSON, "list": inList, "no tools": inJSON}
	for name, f := range nativeFamilies() {
		writers[name] = func(arguments *jsontree.Value) string { return fmt.Sprintf(f.calls, f.call("f", arguments)) }
	}
	for seed, family := range slices.Sorted(maps.Keys(writers)) {
		t.Run(family, func(t *testing.T) {
			template, random := toolTemplate(t, families()[family]), grammartest.Random{Rand: rand.New(rand.NewPCG(uint64(seed), 1))}
			var c counts
			for range 32 * *rounds {
				tr := newTrial(t, random, random.Object(1+random.IntN(3)), jsontree.Object)
				o := Options{Effort: EffortOff, Tools: []Tool{{Name: "f", Parameters: json.RawMessage(tr.schema), Strict: random.IntN(3) > 0}}}
				if random.IntN(2) == 0 {
					o.ToolChoice.Mode = ChoiceRequired
				}
				p, err := template.Prepare(t.Context(), []Message{user("a")}, o)
				c.schemas++
				if tr.refused(t, err) {
					if !o.Tools[0].Strict && len(tr.valid) > 0 {
						t.Fatalf("%s is refused of an ordinary tool: %v", tr.schema, err)
					}
					c.refused++
					continue
				}
				for _, v := range tr.valid {
					c.valid++
					write := writers[family]
					if family == "tagged" && !tagsCanHold(v) {
						write = inJSON
					}
					reply := write(random.Shuffled(v))
					if got := deliver(t, p, vocabulary, reply); !comesBack(got, v) {
						t.Fatalf("%s with %+v: %q gives %q", tr.schema, o.ToolChoice, reply, got)
					}
				}
				for _, v := range tr.invalid {
					c.invalid++
					for _, got := range slices.Concat(deliver(t, p, vocabulary, writers[family](v)), deliver(t, p, vocabulary, inJSON(v))) {
						if o.Tools[0].Strict && tr.validate(got) != nil {
							t.Fatalf("%s with %+v lets through %s", tr.schema, o.ToolChoice, got)
						}
					}
				}
			}
			c.check(t)
		})
	}
}

func TestValuesComeBackThroughAResponseFormat(t *testing.T) {
	_, vocabulary := testPieces()
	template, random := toolTemplate(t, chattest.Tagged), grammartest.Random{Rand: rand.New(rand.NewPCG(1, 2)), Explicit: true}
	var c counts
	for range 100 * *rounds {
		tr := newTrial(t, random, random.Schema(1+random.IntN(3)), jsontree.Any)
		p, err := template.Prepare(t.Context(), []Message{user("a")}, Options{Effort: EffortOff, Format: grammar.Format{Schema: json.RawMessage(tr.schema)}})
		c.schemas++
		if tr.refused(t, err) {
			c.refused++
			continue
		}
		write := func(v *jsontree.Value) []string {
			return deliver(t, p, vocabulary, strings.ReplaceAll(random.Shuffled(v).String(), "2.5e-7", "0.00000025"))
		}
		for _, v := range tr.valid {
			c.valid++
			// One order of its keys is the schema's.
			for tries := 0; !comesBack(write(v), v); tries++ {
				if tries == 5000 {
					t.Fatalf("%s blocks %s", tr.schema, v)
				}
			}
		}
		for _, v := range tr.invalid {
			c.invalid++
			if got := slices.Concat(write(v), write(v)); got != nil {
				t.Fatalf("%s lets through %s", tr.schema, got)
			}
		}
	}
	c.check(t)
}

// Whatever a grammar lets a model write is read as whole calls that fit.
func TestAnyForcedCallFitsItsSchema(t *testing.T) {
	_, vocabulary := testPieces()
	// Each of these has arguments in a form of its own, and this shows that one was written so.
	for source, sign := range map[string]string{
		chattest.Tagged: "\n<parameter=", chattest.Gemma: `<|"|>`, chattest.GLM: "<arg_key>", chattest.DeepSeek: "parameter name=",
	} {
		template, random := toolTemplate(t, source), grammartest.Random{Rand: rand.New(rand.NewPCG(3, 4))}
		native := 0
		for range 20 * *rounds {
			tr := newTrial(t, random, random.Object(1+random.IntN(2)), jsontree.Object)
			p, err := template.Prepare(t.Context(), []Message{user("a")}, Options{
				Effort: EffortOff, ToolChoice: ToolChoice{ChoiceRequired, "f"}, Tools: []Tool{{Name: "f", Parameters: json.RawMessage(tr.schema), Strict: true}},
			})
			if tr.refused(t, err) || strings.Contains(tr.schema, "uniqueItems") { // which can demand more items than differ
				continue
			}
			reply := babble(t, p.Grammar, random.Rand)
			if got := deliver(t, p, vocabulary, reply); reply != "" && (len(got) != 1 || tr.validate(got[0]) != nil) {
				t.Fatalf("%s: %q gives %q", tr.schema, reply, got)
			}
			native += strings.Count(reply, sign)
		}
		if native == 0 {
			t.Errorf("no call had a %q", sign)
		}
	}
}
