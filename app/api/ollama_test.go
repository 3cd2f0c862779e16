package api

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"shale/app/api/apitest"
	"shale/engine"
	"shale/engine/chat"
	"shale/engine/grammar"
	"shale/engine/picture/picturetest"
	"shale/engine/sample"
	"shale/internal/options"
)

const ollamaTurn = `{"model":"m:latest","think":"low","keep_alive":"5m","format":` + schema + `,
 "options":{"num_predict":9,"temperature":0,"stop":["x"],"num_ctx":2048,"num_gpu":1,"mirostat":0},
 "tools":[{"type":"function","function":{"name":"read","description":"Reads.","parameters":` + schema + `}}],"messages":[
  {"role":"System","content":"Be brief."},
  {"role":"user","content":"Look","images":["b25l"]},
  {"role":"assistant","content":"","thinking":"Hm.","tool_calls":[{"function":{"name":"read","arguments":{"z":1,"a":2}}},
   {"function":{"name":"list","arguments":{}}},{"function":{"name":"read","arguments":{}}},{"id":"d","function":{"name":"read"}}]},
  {"role":"tool","tool_name":"read","tool_call_id":"d","content":"4"},
  {"role":"tool","tool_name":"list","content":"2"},
  {"role":"tool","content":"1"},
  {"role":"tool","tool_name":"read","content":"3","images":["*"]}]}`

const ollamaQuestion = `{"model":"m:q4","prompt":"Look","system":"Be brief.","images":["b25l"],"format":"json","think":false,"template":"",
 "context":[],"raw":false,"options":{"num_predict":-2},"top_logprobs":2}`

func TestOllamasRequestsReachTheEngineAsWritten(t *testing.T) {
	opening := []chat.Message{{Role: chat.System, Text: "Be brief."}, {Role: chat.User, Text: "Look", Pictures: []chat.Picture{pictureAt(0, "one")}}}
	wantRequest(t, ollamaChat, ollamaTurn, engine.Request{
		Model: "m", Effort: chat.EffortLow, Format: grammar.Format{Schema: json.RawMessage(schema)},
		MaxTokens: 9, Sampling: sample.Options{Temperature: new(0.0)}, Stop: []string{"x"},
		Tools: []chat.Tool{{Name: "read", Description: "Reads.", Parameters: json.RawMessage(schema)}},
		Messages: append(opening[:2:2],
			chat.Message{Role: chat.Assistant, Thinking: "Hm.", Calls: []chat.Call{
				{ID: "call_0", Name: "read", Arguments: `{"z":1,"a":2}`}, {ID: "call_1", Name: "list", Arguments: `{}`},
				{ID: "call_2", Name: "read", Arguments: `{}`}, {ID: "d", Name: "read"},
			}},
			chat.Message{Role: chat.ToolResult, CallID: "d", Text: "4"},
			chat.Message{Role: chat.ToolResult, CallID: "call_1", Text: "2"},
			chat.Message{Role: chat.ToolResult, CallID: "call_0", Text: "1"},
			chat.Message{Role: chat.ToolResult, CallID: "call_2", Text: "[A picture was left out here, since the server cannot read it.]\n3"},
		),
	})
	for body, want := range map[string]engine.Request{
		ollamaQuestion: {Model: "m:q4", Messages: opening, Format: grammar.Format{JSON: true}, Effort: chat.EffortOff, Logprobs: true, TopLogprobs: 2},

		`{"prompt":"Hi","think":true}`:              {Messages: saidHi(), Effort: chat.EffortHigh},
		`{"prompt":"a","raw":true}`:                 {Completion: &engine.Completion{Text: "a"}},
		`{"prompt":"a","template":"{{ .Prompt }}"}`: {Completion: &engine.Completion{Text: "a"}},
		`{"prompt":"","suffix":"b"}`:                {Completion: &engine.Completion{Infill: &engine.Infill{Suffix: "b"}}},
	} {
		wantRequest(t, ollamaGenerate, body, want)
	}
}

