package api

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"shale/app/api/apitest"
	"shale/engine"
	"shale/engine/chat"
	"shale/engine/sample"
	"shale/internal/fault"
)

const (
	streaming   = `,"stream":true`
	wantTimings = `"timings":{"cache_n":10,"prompt_n":20,"prompt_ms":500,"prompt_per_token_ms":25,"prompt_per_second":40,` +
		`"predicted_n":5,"predicted_ms":2000,"predicted_per_token_ms":500,"predicted_per_second":2}`
)

func saidHi() []chat.Message { return []chat.Message{{Role: chat.User, Text: "Hi"}} }

func calling(calls ...chat.Call) generator {
	return apitest.Reply(engine.Result{Calls: calls, Finish: engine.FinishCalls})
}

func wantRequest(t *testing.T, route, body string, want engine.Request) {
	t.Helper()
	if got, w := translated(route, body); got == nil {
		t.Errorf("%s %s: got %s", route, body, w.Body)
	} else if !reflect.DeepEqual(*got, want) {
		t.Errorf("%s %s:\n got %+v\nwant %+v", route, body, *got, want)
	}
}

// wireText returns a reply without the fields that change from run to run.
func wireText(route string, g generator, fields string) string {
	w := ask(Handler(loaded(g), Options{}), http.MethodPost, route, greeting(route, fields))
	return regexp.MustCompile(`"(item_)?id":"[a-z]+[-_]\w{26}",|"created(_at)?":[^,]+,|"total_duration":\d+,`).ReplaceAllString(w.Body.String(), "")
}

// eventNames lists a stream's events, and checks that each is named as its data says.
func eventNames(t *testing.T, stream string) (names []string) {
	t.Helper()
	for _, m := range regexp.MustCompile(`event: (.*)\ndata: (.*)\n\n`).FindAllStringSubmatch(stream, -1) {
		var data struct{ Type string }
		if err := json.Unmarshal([]byte(m[2]), &data); err != nil || data.Type != m[1] {
			t.Errorf("the event %s has the data %s", m[1], m[2])
		}
		names = append(names, strings.TrimPrefix(m[1], "response."))
	}
	return names
}

func TestEveryDialectTakesTheSameTuning(t *testing.T) {
	arguments := func(text string, effort chat.Effort) engine.Request {
		return engine.Request{TemplateArguments: json.RawMessage(text), Effort: effort}
	}
	banned := float32(math.Inf(-1))
	for fields, want := range map[string]engine.Request{
		`"unknown":{"a":[1]},"logit_bias":{}`:                                 {},
		`"stop":null,"seed":-1,"max_tokens":-1,"top_p":null,"reasoning":null`: {},
		`"tools":null,"tool_choice":null,"thinking":null,"logit_bias":null`:   {},
		`"seed":18446744073709551614`:                                         {Sampling: sample.Options{Seed: new(int64(-2))}},
		`"stop":"a\"b"`:                                                       {Stop: []string{`a"b`}},
		`"stop_sequences":["a","b"],"max_output_tokens":7`:                    {Stop: []string{"a", "b"}, MaxTokens: 7},
		`"max_tokens":100.0,"top_k":2e1`:                                      {MaxTokens: 100, Sampling: sample.Options{TopK: new(20)}},
		`"max_tokens":7,"max_completion_tokens":9`:                            {MaxTokens: 9},
		`"top_k":-1,"repetition_penalty":1.2,"repeat_last_n":64`:              {Sampling: sample.Options{TopK: new(0), RepeatPenalty: new(1.2), PenaltyWindow: new(64)}},
		`"logit_bias":{"7":-100,"5":1.5}`:                                     {Sampling: sample.Options{Bias: []sample.Bias{{Token: 5, Value: 1.5}, {Token: 7, Value: banned}}}},
		`"logit_bias":[[7,false]]`:                                            {Sampling: sample.Options{Bias: []sample.Bias{{Token: 7, Value: banned}}}},
		`"temperature":0,"top_p":0.9,"top_k":5,"min_p":0.1,"presence_penalty":1,"frequency_penalty":-1,` +
			`"repeat_penalty":1.1,"seed":3`: {Sampling: sample.Options{
			Temperature: new(0.0), TopP: new(0.9), TopK: new(5), MinP: new(0.1), PresencePenalty: new(1.0),
			FrequencyPenalty: new(-1.0), RepeatPenalty: new(1.1), Seed: new(int64(3)),
		}},

		`"reasoning_effort":"none"`:                                {Effort: chat.EffortOff},
		`"reasoning":{"effort":"minimal"}`:                         {Effort: chat.EffortOff},
		`"reasoning":{"effort":"medium"}`:                          {Effort: chat.EffortMedium},
		`"reasoning_effort":"xhigh"`:                               {Effort: chat.EffortMax},
		`"reasoning_effort":"max"`:                                 {Effort: chat.EffortMax},
		`"thinking":{"type":"disabled"},"reasoning_effort":"high"`: {Effort: chat.EffortOff},
		`"thinking":false`:                                         {Effort: chat.EffortOff},
		`"thinking":"deep"`:                                        {},
		`"thinking":{"type":"adaptive"}`:                           {Effort: chat.EffortHigh},
		`"thinking":{"type":"enabled","budget_tokens":2047}`:       {Effort: chat.EffortLow, ThinkingBudget: 2047},
		`"thinking":{"type":"enabled","budget_tokens":2048}`:       {Effort: chat.EffortMedium, ThinkingBudget: 2048},
		`"thinking":{"type":"enabled","budget_tokens":8192}`:       {Effort: chat.EffortHigh, ThinkingBudget: 8192},
		`"thinking_budget":5,"reasoning_budget_tokens":6`:          {ThinkingBudget: 6},
		`"max_tokens":1024`:                                        {MaxTokens: 1024, ThinkingBudget: 512},
		`"max_tokens":8000`:                                        {MaxTokens: 8000, ThinkingBudget: 6000},
		`"max_tokens":8000,"thinking_token_budget":-1`:             {MaxTokens: 8000},

		`"chat_template_kwargs":{"z":1,"enable_thinking":true}`:                     arguments(`{"z":1,"enable_thinking":true}`, chat.EffortHigh),
		`"chat_template_kwargs":{"reasoning_effort":"low"}`:                         arguments(`{"reasoning_effort":"low"}`, chat.EffortLow),
		`"chat_template_kwargs":{"enable_thinking":false},"reasoning_effort":"low"`: arguments(`{"enable_thinking":false}`, chat.EffortOff),
	} {
		for _, route := range dialects() {
			want := want
			if want.Messages = saidHi(); route == messagesRoute && want.Effort == chat.EffortDefault {
				want.Effort = chat.EffortOff
			}
			wantRequest(t, route, "{"+hello+","+fields+"}", want)
		}
	}
}

