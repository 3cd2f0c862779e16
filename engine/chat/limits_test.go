package chat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"shale/engine/chat/chattest"
	"shale/engine/chat/format"
	"shale/engine/grammar"
	"shale/engine/jsontree"
	"shale/internal/fault"
	"shale/internal/units"
)

// joined repeats a pattern in which %[1]d is the count so far.
func joined(n int, pattern string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = fmt.Sprintf(pattern+"%[2]s", i, "")
	}
	return strings.Join(parts, ",")
}

func toolsOf(n int, schema string, strict bool) []Tool {
	tools := make([]Tool, n)
	for i := range tools {
		tools[i] = Tool{Name: fmt.Sprint("t", i), Parameters: json.RawMessage(schema), Strict: strict}
	}
	return tools
}

func multiplying(n int) string {
	return `{"type":"object","allOf":[` +
		joined(n, `{"anyOf":[{"properties":{"a%[1]d":{"type":"string"}}},{"properties":{"b%[1]d":{"type":"integer"}}}]}`) + "]}"
}

// costly is a schema that is small for the work that it asks for, and how many tools have it.
type costly struct {
	tools  int
	schema string
}

func costlySchemas() map[string]costly {
	argument := func(schema string) string { return `{"properties":{"a":` + schema + "}}" }
	var chain strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&chain, `{"type":"object","$ref":"#/d/%d"},`, i+1)
	}
	return map[string]costly{
		"anyOf":        {300, multiplying(10)},
		"fewer anyOf":  {300, multiplying(8)},
		"oneOf":        {100, `{"oneOf":[` + joined(40, `{"properties":{"a%[1]d":{"type":"string"},"b%[1]d":{"type":"null"}}}`) + "]}"},
		"patterns":     {50, `{"properties":{` + joined(20, `"a%[1]d":{"pattern":"%[1]da[ab]{30}$"}`) + "}}"},
		"key patterns": {50, `{"patternProperties":{` + joined(30, `"%[1]d.{9}$":{"type":"null"}`) + "}}"},
		"lengths":      {300, argument(`{"pattern":"^(ab)*$","minLength":1e9}`)},
		"formats":      {20, `{"properties":{` + joined(1000, `"a%[1]d":{"format":"email","minLength":200}`) + "}}"},
		"numbers":      {10, argument(`{"allOf":[` + joined(3000, `{"multipleOf":1.%[1]d7}`) + "]}")},
		"negations":    {300, `{"not":{"properties":{"a":{"$ref":"#"},"b":{"not":{"$ref":"#/not"}}}}}`},
		"references":   {1, `{"$ref":"#/d/0","d":[` + chain.String() + "{}]}"},
		"tuples":       {1, argument(`{"not":{"prefixItems":[` + joined(30_000, `{"const":%[1]d}`) + "]}}")},
	}
}

func planOf(ctx context.Context, f *format.Family, o Options) error {
	tools, err := readTools(o)
	if err == nil {
		_, err = f.Plan(ctx, replyRequest(tools, o))
	}
	return err
}

// Work is counted in steps, so its bound shows in the memory that it takes, on a machine of any speed.
func TestTheWorkOnSchemasIsBounded(t *testing.T) {
	family := toolTemplate(t, chattest.Tagged).habits.family
	for name, c := range costlySchemas() {
		if name != "anyOf" && *rounds == 1 {
			continue
		}
		for _, strict := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/strict=", strict), func(t *testing.T) {
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				err := planOf(t.Context(), family, Options{Tools: toolsOf(c.tools, c.schema, strict), ToolChoice: ToolChoice{Mode: ChoiceRequired}})
				runtime.ReadMemStats(&after)
				taken := int64(after.TotalAlloc - before.TotalAlloc)
				t.Logf("%s: %v", units.Bytes(taken), err)
				if err != nil && (!strict || !errors.Is(err, fault.Invalid)) {
					t.Errorf("got %v, want a plan, or for a strict tool a refusal", err)
				}
				if taken > 700*units.MiB {
					t.Errorf("it allocated %s in all", units.Bytes(taken))
				}
			})
		}
	}
}

// endingContext ends once it has been asked so many times.
type endingContext struct {
	context.Context
	left, askedAfter *int
}

func (c endingContext) Err() error {
	*c.left--
	if *c.left >= 0 {
		return nil
	}
	*c.askedAfter++
	return context.Canceled
}

func TestCompilingEndsWithTheRequest(t *testing.T) {
	for name, o := range map[string]Options{
		"ordinary tools": {Tools: toolsOf(300, multiplying(8), false), ToolChoice: ToolChoice{Mode: ChoiceRequired}},
		"a strict tool":  {Tools: toolsOf(1, `{"properties":{"a":{"pattern":"a[ab]{30}$"}}}`, true)},
		"a format":       {Format: grammar.Format{Schema: json.RawMessage(multiplying(8))}},
	} {
		ctx := endingContext{t.Context(), new(3), new(0)}
		if err := planOf(ctx, format.Default(), o); !errors.Is(err, context.Canceled) || errors.Is(err, fault.Invalid) || *ctx.askedAfter > 4 {
			t.Errorf("%s: got %v after %d more looks at the context, want its error at once", name, err, *ctx.askedAfter)
		}
	}
}

// The check of a strict tool's call is spread over its tokens, so its size is no reason to lose it.
func TestALargeCallOfAStrictToolComesBack(t *testing.T) {
	tools := []Tool{{Name: "f", Strict: true, Parameters: json.RawMessage(`{"properties":{"a":{"items":{"additionalProperties":{"maximum":9999}}}}}`)}}
	arguments, _ := jsontree.Parse(`{"a":[` + joined(1000, `{"key":%[1]d}`) + "]}")
	p := prepared(t, chattest.Tagged, Options{Effort: EffortOff, Tools: tools}, user("a"))
	p.Grammar = nil
	for _, write := range []func(*jsontree.Value) string{inTags, inJSON} {
		if got := deliver(t, p, nil, write(arguments)); !comesBack(got, arguments) {
			t.Errorf("got %.80q", got)
		}
	}
}

func TestAnOrdinaryToolKeepsWhatCanBeEnforced(t *testing.T) {
	_, vocabulary := testPieces()
	for _, schema := range []string{
		`{"properties":{"a":{"type":"string","pattern":"(?<!a)b"},"n":{"maximum":9}},"required":["n"],"$dynamicRef":"#a"}`,
		`{"properties":{"a":{"not":{"format":"regex"}},"n":{"maximum":9}},"required":["n"]}`,
		`{"properties":{"n":{"maximum":9}},"required":["n"],` + multiplying(10)[1:],
	} {
		tools := append(toolsOf(1, `{"required":["a"],"properties":{"a":false}}`, false), Tool{Name: "f", Parameters: json.RawMessage(schema)})
		p := prepared(t, chattest.JSON, Options{Tools: tools, ToolChoice: ToolChoice{Mode: ChoiceRequired}}, user("a"))
		for arguments, want := range map[string]bool{`{"n": 9, "a": "b"}`: true, `{"n": 10}`: false, `{}`: false} {
			reply := "<tool_call>\n" + `{"name": "f", "arguments": ` + arguments + "}\n</tool_call>"
			if got := deliver(t, p, vocabulary, reply); (got != nil) != want {
				t.Errorf("%.70s on %s: got %q", schema, arguments, got)
			}
		}
	}
}