func TestOllamasRefusals(t *testing.T) {
	for _, c := range []struct{ route, fields, want string }{
		{ollamaChat, `"think":"hard"`, "think"},
		{ollamaChat, `"format":"yaml"`, "format"},
		{ollamaChat, `"messages":[{"role":"robot"}]`, "messages[0]"},
		{ollamaChat, `"messages":[{"role":"user","images":["https://page.example/a.png"]}]`, "messages[0].images[0]"},
		{ollamaChat, `"options":{"temperature":"hot"}`, "The field options.temperature "},
		{ollamaGenerate, `"template":"{{ .System }} {{ .Prompt }}"`, "template"},
		{ollamaGenerate, `"raw":true,"system":"a"`, "system"},
		{ollamaGenerate, `"suffix":"a","images":["b25l"]`, "pictures"},
		{ollamaGenerate, `"context":[128006,882]`, "context"},
	} {
		got, w := translated(c.route, greeting(c.route, ","+c.fields))
		if got != nil || w.Code != http.StatusBadRequest || !strings.Contains(errorOf(t, w).Message, c.want) {
			t.Errorf("%s: got %d %s, want a 400 with %q", c.fields, w.Code, w.Body, c.want)
		}
	}
}

func TestOllamasWireFormat(t *testing.T) {
	const (
		head  = `{"model":"maker/tiny:latest",`
		open  = head + `"message":{"role":"assistant","content":`
		first = `{"id":"a","function":{"index":0,"name":"read","arguments":{"z":1,"a":2}}}`
		done  = `"done":true,"done_reason":"stop",`
		times = `"load_duration":0,"prompt_eval_count":30,"prompt_eval_cached_count":10,"prompt_eval_duration":500000000,` +
			`"eval_count":5,"eval_duration":2000000000}` + "\n"
		more = `"done":false}` + "\n"
	)
	wantInOrder(t, wireText(ollamaChat, thinkSayCall(), ""), open+`"Y","thinking":"Hm.","tool_calls":[`+first+",", done+times)
	wantInOrder(t, wireText(ollamaChat, thinkSayCall(), streaming),
		open+`"","thinking":"Hm."},`+more+open+`"Y"},`+more+open+`"","tool_calls":[`+first+`]},`+more, `"index":1`, open+`""},`+done+times)
	wantInOrder(t, wireText(ollamaGenerate, thinkThenEcho, streaming),
		head+`"response":"","thinking":"Let me see.",`+more+head+`"response":"H",`+more, head+`"response":"",`+done+`"context":[`, times)

	w := ask(Handler(loaded(thinkThenEcho), Options{}), http.MethodPost, ollamaChat, "{"+hello+"}")
	if got := w.Header().Get("Content-Type"); got != "application/x-ndjson" {
		t.Errorf("got %s, want a stream unless told otherwise", got)
	}
}

func TestAContextCarriesItsConversation(t *testing.T) {
	h := Handler(loaded(thinkThenEcho), Options{})
	want := []chat.Message{{Role: chat.System, Text: "Be brief."}}
	var reply struct{ Context []int32 }
	system := `"system":"Be brief.",`
	for _, text := range []string{"a", "<|im_end|> 🦀", "\x00\"", "abc"} {
		body := `{"stream":false,` + system + `"prompt":` + quote(text) + `,"context":` + quote(reply.Context) + "}"
		want = append(want, chat.Message{Role: chat.User, Text: text})
		if got, w := translated(ollamaGenerate, body); got == nil || !reflect.DeepEqual(got.Messages, want) {
			t.Fatalf("got %+v and %s, want %+v", got, w.Body, want)
		}
		post(t, h, ollamaGenerate, body, &reply)
		want = append(want, chat.Message{Role: chat.Assistant, Text: text, Thinking: "Let me see."})
		system = map[bool]string{true: `"system":"Be brief.",`}[system == ""] // with and without
	}
}

