package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"shale/app/api/apitest"
	"shale/engine"
	"shale/internal/options"
)

func TestAFieldThatWouldChangeTheReplyIsRefused(t *testing.T) {
	for _, field := range []string{
		`"n":2`, `"n_cmpl":2`, `"best_of":3`, `"n_predict":0`, `"typical_p":0.9`, `"tfs_z":0.9`, `"top_n_sigma":1`, `"dynatemp_range":0.5`,
		`"mirostat":2`, `"xtc_probability":0.5`, `"dry_multiplier":0.8`, `"adaptive_target":0`, `"min_keep":5`, `"samplers":["top_k"]`,
		`"samplers":"tkpm"`, `"use_beam_search":true`, `"logits_processors":["a.B"]`, `"vllm_xargs":{"a":1}`, `"allowed_token_ids":[0]`,
		`"bad_words":["a"]`, `"repetition_detection":{"min_count":3}`, `"n_indent":4`, `"t_max_predict_ms":50`, `"grammar":"root ::= \"a\""`,
		`"guided_grammar":"a"`, `"guided_regex":"[]"`, `"guided_choice":["a"]`, `"guided_whitespace_pattern":" "`, `"structural_tag":"{}"`,
		`"structured_outputs":{"regex":"a+"}`, `"structured_outputs":{"json":{},"disable_any_whitespace":true}`, `"lora":[{"id":0,"scale":1}]`,
		`"chat_template":"a"`, `"documents":[{"text":"a"}]`, `"generation_prompt":"a"`, `"add_special_tokens":true`, `"add_generation_prompt":false`,
		`"truncate_prompt_tokens":-1`, `"mm_processor_kwargs":{"max_pixels":1}`, `"media_io_kwargs":{"image":{"a":1}}`,
		`"reasoning_budget_message":"a"`, `"echo":true`, `"include_stop_str_in_output":true`, `"include_reasoning":false`,
		`"reasoning_format":"none"`, `"parse_tool_calls":false`, `"n_probs":3`, `"post_sampling_probs":true`, `"prompt_logprobs":1`,
		`"return_token_ids":true`, `"return_tokens_as_token_ids":true`, `"continue_final_message":true`, `"stop_token_ids":[-1]`,
		`"ignore_eos":true,"json_schema":{}`, `"guided_json":{"type":"array"},"json_schema":{}`,
	} {
		name, _, _ := strings.Cut(field[1:], `"`)
		for _, route := range dialects() {
			got, w := translated(route, "{"+hello+","+field+"}")
			if got != nil || w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), name) {
				t.Errorf("%s with %s: got %d %.200s, want a 400 that names it", route, field, w.Code, w.Body)
			}
		}
		// A completion has no message to continue, and some of these work at its routes.
		for route, works := range map[string]string{
			textRoute: "continue_final_message add_special_tokens", rawRoute: "continue_final_message n_predict n_indent t_max_predict_ms", ollamaChat: "",
		} {
			fields := "," + field
			if route == ollamaChat {
				fields = `,"options":{` + field + "}"
			}
			got, w := translated(route, greeting(route, fields))
			if refused := got == nil && strings.Contains(w.Body.String(), name); refused == slices.Contains(strings.Fields(works), name) {
				t.Errorf("%s with %s: got %d %.200s", route, field, w.Code, w.Body)
			}
		}
	}
}

func TestOtherServersDefaultsPass(t *testing.T) {
	for _, fields := range []string{
		`"n_predict":-1,"n_cmpl":1,"typical_p":1.0,"top_n_sigma":-1,"dynatemp_range":0,"dynatemp_exponent":1,"mirostat":0,"mirostat_tau":5,
		"xtc_probability":0.0,"xtc_threshold":0.1,"dry_multiplier":0,"dry_base":1.75,"dry_sequence_breakers":["\n"],"adaptive_target":-1,
		"min_keep":0,"grammar":"","json_schema":null,"ignore_eos":false,"n_probs":0,"lora":[ ],"cache_prompt":true,"id_slot":-1,"n_keep":0,
		"reasoning_format":"auto","timings_per_token":true,"t_max_predict_ms":-1,
		"samplers":["penalties","dry","top_n_sigma","top_k","typ_p","top_p","min_p","xtc","temperature"]`,
		`"samplers":"edkypmxt"`,
		`"n":1,"best_of":1,"use_beam_search":false,"length_penalty":1.0,"stop_token_ids":[],"include_stop_str_in_output":false,"min_tokens":0,
		"skip_special_tokens":false,"spaces_between_special_tokens":true,"truncate_prompt_tokens":null,"bad_words":[],"echo":false,
		"add_generation_prompt":true,"continue_final_message":false,"add_special_tokens":false,"include_reasoning":true,"priority":0,
		"structured_outputs":{"json":null,"regex":null,"disable_any_whitespace":false},"mm_processor_kwargs":{}`,
	} {
		for _, route := range dialects() {
			plain, _ := translated(route, "{"+hello+"}")
			got, w := translated(route, "{"+hello+","+fields+"}")
			if got == nil || fmt.Sprint(*got) != fmt.Sprint(*plain) {
				t.Errorf("%s with %.40s: got %+v and %.200s, want %+v", route, fields, got, w.Body, plain)
			}
		}
	}
}

