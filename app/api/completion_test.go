package api

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"shale/app/api/apitest"
	"shale/engine"
	"shale/engine/enginetest"
	"shale/engine/sample"
	"shale/engine/synth"
	"shale/internal/options"
)

const textWithSuffix = `{"model":"m","prompt":["a"],"suffix":"b","max_tokens":9,"logprobs":2,"echo":false,"n":1,"add_special_tokens":true}`

// editorsInfill has the fields that llama.vim sends with each key press.
const editorsInfill = `{"input_prefix":"a\n","input_suffix":"\nc","prompt":"  b","input_extra":[{"filename":"d.go","text":"e","time":1}],
 "n_predict":128,"stop":[],"n_indent":2,"top_k":40,"top_p":0.9,"samplers":["top_k","top_p","infill"],"stream":false,"cache_prompt":true,
 "t_max_prompt_ms":500,"t_max_predict_ms":1000,"response_fields":["content"]}`

func TestCompletionsReachTheEngineAsWritten(t *testing.T) {
	for _, c := range []struct {
		route, body string
		want        engine.Request
	}{
		{textRoute, `{"prompt":"a","suffix":""}`, engine.Request{Completion: &engine.Completion{Text: "a"}}},
		{"/completions", `{"prompt":[ [1, 2] ]}`, engine.Request{Completion: &engine.Completion{Tokens: []int32{1, 2}}}},
		{textRoute, `{"prompt":"a","add_special_tokens":false}`, engine.Request{Completion: &engine.Completion{Text: "a", NoOpener: true}}},
		{textRoute, textWithSuffix, engine.Request{
			Model: "m", MaxTokens: 9, Logprobs: true, TopLogprobs: 2, Completion: &engine.Completion{Infill: &engine.Infill{Prefix: "a", Suffix: "b"}},
		}},
		{rawRoute, `{"prompt":[7]}`, engine.Request{Completion: &engine.Completion{Tokens: []int32{7}}}},
		{infillRoute, editorsInfill, engine.Request{
			MaxTokens: 128, Sampling: sample.Options{Temperature: new(0.0), TopK: new(40), TopP: new(0.9)},
			Completion: &engine.Completion{
				Infill: &engine.Infill{Prefix: "a\n  b", Suffix: "\nc", Others: []engine.SourceFile{{Name: "d.go", Text: "e"}}},
				Lines:  engine.LineLimits{MinIndent: 2, Time: time.Second},
			},
		}},
	} {
		wantRequest(t, c.route, c.body, c.want)
	}
}

func TestCompletionRefusals(t *testing.T) {
	for _, c := range []struct{ route, body, field string }{
		{textRoute, "{" + hello + "}", "prompt"},
		{textRoute, `{"prompt":["a","b"]}`, "prompt"},
		{textRoute, `{"prompt":[[1],[2]]}`, "prompt"},
		{textRoute, `{"prompt":[1,null]}`, "prompt"},
		{textRoute, `{"prompt":[1],"suffix":"a"}`, "suffix"},
		{rawRoute, `{"prompt":[1,"a"]}`, "prompt"},
		{rawRoute, `{"prompt":"a","return_tokens":true}`, "return_tokens"},
		{infillRoute, `{"input_prefix":"a"}`, "input_suffix"},
		{"/tokenize", `{"prompt":"a"}`, "content"},
		{"/detokenize", `{}`, "tokens"},
		{"/detokenize", `{"tokens":["a"]}`, "tokens"},
		{"/apply-template", `{}`, "messages"},
	} {
		if _, w := translated(c.route, c.body); w.Code != http.StatusBadRequest || errorOf(t, w).Param != c.field {
			t.Errorf("%s %s: got %d %s, want 400 for %s", c.route, c.body, w.Code, w.Body, c.field)
		}
	}
}

