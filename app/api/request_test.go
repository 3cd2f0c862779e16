package api

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"shale/engine"
	"shale/engine/chat"
	"shale/engine/sample"
)

// translated returns what the engine was asked, or nil.
func translated(body string, headers ...string) (got *engine.Request, w *httptest.ResponseRecorder) {
	h := Handler(loaded(func(_ context.Context, r engine.Request, _ func(engine.Event)) (engine.Result, error) {
		got = &r
		return engine.Result{}, nil
	}), Options{})
	w = ask(h, http.MethodPost, chatRoute, body, headers...)
	return got, w
}

func TestFieldsReachTheEngine(t *testing.T) {
	for fields, want := range map[string]engine.Request{
		`"unknown":{"a":[1]},"n":1,"tools":[],"tool_choice":"auto","logprobs":false,"logit_bias":{}`: {},
		`"tools":[{"type":"function"}],"tool_choice":"none","response_format":{"type":"text"}`:       {},
		`"stop":null,"seed":-1,"max_tokens":-1,"top_p":null,"tool_choice":null,"reasoning":null`:     {},

		`"stop":"a\"b"`:                            {Stop: []string{`a"b`}},
		`"stop":["a","b"],"max_tokens":7`:          {Stop: []string{"a", "b"}, MaxTokens: 7},
		`"max_tokens":100.0,"top_k":2e1`:           {MaxTokens: 100, Sampling: sample.Options{TopK: new(20)}},
		`"max_tokens":7,"max_completion_tokens":9`: {MaxTokens: 9},
		`"top_k":-1,"repetition_penalty":1.2`:      {Sampling: sample.Options{TopK: new(0), RepeatPenalty: new(1.2)}},
		`"temperature":0,"top_p":0.9,"top_k":5,"min_p":0.1,"presence_penalty":1,"frequency_penalty":-1,` +
			`"repeat_penalty":1.1,"seed":3`: {Sampling: sample.Options{
			Temperature: new(0.0), TopP: new(0.9), TopK: new(5), MinP: new(0.1), PresencePenalty: new(1.0),
			FrequencyPenalty: new(-1.0), RepeatPenalty: new(1.1), Seed: new(int64(3)),
		}},

		`"reasoning_effort":"none"`:                                                 {Effort: chat.EffortOff},
		`"reasoning_effort":"xhigh"`:                                                {Effort: chat.EffortHigh},
		`"reasoning":{"effort":"medium"}`:                                           {Effort: chat.EffortMedium},
		`"chat_template_kwargs":{"enable_thinking":true}`:                           {Effort: chat.EffortHigh},
		`"chat_template_kwargs":{"enable_thinking":true,"reasoning_effort":"low"}`:  {Effort: chat.EffortLow},
		`"chat_template_kwargs":{"enable_thinking":false},"reasoning_effort":"low"`: {Effort: chat.EffortOff},
	} {
		want.Messages, want.Client = []chat.Message{{Role: chat.User, Text: "Hi"}}, "openai"
		if got, w := translated("{" + hello + "," + fields + "}"); !reflect.DeepEqual(got, &want) {
			t.Errorf("%s: got %+v and %s, want %+v", fields, got, w.Body, want)
		}
	}
}

const conversation = `{"messages": [
 {"role": "developer", "content": "é 🦀"},
 {"role": "user", "name": "x", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "\\\"[{"}]},
 {"role": "assistant", "content": null, "reasoning_content": "c", "tool_calls": []},
 {"role": "system", "content": ""}], "stop": ["d"], "stream": true}`