// banAllBut is a logit bias that rules out every token but those in keep.
func banAllBut(tokens int, keep ...int) string {
	banned := map[int]int{}
	for token := range tokens {
		banned[token] = -100
	}
	for _, token := range keep {
		delete(banned, token)
	}
	text, _ := json.Marshal(banned)
	return `"logit_bias":` + string(text)
}

func TestOtherServersFieldsOnTheRealEngine(t *testing.T) {
	var script, prompt string
	b := apitest.Tiny(t, engine.Config{Script: func(_ engine.Request, rendered string) string {
		prompt = rendered
		return script
	}}, options.Engine{ContextTokens: 512})
	var result engine.Result
	h := Handler(loaded(func(ctx context.Context, r engine.Request, emit func(engine.Event)) (_ engine.Result, err error) {
		result, err = b.Generate(ctx, r, emit)
		return result, err
	}), Options{})
	const direct = `"reasoning_effort":"none",`
	for _, c := range []struct {
		fields, script, answer string
		tokens                 int
	}{
		{`"n_predict":2`, "XYZ", "XY", 2},
		{`"stop_token_ids":[90]`, "XYZX", "XY", 3}, // the tiny model's first tokens are the bytes
		{`"min_tokens":4,"max_tokens":4,"logit_bias":{"90":100}`, "XY", "XYZZ", 4},
		{`"ignore_eos":true,"max_tokens":5,"logit_bias":{"90":100}`, "XY", "XYZZZ", 5},
		{`"skip_special_tokens":true`, "X<|im_start|>Y", "XY", 4},
		{`"skip_special_tokens":false`, "X<|im_start|>Y", "X<|im_start|>Y", 4},
		{`"skip_special_tokens":true,"stop":"<|im_start|>"`, "X<|im_start|>Y", "X", 2},
		{`"json_schema":{"const":7}`, "XYZ", "7", 0},
		{`"guided_json":"{\"const\":7}"`, "XYZ", "7", 0},
		{`"structured_outputs":{"json":{"const":7}}`, "XYZ", "7", 0},
		{`"response_format":{"type":"json_object"},"json_schema":{"const":7}`, "XYZ", "7", 0},
	} {
		for _, route := range dialects() {
			script = c.script
			w := ask(h, http.MethodPost, route, "{"+direct+hello+","+c.fields+"}")
			if w.Code != http.StatusOK || strings.TrimSpace(result.Answer) != c.answer || c.tokens > 0 && result.ReplyTokens != c.tokens {
				t.Errorf("%s with %s: got %d, %q in %d tokens; want %q in %d", route, c.fields, w.Code, result.Answer, result.ReplyTokens, c.answer, c.tokens)
			}
		}
	}

	script = " Wednesday"
	ask(h, http.MethodPost, chatRoute, `{"continue_final_message":true,"add_generation_prompt":false,
		"messages":[{"role":"user","content":"List the weekdays."},{"role":"assistant","content":"Monday, Tuesday,"}]}`)
	if !strings.HasSuffix(prompt, "Monday, Tuesday,") || strings.TrimSpace(result.Answer) != "Wednesday" {
		t.Errorf("got the prompt %q and the answer %q, want the last message continued", prompt, result.Answer)
	}

	script = ""
	refusal := errorOf(t, ask(h, http.MethodPost, chatRoute, "{"+hello+`,"logit_bias":{"99999999":1}}`)).Message
	var last int
	if _, err := fmt.Sscanf(refusal, "The logit bias names token 99999999, and this model's last is %d", &last); err != nil {
		t.Fatal(refusal)
	}
	if w := ask(h, http.MethodPost, chatRoute, "{"+hello+streaming+","+banAllBut(last+1)+"}"); w.Code != http.StatusBadRequest {
		t.Errorf("with every token banned: got %d %s, want 400", w.Code, w.Body)
	}
	for keep := 256; keep <= last; keep++ { // one of these ends the turn, which is not allowed yet
		w := ask(h, http.MethodPost, chatRoute, "{"+direct+hello+`,"min_tokens":1,"max_tokens":1,`+banAllBut(last+1, keep)+"}")
		if w.Code == http.StatusBadRequest && strings.Contains(w.Body.String(), "logit bias") {
			return
		}
	}
	t.Error("no bias that leaves only the end of the turn got a 400")
}