func TestCompletionWireFormats(t *testing.T) {
	g := apitest.Reply(engine.Result{Answer: "é!", Finish: engine.FinishStop, StopText: "."})
	const (
		head   = `{"object":"text_completion","model":"maker/tiny","choices":[`
		usage  = `"usage":{"prompt_tokens":30,"completion_tokens":5,"total_tokens":35,`
		ending = `"stop":true,"model":"maker/tiny","stop_type":"word","stopping_word":".","truncated":false,"tokens_predicted":5,` +
			`"tokens_evaluated":30,"tokens_cached":10,` + wantTimings
	)
	wantInOrder(t, wireText(textRoute, g, ""), head+`{"index":0,"text":"é!","logprobs":null,"finish_reason":"stop"}],`+usage, wantTimings)
	wantInOrder(t, wireText(textRoute, g, streaming+`,"stream_options":{"include_usage":true}`),
		"data: "+head+`{"index":0,"text":"é","logprobs":null,"finish_reason":null}]}`, `"text":"!"`,
		`"text":"","logprobs":null,"finish_reason":"stop"`, head+"],"+usage, "data: [DONE]")
	wantInOrder(t, wireText(rawRoute, g, ""), `{"content":"é!",`+ending)
	wantInOrder(t, wireText(rawRoute, g, streaming), `data: {"content":"é","stop":false}`, `data: {"content":"",`+ending)

	g = apitest.Reply(engine.Result{Answer: "éa", Logprobs: []engine.Logprob{
		{Piece: "é", Value: -2, Top: []engine.Logprob{{Piece: "b", Value: -1}}}, {Piece: "a", Value: -3},
	}})
	for _, fields := range []string{"", streaming} {
		wantInOrder(t, wireText(textRoute, g, `,"logprobs":1`+fields),
			`{"tokens":["é","a"],"token_logprobs":[-2,-3],"top_logprobs":[{"b":-1,"é":-2},{"a":-3}],"text_offset":[2,3]}`)
	}
}

// written is a reply of llama.cpp's routes.
type written struct {
	Content   string
	StopType  string `json:"stop_type"`
	Evaluated int    `json:"tokens_evaluated"`
	Cached    int    `json:"tokens_cached"`
}

func tokensOf(t *testing.T, h http.Handler, text, fields string) []int {
	t.Helper()
	var reply struct{ Tokens []int }
	post(t, h, "/tokenize", `{"content":`+quote(text)+fields+"}", &reply)
	return reply.Tokens
}

func quote[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func TestCompletionOnTheRealEngine(t *testing.T) {
	var script string
	h := Handler(apitest.Tiny(t, engine.Config{Script: func(engine.Request, string) string { return script }}, options.Engine{ContextTokens: 256}), Options{})
	const tagged = "\n<think>a</think>\n\n<tool_call>\n<function=f>\n</function>\n</tool_call> 🦀"
	for _, c := range []struct{ fields, script, want, stop string }{
		{"", tagged, tagged, "eos"},
		{`,"stop":"🦀"`, "<think>a 🦀 b", "<think>a ", "word"},
		{`,"n_predict":2`, "XYZ", "XY", "limit"},
		{`,"n_predict":0,"samplers":[]`, "XYZ", "", "limit"},
		{`,"n_indent":2,"stop":"d?"`, "a\n  b\n\n\t\tc\n d", "a\n  b\n\n\t\tc\n ", "limit"},
		{`,"n_indent":2`, "a\n  b\nc d", "a\n  b\n", "limit"},
		{`,"json_schema":{"const":7}`, "7XYZ", "7", "eos"},
	} {
		script = c.script
		var got written
		if post(t, h, rawRoute, `{"prompt":"<|im_start|>X"`+c.fields+"}", &got); got.Content != c.want || got.StopType != c.stop || got.Evaluated != 2 {
			t.Errorf("%s: got %+v, want %q and %s after a prompt of 2 tokens", c.fields, got, c.want, c.stop)
		}
	}
	for _, c := range []struct{ route, body, want string }{
		{textRoute, `{"prompt":""}`, "The prompt is empty"},
		{textRoute, `{"prompt":[-1]}`, "no token -1"},
		{"/detokenize", `{"tokens":[99999999]}`, "no token 99999999"},
		{textRoute, `{"prompt":"a","suffix":"b"}`, "cannot fill in"},
	} {
		if w := ask(h, http.MethodPost, c.route, c.body); w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), c.want) {
			t.Errorf("%s %s: got %d %s, want 400 with %q", c.route, c.body, w.Code, w.Body, c.want)
		}
	}
	wantInOrder(t, ask(h, http.MethodPost, "/tokenize", `{"content":"Xé","with_pieces":true}`).Body.String(),
		`{"tokens":[{"id":88,"piece":"X"},{"id":195,"piece":[195]},{"id":169,"piece":[169]}]}`)
	wantInOrder(t, ask(h, http.MethodPost, "/tokenize", `{"content":""}`).Body.String(), `{"tokens":[]}`)
}

