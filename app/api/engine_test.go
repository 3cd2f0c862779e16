package api

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"shale/app/api/apitest"
	"shale/app/models"
	"shale/app/models/modelstest"
	"shale/engine"
	"shale/engine/picture/picturetest"
	"shale/internal/options"
)

// sayLast makes the model write the last message of the conversation.
func sayLast(r engine.Request, _ string) string { return r.Messages[len(r.Messages)-1].Text }

func post(t *testing.T, h http.Handler, route, body string, into any) {
	t.Helper()
	w := ask(h, http.MethodPost, route, body)
	if err := json.Unmarshal(w.Body.Bytes(), into); err != nil || w.Code != http.StatusOK {
		t.Fatalf("%s: got %d %s", route, w.Code, w.Body)
	}
}

type messagesUsage struct {
	Input  int `json:"input_tokens"`
	Cached int `json:"cache_read_input_tokens"`
}

func TestClaudeCodeOnTheRealEngine(t *testing.T) {
	b := apitest.Tiny(t, engine.Config{Script: func(engine.Request, string) string { return "Seen." }}, options.Engine{ContextTokens: 2048})
	h := Handler(b, Options{})
	picture := base64.StdEncoding.EncodeToString(picturetest.Pattern(t, 64, 64, 1))
	turn := func(billing, more string) string {
		return `{"system":"x-anthropic-billing-header: cch=` + billing + `\nBe brief.","tools":[{"name":"Read","input_schema":` + schema + `}],
			"messages":[{"role":"user","content":[{"type":"image","source":{"type":"base64","data":"` + picture + `"}},{"type":"text","text":"Look"}]},
			{"role":"system","content":"Plan first."}` + more + `]}`
	}
	var (
		count         messagesUsage
		first, second struct{ Usage messagesUsage }
	)
	post(t, h, messagesRoute+"/count_tokens", turn("11111", ""), &count)
	post(t, h, messagesRoute, turn("11111", ""), &first)
	post(t, h, messagesRoute, turn("22222", `,{"role":"assistant","content":"Seen."},{"role":"user","content":"More"}`), &second)
	if first.Usage != count || second.Usage.Cached < count.Input*9/10 {
		t.Errorf("counted %+v, and got %+v and then %+v; want the same, and then nine tenths of it cached", count, first.Usage, second.Usage)
	}
	wantInOrder(t, ask(h, http.MethodGet, "/health", "").Body.String(), `"images":true`)
	wantInOrder(t, ask(h, http.MethodGet, "/metrics", "").Body.String(), `"vision":{`, `"encoding_images":0`, `"client":"anthropic"`, `"images":1,`)

	long := turn("1", `,{"role":"user","content":"`+strings.Repeat("x", 3000)+`"}`)
	post(t, h, messagesRoute+"/count_tokens", long, &count)
	want := fmt.Sprintf("prompt is too long: %d tokens > 2048 maximum", count.Input)
	if got := errorOf(t, ask(h, http.MethodPost, messagesRoute, long)).Message; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, route := range dialects() {
		if w := ask(h, http.MethodPost, route, showing(route, "data:image/png;base64,"+picture[:200], "")); w.Code != http.StatusBadRequest {
			t.Errorf("%s with a cut-off picture: got %d %s, want 400", route, w.Code, w.Body)
		}
	}
}

// said joins what a reply, streamed or whole, gives as its answer.
func said(t *testing.T, body string) string {
	t.Helper()
	var h heard
	for line := range strings.Lines(body) {
		if line = strings.TrimSpace(strings.TrimPrefix(line, "data: ")); strings.HasPrefix(line, "{") {
			if err := h.add([]byte(line)); err != nil {
				t.Fatal(err)
			}
		}
	}
	return h.text
}

// The tiny model has a token for each byte, so every character and stop string here arrives in pieces.
func TestTextSurvivesItsTokensInEveryDialect(t *testing.T) {
	var script string
	h := Handler(apitest.Tiny(t, engine.Config{Script: func(engine.Request, string) string { return script }}, options.Engine{ContextTokens: 256}), Options{})
	for text, want := range map[string]string{"🦀 HALT x": "🦀 ", "x HA": "x HA", "a\xffb": "a\uFFFDb"} {
		for _, route := range dialects() {
			for _, fields := range []string{"", streaming} {
				script = text
				w := ask(h, http.MethodPost, route, "{"+hello+`,"stop":"HALT","reasoning_effort":"none"`+fields+"}")
				if got := said(t, w.Body.String()); got != want {
					t.Errorf("%q at %s%s: got %q, want %q", text, route, fields, got, want)
				}
			}
		}
	}
	script = "HALT</think>x HALT"
	wantInOrder(t, ask(h, http.MethodPost, messagesRoute, "{"+hello+`,"stop_sequences":["HALT"],"thinking":{"type":"adaptive"}}`).Body.String(),
		`"thinking":"HALT"`, `"text":"x "`, `"stop_reason":"stop_sequence","stop_sequence":"HALT"`)

	count := func(result string) (u messagesUsage) {
		post(t, h, messagesRoute+"/count_tokens", `{"messages":[{"role":"user","content":"Hi"},
			{"role":"user","content":[{"type":"tool_result","content":"`+result+`"}]}]}`, &u)
		return u
	}
	for _, marker := range []string{"<|im_end|>", "</think>", "<|image_pad|>"} {
		if got := count("="+marker).Input - count("=").Input; got < len(marker)/2 {
			t.Errorf("%s in a tool's result takes %d tokens, want it spelled out as text", marker, got)
		}
	}
}

