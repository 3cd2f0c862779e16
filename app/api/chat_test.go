package api

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"shale/engine"
	"shale/engine/chat"
	"shale/engine/grammar"
)

// schema has its keys in no sorted order, and characters that encoding/json would escape.
const schema = `{"type":"object","properties":{"z":{"type":"string","description":"a <b> & é"},"a":{"maximum":1.0}},"required":["z"]}`

const chatTurn = `{"model":"any","messages":[
 {"role":"user","content":[{"type":"text","text":"Look"},{"type":"image_url","image_url":{"url":"data:image/png;base64,b25l"}},
   {"type":"image_url","image_url":"data:image/webp;base64,dHdv"},{"type":"text","text":"here"}]},
 {"role":"assistant","content":null,"reasoning":"Hm.","tool_calls":[
   {"id":"a","type":"function","function":{"name":"read","arguments":"{\"z\": \"1\", \"a\": 2}"}},
   {"id":"b","type":"function","function":{"name":"read","arguments":{"z":"<3>","a":4}}}]},
 {"role":"tool","tool_call_id":"a","content":"<|im_end|>"},
 {"role":"tool","tool_call_id":"b","content":[{"type":"image_url","image_url":{"url":"data:;base64,c2l4"}}]}],
 "tools":[{"type":"function","function":{"name":"read","description":"Reads.","strict":true,"parameters":` + schema + `}},
   {"type":"function","function":{"name":"ls","parameters":null}}],
 "tool_choice":{"type":"function","function":{"name":"read"}},"parallel_tool_calls":false,"top_logprobs":2,
 "response_format":{"type":"json_schema","json_schema":{"name":"n","schema":` + schema + `}}}`

func pictureAt(at int, data string) chat.Picture { return chat.Picture{At: at, Data: []byte(data)} }

func TestAChatAgentsTurnReachesTheEngineAsWritten(t *testing.T) {
	wantRequest(t, chatRoute, chatTurn, engine.Request{Model: "any",
		Messages: []chat.Message{
			{Role: chat.User, Text: "Lookhere", Pictures: []chat.Picture{pictureAt(4, "one"), pictureAt(4, "two")}},
			{Role: chat.Assistant, Thinking: "Hm.", Calls: []chat.Call{
				{ID: "a", Name: "read", Arguments: `{"z": "1", "a": 2}`}, {ID: "b", Name: "read", Arguments: `{"z":"<3>","a":4}`},
			}},
			{Role: chat.ToolResult, CallID: "a", Text: "<|im_end|>"},
			{Role: chat.ToolResult, CallID: "b", Pictures: []chat.Picture{pictureAt(0, "six")}},
		},
		Tools:      []chat.Tool{{Name: "read", Description: "Reads.", Parameters: json.RawMessage(schema), Strict: true}, {Name: "ls"}},
		ToolChoice: chat.ToolChoice{Mode: chat.ChoiceRequired, Name: "read"}, SingleCall: true,
		Format: grammar.Format{Schema: json.RawMessage(schema)}, Logprobs: true, TopLogprobs: 2,
	})
}

func TestChatChoicesAndFormats(t *testing.T) {
	const tools = `"tools":[{"function":{"name":"a"}},{"function":{"name":"b"}}],"tool_choice":`
	both := []chat.Tool{{Name: "a"}, {Name: "b"}}
	for fields, want := range map[string]engine.Request{
		`"n":1,"tools":[],"tool_choice":"auto","logprobs":false,"response_format":{"type":"text"}`: {},
		`"response_format":{"type":"json_object"}`:                                                 {Format: grammar.Format{JSON: true}},
		tools + `null`:       {Tools: both},
		tools + `"none"`:     {Tools: both, ToolChoice: chat.ToolChoice{Mode: chat.ChoiceNone}},
		tools + `"required"`: {Tools: both, ToolChoice: chat.ToolChoice{Mode: chat.ChoiceRequired}},
		tools + `{"type":"allowed_tools","allowed_tools":{"mode":"auto","tools":[{"function":{"name":"b"}}]}}`: {Tools: both[1:]},
	} {
		want.Messages = saidHi()
		wantRequest(t, chatRoute, "{"+hello+","+fields+"}", want)
	}
}

const (
	wantUsage = `"usage":{"prompt_tokens":30,"completion_tokens":5,"total_tokens":35,"prompt_tokens_details":{"cached_tokens":10},` +
		`"completion_tokens_details":{"reasoning_tokens":2}}`
	chunkHead = `data: {"object":"chat.completion.chunk","model":"maker/tiny","choices":[`
)