func TestARenderedPromptCompletesAsItsChatDoes(t *testing.T) {
	h := Handler(apitest.Load(t, engine.Files{Model: enginetest.Smol(t)}, engine.Config{}, options.Engine{ContextTokens: 256, Threads: 1}), Options{})
	const (
		question = `"messages":[{"role":"user","content":"What is the capital of France?"}]`
		fixed    = `,"temperature":0,"max_tokens":8,"keep_prompt":false}`
	)
	var (
		rendered struct{ Prompt string }
		count    messagesUsage
		back     written
	)
	post(t, h, "/apply-template", "{"+question+"}", &rendered)
	post(t, h, chatRoute+"/input_tokens", "{"+question+"}", &count)
	tokens := tokensOf(t, h, rendered.Prompt, "")
	post(t, h, "/detokenize", `{"tokens":`+quote(tokens)+"}", &back)
	if !strings.HasSuffix(rendered.Prompt, "France?<|im_end|>\n<|im_start|>assistant\n") || len(tokens) != count.Input || back.Content != rendered.Prompt {
		t.Errorf("got %q in %d tokens, which spell %q; want the chat's %d", rendered.Prompt, len(tokens), back.Content, count.Input)
	}
	if special, plain := tokensOf(t, h, "<|im_end|>", ""), tokensOf(t, h, "<|im_end|>", `,"parse_special":false`); !slices.Equal(special, []int{2}) || len(plain) < 3 {
		t.Errorf("got %v, and as plain text %v", special, plain)
	}
	want := said(t, ask(h, http.MethodPost, chatRoute, "{"+question+fixed).Body.String())
	for _, prompt := range []string{quote(rendered.Prompt), quote(tokens)} {
		var got written
		if post(t, h, rawRoute, `{"prompt":`+prompt+fixed, &got); got.Content != want || !strings.Contains(want, "Paris") {
			t.Errorf("got %q, want the chat's %q, with Paris", got.Content, want)
		}
	}
}

// A prompt that is written by hand finds the infill's in the cache only if the two are the same.
func TestAnInfillPromptHasTheModelsMarkers(t *testing.T) {
	const (
		request = `{"input_prefix":"A<|fim_middle|>","prompt":"B","input_suffix":"C","input_extra":[{"filename":"D","text":"E"}]}`
		gap     = "<|fim_prefix|>A\x00B<|fim_suffix|>C<|fim_middle|>"
	)
	needed := []string{"<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"}
	for want, markers := range map[string][]string{
		"E\n\n" + gap: needed,
		"<|repo_name|>project\n<|file_sep|>D\nE<|file_sep|>current\n" + gap: append(needed[:3:3], "<|repo_name|>", "<|file_sep|>"),
	} {
		spec := synth.TinyQwen4Exp()
		spec.Layers, spec.Markers = 4, markers
		script := func(engine.Request, string) string { return "X<|fim_suffix|>Y" }
		b := apitest.Load(t, engine.Files{Model: enginetest.Generate(t, spec)}, engine.Config{Script: script}, options.Engine{ContextTokens: 256, Threads: 1})
		h := Handler(b, Options{})
		before, after, _ := strings.Cut(want, "\x00")
		tokens := slices.Concat(tokensOf(t, h, before, ""), tokensOf(t, h, "<|fim_middle|>", `,"parse_special":false`), tokensOf(t, h, after, ""))
		var infill, byHand written
		post(t, h, infillRoute, request, &infill)
		post(t, h, rawRoute, `{"prompt":`+quote(tokens)+"}", &byHand)
		if infill.Content != "X" || infill.Evaluated != len(tokens) || byHand.Cached != len(tokens)-1 {
			t.Errorf("got %+v and then %+v, want the %d tokens of %q, and the reply to end at a marker", infill, byHand, len(tokens), want)
		}
		wantInOrder(t, ask(h, http.MethodPost, "/api/show", `{"model":"`+modelID+`"}`).Body.String(), `"insert"`)
	}
}