// showing is a conversation in every dialect: a picture from the user, and then perhaps more.
func showing(route, url, more string) string {
	part := map[string]string{
		chatRoute:      `{"type":"image_url","image_url":{"url":%q}}`,
		messagesRoute:  `{"type":"image","source":{"type":"url","url":%q}}`,
		responsesRoute: `{"type":"input_image","image_url":%q}`,
	}[route]
	list := `[{"role":"user","content":[` + fmt.Sprintf(part, url) + `]}` + more + `]`
	return `{"messages":` + list + `,"input":` + list + `}`
}

func TestPicturesHoweverTheyWereEncoded(t *testing.T) {
	const data = "\xfb\xff\xfe!"
	for _, url := range []string{
		"data:image/png;base64,+//+IQ==", " DATA:image/jpeg;charset=x;BASE64,+//+\r\nIQ==\n", "data:;base64,-__-IQ", "data:text/plain;base64,+//+ IQ",
	} {
		for _, route := range dialects() {
			if got, w := translated(route, showing(route, url, "")); got == nil || string(got.Messages[0].Pictures[0].Data) != data {
				t.Errorf("%s with %q: got %+v and %s", route, url, got, w.Body)
			}
		}
	}
}

func TestNoPictureIsFetchedOrOpened(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a picture was fetched") }))
	defer site.Close()
	path := filepath.Join(t.TempDir(), "a.png")
	if err := os.WriteFile(path, []byte("private"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, url := range []string{site.URL + "/a.png", path, "file://" + path, "", "data:image/png;base64,", "data:image/png;base64,*"} {
		for _, route := range dialects() {
			if got, w := translated(route, showing(route, url, "")); got != nil || w.Code != http.StatusBadRequest {
				t.Errorf("%s with %q: got %d, want 400", route, url, w.Code)
			}
			// Once it is history, the conversation must be able to go on.
			got, w := translated(route, showing(route, url, `,{"role":"user","content":"Never mind."}`))
			if got == nil || got.Messages[0].Pictures != nil || !strings.Contains(got.Messages[0].Text, "left out") {
				t.Errorf("%s with %q in the history: got %+v and %s, want a note", route, url, got, w.Body)
			}
		}
	}
}

func TestFaultsHaveEachDialectsShape(t *testing.T) {
	for kind, want := range map[fault.Kind]struct {
		status                  int
		code, openai, anthropic string
	}{
		fault.Invalid:     {400, "invalid_value", "invalid_request_error", "invalid_request_error"},
		fault.Damaged:     {400, "invalid_value", "invalid_request_error", "invalid_request_error"},
		fault.Unsupported: {400, "unsupported_model", "invalid_request_error", "invalid_request_error"},
		fault.Busy:        {429, "queue_full", "rate_limit_error", "rate_limit_error"},
		fault.NoModel:     {503, "model_not_loaded", "server_error", "api_error"},
		fault.Runtime:     {500, "engine_fault", "server_error", "api_error"},
	} {
		h := Handler(loaded(failing(fault.New(kind, "Cause.").Fix("Remedy."))), Options{})
		for route, wantType := range map[string]string{chatRoute: want.openai, responsesRoute: want.openai, messagesRoute: want.anthropic} {
			for _, fields := range []string{"", streaming} {
				w := ask(h, http.MethodPost, route, "{"+hello+fields+"}")
				if errorOf(t, w) != (apiError{Message: "Cause. Remedy.", Type: wantType, Code: want.code}) || w.Code != want.status ||
					strings.HasPrefix(w.Body.String(), `{"type":"error",`) != (route == messagesRoute) ||
					(w.Header().Get("Retry-After") != "") != (kind == fault.Busy) {
					t.Errorf("%s at %s%s: got %d %s, want %+v", kind, route, fields, w.Code, w.Body, want)
				}
			}
		}
	}
}

func TestOverflowIsWordedForEachAgent(t *testing.T) {
	h := Handler(loaded(failing(&engine.TooLongError{PromptTokens: 9000, ContextTokens: 8192})), Options{})
	const code, words = `"code":"context_length_exceeded"`, `"invalid_request_error","message":"prompt is too long: 9000 tokens > 8192 maximum"`
	for _, c := range []struct {
		route, fields string
		status        int
		want          []string
	}{
		{chatRoute, "", 400, []string{code}},
		{chatRoute, streaming, 400, []string{code}},
		{messagesRoute, "", 400, []string{words}},
		{messagesRoute, streaming, 400, []string{words}},
		{responsesRoute, "", 400, []string{code}},
		{responsesRoute, streaming, 200, []string{"event: response.created", "event: response.failed", `"status":"failed"`, code}},
	} {
		w := ask(h, http.MethodPost, c.route, "{"+hello+c.fields+"}")
		if wantInOrder(t, w.Body.String(), c.want...); w.Code != c.status {
			t.Errorf("%s%s: got %d, want %d", c.route, c.fields, w.Code, c.status)
		}
	}
}

func TestAHalfWrittenCallIsNotOfferedToRun(t *testing.T) {
	cut := func(_ context.Context, _ engine.Request, emit func(engine.Event)) (engine.Result, error) {
		emit(engine.Event{Kind: engine.Accepted})
		emit(engine.Event{Kind: engine.CallBegun, Call: chat.Call{ID: "a", Name: "erase"}})
		emit(engine.Event{Kind: engine.CallArguments, Text: `{"path":"/ho`})
		return engine.Result{Finish: engine.FinishStop}, nil
	}
	for route, ending := range map[string]string{
		ollamaChat: `"done_reason":"length"`, chatRoute: `"finish_reason":"length"`, messagesRoute: `"stop_reason":"max_tokens"`,
		responsesRoute: `"status":"incomplete","model":"maker/tiny","output":[],"error":null,"incomplete_details":{"reason":"max_output_tokens"}`,
	} {
		if got := wireText(route, cut, ""); !strings.Contains(got, ending) || strings.Contains(got, "erase") {
			t.Errorf("got %s, want %s and no call", got, ending)
		}
		if got := wireText(route, cut, streaming); !strings.Contains(got, ending) || strings.Contains(got, ".done") {
			t.Errorf("got %s, want %s and no finished call", got, ending)
		}
	}
}

func TestAStreamThatBreaksOffEndsWithItsError(t *testing.T) {
	broken := func(_ context.Context, _ engine.Request, emit func(engine.Event)) (engine.Result, error) {
		emit(engine.Event{Kind: engine.Accepted})
		emit(engine.Event{Kind: engine.Answer, Text: "Half"})
		return engine.Result{}, fault.New(fault.Runtime, "Lost.")
	}
	for route, want := range map[string]string{
		chatRoute:      `data: {"error":{"message":"Lost.","type":"server_error","param":null,"code":"engine_fault"}}`,
		messagesRoute:  "event: error\n" + `data: {"type":"error","error":{"type":"api_error","message":"Lost."`,
		responsesRoute: `"error":{"code":"engine_fault","message":"Lost."}`,
		textRoute:      `data: {"error":{"message":"Lost."`,
		infillRoute:    `data: {"error":{"message":"Lost."`,
		ollamaChat:     "}\n" + `{"error":"Lost.","code":"engine_fault"}`,
	} {
		events := strings.Split(strings.TrimSpace(wireText(route, broken, streaming)), "\n\n")
		wantInOrder(t, events[len(events)-1], want)
	}
}

func TestLogprobsKeepBytesThatAreNoCharacter(t *testing.T) {
	g := apitest.Reply(engine.Result{Answer: "é", Logprobs: []engine.Logprob{
		{Piece: "\xc3", Value: -0.5, Top: []engine.Logprob{{Piece: "a", Value: math.Inf(-1)}}}, {Piece: "\xa9", Value: -1},
	}})
	const want = `[{"token":"` + "\uFFFD" + `","logprob":-0.5,"bytes":[195],"top_logprobs":[{"token":"a","logprob":-9999,"bytes":[97]}]},` +
		`{"token":"` + "\uFFFD" + `","logprob":-1,"bytes":[169],"top_logprobs":[]}]`
	for _, route := range []string{chatRoute, responsesRoute} {
		for _, fields := range []string{"", streaming} {
			wantInOrder(t, wireText(route, g, `,"top_logprobs":1`+fields), `"é"`, want)
		}
	}
}