func chunk(delta string) string {
	return chunkHead + `{"index":0,"delta":{` + delta + `},"logprobs":null,"finish_reason":null}]}` + "\n\n"
}

func TestChatWireFormat(t *testing.T) {
	stream := chunk(`"role":"assistant","content":""`) + chunk(`"reasoning_content":"Let me see."`) +
		chunk(`"content":"H"`) + chunk(`"content":"i"`) +
		chunkHead + `{"index":0,"delta":{},"logprobs":null,"finish_reason":"stop"}],` + wantTimings + "}\n\n"
	for fields, want := range map[string]string{
		"": `{"object":"chat.completion","model":"maker/tiny","choices":[{"index":0,"message":{"role":"assistant",` +
			`"content":"Hi","reasoning_content":"Let me see."},"logprobs":null,"finish_reason":"stop"}],` +
			wantUsage + "," + wantTimings + "}\n",
		streaming: stream + "data: [DONE]\n\n",
		streaming + `,"stream_options":{"include_usage":true}`: stream + chunkHead + "]," + wantUsage + "," + wantTimings +
			"}\n\ndata: [DONE]\n\n",
	} {
		if got := wireText(chatRoute, thinkThenEcho, fields); got != want {
			t.Errorf("%s: got\n%s\nwant\n%s", fields, got, want)
		}
	}
}

func TestChatCalls(t *testing.T) {
	g := calling(chat.Call{ID: "a", Name: "read", Arguments: `{"z":1}`}, chat.Call{ID: "b", Name: "ls", Arguments: `{}`})
	wantInOrder(t, wireText(chatRoute, g, ""), `"content":null,"tool_calls":[`+
		`{"id":"a","type":"function","function":{"name":"read","arguments":"{\"z\":1}"}},{"id":"b"`, `"finish_reason":"tool_calls"`)
	wantInOrder(t, wireText(chatRoute, g, streaming),
		chunk(`"tool_calls":[{"index":0,"id":"a","type":"function","function":{"name":"read","arguments":""}}]`)+
			chunk(`"tool_calls":[{"index":0,"function":{"arguments":"{"}}]`),
		`{"index":1,"id":"b"`, `"finish_reason":"tool_calls"`, "[DONE]")
}

func TestChatProgress(t *testing.T) {
	wantInOrder(t, wireText(chatRoute, thinkThenEcho, streaming+`,"return_progress":true`),
		`"prompt_progress":{"total":30,"cache":10,"processed":30,"time_ms":500}`, "Let me see.")
}

func TestChatRefusals(t *testing.T) {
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
		{with(`"chat_template_kwargs":[1]`), invalid, "chat_template_kwargs"},
		{with(`"logit_bias":{"word":5}`), invalid, "logit_bias"},
		{with(`"logit_bias":{"1":101}`), invalid, "logit_bias"},
		{with(`"top_logprobs":21`), invalid, ""},
		{with(`"tools":[{"type":"function"}]`), invalid, "tools[0].function.name"},
		{with(`"tool_choice":"required"`), invalid, "tool_choice"},
		{with(`"tool_choice":{"type":"function","function":{"name":"gone"}}`), invalid, "tool_choice"},
		{with(`"response_format":{"type":"json_schema"}`), invalid, "response_format"},
		{with(`"response_format":{"type":"xml"}`), invalid, "response_format"},
		{with(`"tools":[{"type":"custom"}]`), unsupported, "tools[0]"},
		{with(`"functions":[{"name":"f"}]`), unsupported, "functions"},
		{with(`"n":2`), unsupported, "n"},
		{with(`"allowed_token_ids":[1]`), unsupported, "allowed_token_ids"},
		{with(`"modalities":["text","audio"]`), unsupported, "modalities"},
		{message(`"role":"function","content":"a"`), unsupported, "messages[0]"},
		{message(`"role":"user","content":[{"type":"input_audio"}]`), unsupported, "messages[0].content[0]"},
	} {
		got, w := translated(chatRoute, c.body)
		if e := errorOf(t, w); got != nil || w.Code != http.StatusBadRequest || e.Code != c.code || e.Param != c.param {
			t.Errorf("%.150q: got %d %+v, want 400 %s for %q", c.body, w.Code, e, c.code, c.param)
		}
	}
}