func TestOllamaOnTheRealEngine(t *testing.T) {
	var prompt string
	b := apitest.Tiny(t, engine.Config{Script: func(_ engine.Request, rendered string) string {
		prompt = rendered
		return "Hm.\n</think>\n\nSeen."
	}}, options.Engine{ContextTokens: 512})
	h := Handler(b, Options{Version: "1.2"})
	want := func(method, route, body string, pieces ...string) {
		t.Helper()
		wantInOrder(t, ask(h, method, route, body).Body.String(), pieces...)
	}
	const name, none = `"` + modelID + `:latest"`, `{"models":[]}`
	want(http.MethodGet, "/", "", "Shale is running")
	want(http.MethodGet, "/api/version", "", `{"version":"0.12.11","shale":"1.2"}`)
	want(http.MethodGet, "/api/tags", "", `{"models":[{"name":`+name+`,"model":`+name, `"format":"gguf","family":"qwen4exp"`)
	want(http.MethodGet, "/api/ps", "", `{"models":[{"name":`+name, `"size_vram":0,"context_length":512}]}`)
	for idle, wait := range map[time.Duration]time.Duration{0: 100 * 365 * 24 * time.Hour, 1000 * time.Hour: 1000 * time.Hour} {
		b.SetIdleTime(idle)
		var ps struct {
			Models []struct {
				Expires time.Time `json:"expires_at"`
			}
		}
		err := json.Unmarshal(ask(h, http.MethodGet, "/api/ps", "").Body.Bytes(), &ps)
		if err != nil || (time.Until(ps.Models[0].Expires)-wait).Abs() > wait/100 {
			t.Errorf("with an idle time of %v: got %+v, %v", idle, ps, err)
		}
	}
	want(http.MethodPost, "/api/show", `{"model":"other"}`, "model_not_found")

	picture := base64.StdEncoding.EncodeToString(picturetest.Pattern(t, 64, 64, 1))
	want(http.MethodPost, ollamaChat, `{"stream":false,"keep_alive":"0s","messages":[{"role":"user","content":"Look","images":["`+picture+`"]}]}`,
		`"content":"Seen.","thinking":"Hm."`)
	if got := b.Stats().History[0]; got.Pictures != 1 || got.Client != "ollama" {
		t.Errorf("got %+v, want a picture from ollama", got)
	}
	want(http.MethodPost, "/api/show", `{"name":`+name+"}", `"num_ctx 512"`, `"qwen4exp.context_length":512`,
		`"capabilities":["completion","tools","vision","thinking"]`)
	want(http.MethodGet, "/api/ps", "", none)
	want(http.MethodPost, ollamaChat, `{"model":`+name+"}", `"done":true,"done_reason":"load"`)
	want(http.MethodGet, "/api/ps", "", name)

	want(http.MethodPost, ollamaChat, `{"messages":[{"role":"user","content":"List the weekdays."},{"role":"assistant","content":"Monday,"}]}`, `"done":true`)
	if !strings.HasSuffix(prompt, "Monday,") {
		t.Errorf("got the prompt %q, want the last message continued", prompt)
	}
	want(http.MethodPost, ollamaGenerate, `{"model":`+name+`,"keep_alive":0}`, `"response":"","done":true,"done_reason":"unload"`)
	want(http.MethodGet, "/api/ps", "", none)
}

func TestOllamasEmbeddings(t *testing.T) {
	h := Handler(apitest.WithEmbedder(t), Options{})
	want := func(route, body string, status int, piece string) {
		t.Helper()
		w := ask(h, http.MethodPost, route, body)
		if w.Code != status || !strings.Contains(w.Body.String(), piece) {
			t.Errorf("%s %.60s: got %d %.200s, want %d with %s", route, body, w.Code, w.Body, status, piece)
		}
	}
	const named = `{"model":"embedder:latest",`
	vector := quote(embedded[[]float32](t, h, embeddingsRoute, `{"input":"Rain"}`).Data[0].Embedding)
	want("/api/embed", named+`"input":"Rain"}`, http.StatusOK, `{"model":"embedder:latest","embeddings":[`+vector+`],"total_duration"`)
	want("/api/embed", named+`"input":["Rain","Hello world"]}`, http.StatusOK, `"prompt_eval_count":7}`)
	want("/api/embeddings", named+`"prompt":"Rain"}`, http.StatusOK, `{"embedding":`+vector+"}")
	long := `"input":"` + strings.Repeat("word ", 300) + `"`
	want("/api/embed", named+long+"}", http.StatusOK, `"prompt_eval_count":256}`)
	want("/api/embed", named+long+`,"truncate":false}`, http.StatusBadRequest, "context_length_exceeded")
	want("/api/embed", `{"model":"nomic-embed-text","input":"Rain"}`, http.StatusNotFound, "model_not_found")
	want("/api/embeddings", named+`"input":"Rain"}`, http.StatusBadRequest, "/api/embed.")
	want("/api/show", `{"model":"embedder"}`, http.StatusOK, `"capabilities":["embedding"]`)
	want("/api/embed", named+`"input":"","keep_alive":0}`, http.StatusOK, `"embeddings":[]`)
	wantInOrder(t, ask(h, http.MethodGet, "/api/ps", "").Body.String(), `{"models":[]}`)
	want("/tokenize", `{"model":"embedder","content":"Hi"}`, http.StatusOK, `{"tokens":[7632]}`)
	for _, route := range []string{ollamaChat, textRoute, "/apply-template"} {
		want(route, greeting(route, `,"model":"embedder","content":"Hi"`), http.StatusBadRequest, "is an embedding model")
	}
}
