package api

import (
	"context"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"shale/engine"
	"shale/fault"
)

const (
	wantUsage   = `"usage":{"prompt_tokens":30,"completion_tokens":5,"total_tokens":35,"prompt_tokens_details":{"cached_tokens":10}}`
	wantTimings = `"timings":{"cache_n":10,"prompt_n":20,"prompt_ms":500,"prompt_per_token_ms":25,"prompt_per_second":40,` +
		`"predicted_n":5,"predicted_ms":2000,"predicted_per_token_ms":500,"predicted_per_second":2}`
	chunkHead = `data: {"object":"chat.completion.chunk","model":"maker/tiny","choices":[`
)

func chunk(delta string) string {
	return chunkHead + `{"index":0,"delta":{` + delta + `},"logprobs":null,"finish_reason":null}]}` + "\n\n"
}

// wireText returns a reply without the fields that change from run to run.
func wireText(g generator, fields string) string {
	w := ask(Handler(loaded(g), Options{}), http.MethodPost, chatRoute, "{"+hello+fields+"}")
	return regexp.MustCompile(`"id":"chatcmpl-\w+",|"created":\d+,`).ReplaceAllString(w.Body.String(), "")
}

func TestWireFormat(t *testing.T) {
	stream := chunk(`"role":"assistant","content":""`) + chunk(`"reasoning_content":"Let me see."`) +
		chunk(`"content":"H"`) + chunk(`"content":"i"`) +
		chunkHead + `{"index":0,"delta":{},"logprobs":null,"finish_reason":"stop"}],` + wantTimings + "}\n\n"
	for fields, want := range map[string]string{
		"": `{"object":"chat.completion","model":"maker/tiny","choices":[{"index":0,"message":{"role":"assistant",` +
			`"content":"Hi","reasoning_content":"Let me see."},"logprobs":null,"finish_reason":"stop"}],` +
			wantUsage + "," + wantTimings + "}\n",
		`,"stream":true`: stream + "data: [DONE]\n\n",
		`,"stream":true,"stream_options":{"include_usage":true}`: stream + chunkHead + "]," + wantUsage + "," + wantTimings +
			"}\n\ndata: [DONE]\n\n",
	} {
		if got := wireText(thinkThenEcho, fields); got != want {
			t.Errorf("%s: got\n%s\nwant\n%s", fields, got, want)
		}
	}
}

func TestHeartbeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := wireText(func(_ context.Context, _ engine.Request, emit func(engine.Event)) (engine.Result, error) {
			time.Sleep(25 * time.Second)
			emit(engine.Event{Kind: engine.Accepted})
			for range 35 {
				time.Sleep(time.Second)
				emit(engine.Event{Kind: engine.Reading})
			}
			for range 2 {
				emit(engine.Event{Kind: engine.Answer, Text: "a"})
				time.Sleep(9 * time.Second)
			}
			return engine.Result{}, fault.New(fault.Runtime, "Lost.")
		}, `,"stream":true`)
		want := strings.Repeat(chunk(""), 2) + chunk(`"role":"assistant","content":""`) + strings.Repeat(chunk(""), 3) +
			strings.Repeat(chunk(`"content":"a"`), 2) +
			`data: {"error":{"message":"Lost.","type":"server_error","param":null,"code":"engine_fault"}}` + "\n\n"
		if got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	})
}
