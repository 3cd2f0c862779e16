package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"shale/app/api/apitest"
	"shale/engine"
	"shale/internal/options"
	"shale/internal/units"
)

// scriptedAPI serves the real engine, whose model writes what the test tells it to for as long as a grammar lets it.
type scriptedAPI struct {
	http.Handler
	writes, prompt string
}

func newScriptedAPI(t *testing.T) *scriptedAPI {
	s := &scriptedAPI{}
	script := func(_ engine.Request, prompt string) string {
		s.prompt = prompt
		return s.writes
	}
	s.Handler = Handler(apitest.Tiny(t, engine.Config{Script: script}, options.Engine{ContextTokens: 2048}), Options{})
	return s
}

type chatChoice struct {
	Message struct {
		Content   string
		Reasoning string `json:"reasoning_content"`
		Calls     []struct {
			Function struct{ Arguments string }
		} `json:"tool_calls"`
	}
	Finish string `json:"finish_reason"`
}

func (s *scriptedAPI) chat(t *testing.T, fields, writes string) chatChoice {
	t.Helper()
	s.writes = writes
	var reply struct{ Choices []chatChoice }
	post(t, s, chatRoute, `{"max_tokens":300,"temperature":0,`+fields+"}", &reply)
	return reply.Choices[0]
}

func (c chatChoice) arguments() string {
	var all []string
	for _, call := range c.Message.Calls {
		all = append(all, call.Function.Arguments)
	}
	return strings.Join(all, " ")
}

func taggedCall(parameters ...string) string {
	text := "<tool_call>\n<function=f>\n"
	for i := 0; i < len(parameters); i += 2 {
		text += "<parameter=" + parameters[i] + ">\n" + parameters[i+1] + "\n</parameter>\n"
	}
	return text + "</function>\n</tool_call>"
}

const (
	userSaysHi = `"messages":[{"role":"user","content":"Hi"}]`
	ready      = "Ready.\n</think>\n\n"
)

func TestWhatTheModelWroteIsWhatTheClientGets(t *testing.T) {
	const tool = userSaysHi + `,"tools":[{"type":"function","function":{"name":"f","parameters":{"type":"object",
		"properties":{"path":{"type":"string"},"offset":{"type":"integer"},"limit":{"type":"integer"}},"required":["path"]}}}]`
	const forced = tool + `,"tool_choice":"required","parallel_tool_calls":false`
	s, example := newScriptedAPI(t), "So:\n"+taggedCall("path", "b")+"\nOk."
	for _, c := range []struct{ name, fields, writes, want string }{
		{"arguments in another order", forced, taggedCall("path", "a.txt", "limit", "20", "offset", "300"), `{"path": "a.txt", "limit": 20, "offset": 300}`},
		{"a call after a fence", tool, "Plan:\n\n1. ```sh\n   ls\n   ```\n\n" + taggedCall("path", "a"), `{"path": "a"}`},
		{"a value that holds a call", tool, taggedCall("path", example), fmt.Sprintf(`{"path": %q}`, example)},
		{"the same in a forced call", forced, taggedCall("path", example), fmt.Sprintf(`{"path": %q}`, example)},
		{"a value that holds a later tag", tool, taggedCall("path", "a\n</parameter>\n<parameter=limit>\n1", "limit", "2"), ""},
		{"unclosed brackets", tool, `<tool_call>{"name": "f", "arguments": {"path": "a"</tool_call>`, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := s.chat(t, c.fields, ready+c.writes); got.arguments() != c.want || (got.Finish == "tool_calls") != (c.want != "") {
				t.Errorf("got %+v, want the arguments %s", got, c.want)
			}
		})
	}
	t.Run("a quoted end of the thinking", func(t *testing.T) {
		const thought = "It splits on `</think>` and keeps the rest. Say so."
		for _, fields := range []string{"", `,"response_format":{"type":"json_object"}`} {
			if got := s.chat(t, userSaysHi+fields, thought+"\n</think>\n\n{}").Message; got.Reasoning != thought || got.Content != "{}" {
				t.Errorf("got %+v", got)
			}
		}
	})
	t.Run("thinking that is never closed before a format", func(t *testing.T) {
		got := s.chat(t, userSaysHi+`,"response_format":{"type":"json_schema","schema":{"const":1}}`, "```\nHm.")
		if got.Message.Content != "1" && got.Message.Content != " 1" {
			t.Errorf("got %+v, want the answer 1", got)
		}
	})
	t.Run("thinking within a past turn's text", func(t *testing.T) {
		s.chat(t, `"messages":[{"role":"user","content":"Hi."},{"role":"assistant","content":"<think>\nA greeting.\n</think>\n\nHello."},
			{"role":"user","content":"More."}]`, ready+"Ok.")
		if want := "assistant\n<think>\nA greeting.\n</think>\n\nHello.<|im_end|>"; !strings.Contains(s.prompt, want) {
			t.Errorf("got the prompt %q, want %q in it", s.prompt, want)
		}
	})
}

