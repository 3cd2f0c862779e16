package api

import (
	"net/http"
	"testing"
	"time"

	"shale/engine"
	"shale/engine/sched"
)

func TestRequestsAreListedNewestFirstAndFoundByID(t *testing.T) {
	b := loaded(nil)
	wantInOrder(t, ask(Handler(b, Options{}), http.MethodGet, "/api/requests", "").Body.String(), `{"requests":[],"persistent":false,"loaded":true`)

	usage := engine.Usage{Model: modelID, PromptTokens: 30, PrefilledTokens: 30, ReplyTokens: 5, PrefillTime: time.Second / 2, ReplyTime: 2 * time.Second}
	b.State.Running = []engine.Running{{ID: 3, Phase: sched.Decode, Usage: usage}}
	b.State.History = []engine.Record{
		{ID: 1, Began: time.Unix(900, 0), Client: "openai", Finish: engine.FinishLength, QueueTime: time.Second / 4, Usage: usage},
		{ID: 4, Finish: engine.FinishFailed},
		{ID: 2, Finish: engine.FinishCancelled},
	}
	h := Handler(b, Options{})
	wantInOrder(t, ask(h, http.MethodGet, "/api/requests", "").Body.String(),
		`"id":"4"`, `"error"`, `"first_token_s":null`, `"id":"3"`, `"generating"`, `"wallclock_s":null`, `"id":"2"`, `"cancelled"`, `"id":"1"`)
	wantInOrder(t, ask(h, http.MethodGet, "/api/requests?id=1", "").Body.String(),
		`{"id":"1","model":"maker/tiny","client":"openai","started_at":900,"state":"completed",`+
			`"usage":{"prompt_tokens":30,"completion_tokens":5},"queue_s":0.25,"first_token_s":0.75,"wallclock_s":2.75,"timings":{`)
	if w := ask(h, http.MethodGet, "/api/requests?id=5", ""); w.Code != http.StatusNotFound || errorOf(t, w).Code != "request_not_found" {
		t.Errorf("an unknown id: got %d %s, want 404", w.Code, w.Body)
	}
}