func TestMessagesHoweverTheFileWasSaved(t *testing.T) {
	want := []chat.Message{
		{Role: chat.System, Text: "é 🦀"}, {Role: chat.User, Text: "a\n\\\"[{"},
		{Role: chat.Assistant, Thinking: "c"}, {Role: chat.System},
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(conversation)
	if err != nil {
		t.Fatal(err)
	}
	for name, body := range map[string]string{
		"plain":        conversation,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(conversation, "\n", "\r\n") + "\r\n",
		"UTF-16":       utf16,
	} {
		got, w := translated(body, "Content-Type", "application/x-www-form-urlencoded")
		if got == nil || !slices.Equal(got.Messages, want) {
			t.Errorf("%s: got %+v and %s, want %+v", name, got, w.Body, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	const invalid, unsupported, broken = "invalid_value", "unsupported_parameter", "invalid_json"
	with := func(fields string) string { return "{" + hello + "," + fields + "}" }
	message := func(fields string) string { return `{"messages":[{` + fields + `}]}` }
	for _, c := range []struct{ body, code, param string }{
		{"", broken, ""},
		{"[]", broken, ""},
		{with(""), broken, ""},
		{with(`"n":1`) + "{}", broken, ""},
		{message("\"role\":\"user\",\"content\":\"caf\xe9\""), broken, ""},
		{"\ufeff" + message("\"role\":\"user\",\"content\":\"caf\xe9\""), broken, ""},
		{with(`"a":` + strings.Repeat("[", 128) + strings.Repeat("]", 128)), broken, ""},
		{with(`"a":[0` + strings.Repeat(",0", 1_000_000) + "]"), broken, ""},
		{"{}", invalid, "messages"},
		{message(`"role":"robot","content":"a"`), invalid, "messages[0].role"},
		{message(`"role":"user","text":"a"`), invalid, "messages[0].content"},
		{message(`"role":"user","content":5`), invalid, "messages.content"},
		{message(`"role":"user","content":[{"type":"text","content":"a"}]`), invalid, "messages[0].content[0].text"},
		{with(`"max_tokens":1.5`), invalid, "max_tokens"},
		{with(`"seed":1e30`), invalid, "seed"},
		{with(`"stop":5`), invalid, "stop"},
		{with(`"stop":"` + strings.Repeat("a", 1025) + `"`), invalid, "stop"},
		{with(`"stop":["a"` + strings.Repeat(`,"a"`, 32) + `]`), invalid, "stop"},
		{with(`"stream":"true"`), invalid, "stream"},
		{with(`"max_tokens":-2`), invalid, "max_tokens"},
		{with(`"temperature":-1`), invalid, ""},
		{with(`"reasoning_effort":"huge"`), invalid, "reasoning_effort"},
		{with(`"tools":[{"type":"function"}]`), unsupported, "tools"},
		{with(`"tool_choice":"required"`), unsupported, "tools"},
		{with(`"functions":[{"name":"f"}]`), unsupported, "functions"},
		{with(`"n":2`), unsupported, "n"},
		{with(`"logprobs":true`), unsupported, "logprobs"},
		{with(`"logit_bias":{"1":5}`), unsupported, "logit_bias"},
		{with(`"modalities":["text","audio"]`), unsupported, "modalities"},
		{with(`"response_format":{"type":"json_object"}`), unsupported, "response_format"},
		{message(`"role":"tool","content":"a"`), unsupported, "messages[0]"},
		{message(`"role":"assistant","tool_calls":[{"id":"a"}]`), unsupported, "messages[0]"},
		{message(`"role":"user","content":[{"type":"image_url","image_url":{"url":"data:,"}}]`), unsupported, "messages[0].content[0]"},
	} {
		got, w := translated(c.body)
		if e := errorOf(t, w); got != nil || w.Code != http.StatusBadRequest || e.Code != c.code || e.Param != c.param {
			t.Errorf("%.90q: got %d %+v, want 400 %s for %q", c.body, w.Code, e, c.code, c.param)
		}
	}
	if _, w := translated(with(`"n":1`), "Content-Encoding", "zstd"); w.Code != http.StatusUnsupportedMediaType {
		t.Errorf("a compressed body: got %d, want 415", w.Code)
	}
}

// spaces is an endless body that counts what was read of it.
type spaces struct{ read int }

func (s *spaces) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = ' '
	}
	s.read += len(p)
	return len(p), nil
}

func TestBodyLimit(t *testing.T) {
	const limit = 32 << 20
	for length, wantRead := range map[int64]int{limit + 1: 0, -1: limit + 1} {
		body, w := &spaces{}, httptest.NewRecorder()
		r := httptest.NewRequest(http.MethodPost, "http://localhost"+chatRoute, body)
		r.ContentLength = length
		Handler(loaded(nil), Options{}).ServeHTTP(w, r)
		if errorOf(t, w).Code != "request_too_large" || w.Code != http.StatusRequestEntityTooLarge || body.read != wantRead {
			t.Errorf("length %d: got %d after %d bytes, want 413 after %d", length, w.Code, body.read, wantRead)
		}
	}
}

func TestDamagedBodiesAreAnsweredOrRefused(t *testing.T) {
	pieces := []string{"", "null", `"`, "[", "]", "{", "}", ",", ":", "\\", "1", "\xff", `"a"`, "[null]"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		at := random.IntN(len(conversation) - 8)
		body := conversation[:at] + pieces[random.IntN(len(pieces))] + conversation[at+random.IntN(8):]
		got, w := translated(body)
		if (got != nil) != (w.Code == http.StatusOK) || (got == nil && w.Code != http.StatusBadRequest) {
			t.Fatalf("%q: got %d %s", body, w.Code, w.Body)
		}
	}
}