func TestAStrictToolHoldsUnderAutoInEveryDialect(t *testing.T) {
	const cities = `{"type":"object","properties":{"city":{"enum":["Oslo","Rome"]}},"required":["city"],"additionalProperties":false}`
	const lookbehind = `{"type":"object","properties":{"city":{"type":"string","pattern":"(?<!a)b"}}}`
	s, fits := newScriptedAPI(t), regexp.MustCompile(`city\\?": ?\\?"(Oslo|Rome)`)
	for route, tool := range map[string]string{
		chatRoute:      `"parallel_tool_calls":false,"tools":[{"type":"function","function":{"name":"f","strict":%v,"parameters":%s}}]`,
		responsesRoute: `"parallel_tool_calls":false,"tools":[{"type":"function","name":"f","strict":%v,"parameters":%s}]`,
		messagesRoute:  `"tool_choice":{"type":"auto","disable_parallel_tool_use":true},"tools":[{"name":"f","strict":%v,"input_schema":%s}]`,
	} {
		send := func(strict bool, schema string) (int, string) {
			s.writes = taggedCall("city", "Cairo")
			w := ask(s, http.MethodPost, route, "{"+hello+`,"reasoning_effort":"none",`+fmt.Sprintf(tool, strict, schema)+"}")
			return w.Code, w.Body.String()
		}
		if _, body := send(true, cities); strings.Contains(body, "Cairo") || !fits.MatchString(body) {
			t.Errorf("%s: got %s, want a call for Oslo or Rome", route, body)
		}
		if code, body := send(true, lookbehind); code != http.StatusBadRequest || !strings.Contains(body, `\"pattern\"`) {
			t.Errorf("%s: got %d %s, want 400 with the keyword", route, code, body)
		}
		if code, body := send(false, lookbehind); code != http.StatusOK || !strings.Contains(body, "Cairo") {
			t.Errorf("%s: got %d %s, want an ordinary tool's call as it was written", route, code, body)
		}
	}
}

func TestAResponseFormatHoldsAgainstTheModel(t *testing.T) {
	s := newScriptedAPI(t)
	answer := func(t *testing.T, schema, writes string) string {
		t.Helper()
		return s.chat(t, userSaysHi+`,"response_format":{"type":"json_schema","json_schema":{"strict":true,"schema":`+schema+"}}", ready+writes).Message.Content
	}
	t.Run("pattern and format", func(t *testing.T) {
		text := answer(t, `{"type":"object","properties":{"code":{"type":"string","pattern":"^[A-Z]{2}-[0-9]{3}$","maxLength":24},
			"day":{"type":"string","format":"date","maxLength":24}},"required":["code","day"],"additionalProperties":false}`,
			`{"code": "1234567890", "day": "Monday"}`)
		var got struct{ Code, Day string }
		err := json.Unmarshal([]byte(text), &got)
		if _, dayErr := time.Parse(time.DateOnly, got.Day); err != nil || dayErr != nil || !regexp.MustCompile(`^[A-Z]{2}-\d{3}$`).MatchString(got.Code) {
			t.Errorf("got %s", text)
		}
	})
	for keyword, c := range map[string]struct{ schema, breaks string }{
		"multipleOf":    {`{"type":"integer","multipleOf":5,"maximum":99}`, "12"},
		"uniqueItems":   {`{"type":"array","items":{"enum":[1,2]},"uniqueItems":true}`, "[1, 1]"},
		"minProperties": {`{"type":"object","properties":{"a":{"const":1}},"minProperties":1}`, "{}"},
		"oneOf":         {`{"oneOf":[{"enum":[1,2]},{"enum":[2,3]}]}`, "2"},
	} {
		t.Run(keyword, func(t *testing.T) {
			if got := answer(t, c.schema, c.breaks); got == c.breaks || !json.Valid([]byte(got)) {
				t.Errorf("got %s, want other JSON", got)
			}
		})
	}
	t.Run("a large enum", func(t *testing.T) {
		values := make([]string, 19_001)
		for i := range values {
			values[i] = fmt.Sprintf(`"v%d"`, i)
		}
		for _, want := range []string{values[0], values[len(values)-1]} {
			if got := answer(t, `{"enum":[`+strings.Join(values, ",")+"]}", want); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	})
}

// Work on schemas is counted in steps, so its bound shows in the memory that it takes, on a machine of any speed.
func TestManyForcedToolsTakeBoundedWork(t *testing.T) {
	choices := slices.Repeat([]string{`{"anyOf":[{},{"additionalProperties":{"type":"object"}}]}`}, 10)
	tools := make([]string, 300)
	for i := range tools {
		tools[i] = fmt.Sprintf(`{"name":"t%d","input_schema":{"allOf":[%s]}}`, i, strings.Join(choices, ","))
	}
	h := Handler(apitest.Tiny(t, engine.Config{}, options.Engine{ContextTokens: 32768}), Options{})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	var count messagesUsage
	post(t, h, messagesRoute+"/count_tokens", "{"+userSaysHi+`,"tool_choice":{"type":"any"},"tools":[`+strings.Join(tools, ",")+"]}", &count)
	runtime.ReadMemStats(&after)
	if taken := int64(after.TotalAlloc - before.TotalAlloc); taken > 700*units.MiB {
		t.Errorf("it allocated %s in all", units.Bytes(taken))
	}
}