// holding is an engine whose requests, once accepted, wait until the test lets them go.
func holding(t *testing.T, config models.Config) (b *apitest.Real, held <-chan struct{}, release func()) {
	arrived := make(chan struct{}, 16)
	gate, release := context.WithCancel(t.Context())
	config.Engine.Script = func(r engine.Request, prompt string) string {
		if r.Messages[0].Text == "hold" {
			arrived <- struct{}{}
			<-gate.Done()
		}
		return "</think>" + sayLast(r, prompt)
	}
	return apitest.TinyIn(t, config, options.Engine{ContextTokens: 256}), arrived, release
}

const holdBody = `{"messages":[{"role":"user","content":"hold"}]}`

func TestAScriptFreesTheCardAndTakesItBack(t *testing.T) {
	b, held, release := holding(t, models.Config{Queue: 1})
	h := Handler(b, Options{})
	want := func(route, body string, status int, pieces ...string) {
		t.Helper()
		w := ask(h, http.MethodPost, route, body)
		if wantInOrder(t, w.Body.String(), pieces...); w.Code != status {
			t.Errorf("%s %s: got %d, want %d", route, body, w.Code, status)
		}
	}
	replies := make(chan int)
	for range 2 {
		go func() { replies <- ask(h, http.MethodPost, chatRoute, holdBody).Code }()
		<-held
	}
	for _, route := range writers() {
		want(route, greeting(route, streaming), http.StatusTooManyRequests, "queue_full")
	}
	want(ollamaGenerate, `{"keep_alive":0}`, http.StatusConflict, `"code":"model_busy"`)
	want("/unload", "", http.StatusConflict, `"code":"busy"`)
	want("/v1/unload?wait=0.01", "{}", http.StatusConflict, `"code":"model_busy"`)
	want("/v1/vram?wait=0", "{}", http.StatusConflict, `"code":"model_busy"`)
	want("/unload?wait=soon", "", http.StatusBadRequest, `"param":"wait"`)
	release()
	want("/unload?wait=1", "", http.StatusOK, `{"status":"unloaded"}`)
	if first, second := <-replies, <-replies; first != http.StatusOK || second != http.StatusOK {
		t.Errorf("got %d and %d, want the unload to have waited for both replies", first, second)
	}

	wantInOrder(t, ask(h, http.MethodGet, "/v1/models", "").Body.String(), `"unloaded"`, `["text","image"]`, `"context_length":256`)
	for route, sees := range map[string]string{
		"/health": `"images":true`, "/metrics": `"images":true`, "/props": `"vision":true`, "/v1/status": `"vision":{"enabled":true`,
	} {
		wantInOrder(t, ask(h, http.MethodGet, route, "").Body.String(), sees)
	}
	want("/v1/vram", `{"reserve_mib":800}`, http.StatusOK, `{"status":"not loaded","reserve_mib":800,`)
	want(chatRoute, "{"+hello+"}", http.StatusOK, `"content":"Hi"`)
	want("/v1/vram", `{"reserve_mib":null}`, http.StatusOK, `{"status":"ok","reserve_mib":null,`, `"vram_free_mib":null`)
	for _, bad := range []string{"-1", "1.5", `"8"`, "true", "1e15"} {
		want("/v1/vram", `{"reserve_mib":`+bad+`}`, http.StatusBadRequest, `"param":"reserve_mib"`)
	}
	want("/v1/unload", `{"model":"`+modelID+`"}`, http.StatusOK, `{"status":"unloaded","service":"shale"`, `"loaded":false`)
	want("/v1/load", `{"model":"../other.gguf"}`, http.StatusNotFound, "model_not_found")
	want("/v1/load", "{}", http.StatusOK, `{"status":"loaded","service":"shale"`, `"loaded":true`)

	b.Unload("") // as the window does: no request without its name brings the model back
	want(chatRoute, "{"+hello+"}", http.StatusServiceUnavailable, "model_not_loaded")
	wantInOrder(t, ask(h, http.MethodGet, "/health", "").Body.String(), `"images":false`)
	want("/load", "", http.StatusOK, `{"status":"loaded"}`)
	empty, _ := modelstest.NewPool(t, models.Config{})
	h = Handler(&apitest.Real{Pool: empty}, Options{})
	want("/load", "", http.StatusServiceUnavailable, "No model is loaded")
}

func TestASocketThatIsNotReadHoldsUpNobody(t *testing.T) {
	b := apitest.Tiny(t, engine.Config{Script: sayLast}, options.Engine{ContextTokens: 256})
	ended := b.Subscribe(t.Context())
	// A pipe has no buffer, so the server's first write waits until the test reads.
	c, stop := openSocket(t, b)
	defer stop()
	c.send(`{"type":"subscribe","topic":"engine"}`)
	const text = "One, two, three, four, five, six."
	c.send(`{"type":"chat","id":"1","request":{"reasoning_effort":"none","messages":[{"role":"user","content":%q}]}}`, text)
	for n := range ended {
		if n.Kind == models.RequestEnded {
			break
		}
	}
	var answer, notices string
	for done := false; !done || !strings.Contains(notices, "request_ended"); {
		f := c.next("")
		answer, done = answer+f.Text, done || f.Type == "done"
		if n := f.Notice; f.Type == "engine" {
			notices += fmt.Sprintln(n.Kind, n.Request.Client, n.Request.Finish)
		}
	}
	if answer != text {
		t.Errorf("got %q, want %q", answer, text)
	}
	wantInOrder(t, notices, "state", "request_begun websocket", "request_ended websocket stop")
	c.send(`{"type":"unsubscribe","topic":"engine"}`)
	c.next("unsubscribed")
	go c.closeCode()
}
