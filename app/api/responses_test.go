package api

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"shale/engine"
	"shale/engine/chat"
	"shale/engine/grammar"
)

const codexTools = `"tools":[{"type":"web_search"},{"type":"function","name":"read","strict":false,"parameters":` + schema + `},
 {"type":"custom","name":"apply_patch","description":"Edits.","format":{"type":"grammar","syntax":"lark","definition":"start: /[+].*/"}},
 {"type":"namespace","name":"mcp__db","description":"A store.","tools":[{"type":"function","name":"get","description":"Gets."}]}]`

const codexTurn = `{"instructions":"Be brief.","store":false,"include":["reasoning.encrypted_content"],"prompt_cache_key":"k",
 "reasoning":{"effort":"low","summary":"auto"},"parallel_tool_calls":false,"tool_choice":"auto",
 "text":{"verbosity":"low","format":{"type":"json_schema","name":"n","schema":` + schema + `}},"input":[
  {"type":"message","role":"developer","content":[{"type":"input_text","text":"No network."}]},
  {"role":"user","content":[{"type":"input_text","text":"Look"},{"type":"input_image","image_url":"data:image/png;base64,b25l"}]},
  {"type":"reasoning","summary":[{"type":"summary_text","text":"Hm."}],"content":null,"encrypted_content":null},
  {"type":"web_search_call","status":"completed"},
  {"type":"message","role":"assistant","content":[{"type":"output_text","text":"Yes."}]},
  {"type":"function_call","call_id":"a","namespace":"mcp__db","name":"get","arguments":"{\"z\":1,\"a\":2}"},
  {"type":"custom_tool_call","call_id":"b","name":"apply_patch","input":"+a <b>\n"},
  {"type":"function_call_output","call_id":"a","output":[{"type":"input_image","image_url":"data:;base64,dHdv"}]},
  {"type":"custom_tool_call_output","call_id":"b","output":"Done"},
  {"type":"message","role":"developer","content":"Plan first."},
  {"type":"reasoning","summary":[{"type":"summary_text","text":"Short."}],"content":[{"type":"reasoning_text","text":"Long."}]},
  {"type":"function_call","call_id":"c","name":"read","arguments":""},
  {"type":"function_call_output","call_id":"c","output":{"z":1,"a":2}},
  {"type":"configuration_update"},{"type":"agent_message","content":[{"type":"input_text","text":"Ready."}]}],` + codexTools + `}`

func TestCodexsTurnReachesTheEngineAsWritten(t *testing.T) {
	wantRequest(t, responsesRoute, codexTurn, engine.Request{
		Messages: []chat.Message{
			{Role: chat.System, Text: "Be brief.\n\nNo network."},
			{Role: chat.User, Text: "Look", Pictures: []chat.Picture{pictureAt(4, "one")}},
			{Role: chat.Assistant, Thinking: "Hm.", Text: "Yes.", Calls: []chat.Call{
				{ID: "a", Name: "mcp__db__get", Arguments: `{"z":1,"a":2}`}, {ID: "b", Name: "apply_patch", Arguments: `{"input":"+a <b>\n"}`},
			}},
			{Role: chat.ToolResult, CallID: "a", Pictures: []chat.Picture{pictureAt(0, "two")}},
			{Role: chat.ToolResult, CallID: "b", Text: "Done"},
			{Role: chat.System, Text: "Plan first."},
			{Role: chat.Assistant, Thinking: "Long.", Calls: []chat.Call{{ID: "c", Name: "read"}}},
			{Role: chat.ToolResult, CallID: "c", Text: `{"z":1,"a":2}`},
			{Role: chat.User, Text: "Ready."},
		},
		Tools: []chat.Tool{
			{Name: "read", Parameters: json.RawMessage(schema)},
			{Name: "apply_patch", Description: "Edits.\n\nThe input must follow this lark grammar:\nstart: /[+].*/", Strict: true, Parameters: json.RawMessage(
				`{"type":"object","properties":{"input":{"type":"string","description":"The tool's whole input, as raw text."}},"required":["input"]}`),
				Unseen: json.RawMessage(`{"properties":{"input":{"type":"string","pattern":"^(?:(?:[+][^\\n]*))$"}},"required":["input"],"additionalProperties":false}`)},
			{Name: "mcp__db__get", Description: "A store.\n\nGets."},
		},
		Effort: chat.EffortLow, SingleCall: true, Format: grammar.Format{Schema: json.RawMessage(schema)},
	})
}

func TestResponsesRefusals(t *testing.T) {
	for fields, want := range map[string]string{
		`"input":[]`:                             "input",
		`"input":[{"role":"robot"}]`:             "input[0].role",
		`"input":[{"type":"item_reference"}]`:    "input[0]",
		hello + `,"previous_response_id":"resp"`: "previous_response_id",
		hello + `,"conversation":{"id":"c"}`:     "conversation",
		hello + `,"background":true`:             "background",
		hello + `,"tool_choice":{"type":"mcp"}`:  "tool_choice",
		hello + `,"tools":[{"type":"custom","name":"a","format":{"syntax":"lark","definition":"start: start"}}]`:                        "tools[0].format",
		hello + `,"tools":[{"type":"function","name":"a__b"},{"type":"namespace","name":"a","tools":[{"type":"function","name":"b"}]}]`: "tools[1].tools[0].name",
	} {
		if _, w := translated(responsesRoute, "{"+fields+"}"); w.Code != http.StatusBadRequest || errorOf(t, w).Param != want {
			t.Errorf("%s: got %d %s, want 400 for %s", fields, w.Code, w.Body, want)
		}
	}
}

func TestResponsesWireFormat(t *testing.T) {
	const (
		call   = "output_item.added function_call_arguments.delta function_call_arguments.delta function_call_arguments.done output_item.done "
		output = `"output":[{"type":"reasoning","status":"completed","summary":[],"content":[{"type":"reasoning_text","text":"Hm."}]},` +
			`{"type":"message","status":"completed","role":"assistant","content":[{"type":"output_text","text":"Y","annotations":[],"logprobs":[]}]},` +
			`{"type":"function_call","status":"completed","call_id":"a","name":"read","arguments":"{\"z\":1,\"a\":2}"},`
		usage = `"usage":{"input_tokens":30,"input_tokens_details":{"cached_tokens":10},"output_tokens":5,` +
			`"output_tokens_details":{"reasoning_tokens":2},"total_tokens":35},` + wantTimings
	)
	wantInOrder(t, wireText(responsesRoute, thinkSayCall(), ""), `{"object":"response","status":"completed"`, output, usage)

	stream := wireText(responsesRoute, thinkSayCall(), streaming)
	prose := func(name string) string {
		return "output_item.added content_part.added " + name + ".delta " + name + ".done content_part.done output_item.done "
	}
	names, want := eventNames(t, stream), "created in_progress "+prose("reasoning_text")+prose("output_text")+call+call+"completed"
	if got := strings.Join(names, " "); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	for i, name := range names {
		wantInOrder(t, stream, name+`","sequence_number":`+strconv.Itoa(i)+",")
	}
	wantInOrder(t, stream, `"output_index":0,"item":{"type":"reasoning","status":"in_progress","summary":[],"content":[]}`,
		`"output_index":1,"item":{"type":"message","status":"in_progress","role":"assistant","content":[]}`,
		`"content_index":0,"part":{"type":"output_text","text":"","annotations":[],"logprobs":[]}`,
		`"output_index":2,"item":{"type":"function_call","status":"in_progress","call_id":"a","name":"read","arguments":""}`,
		"response.completed", output, usage)
}

func TestThinkingIsTheSummaryForWhoeverAsksForOne(t *testing.T) {
	wantInOrder(t, wireText(responsesRoute, thinkThenEcho, streaming+`,"reasoning":{"summary":"auto"}`),
		"reasoning_summary_part.added", "reasoning_summary_text.delta", `"summary_index":0,"delta":"Let me see."`,
		"output_item.done", `"summary":[{"type":"summary_text","text":"Let me see."}]`)
}

func TestCodexsToolsComeBackAsItDeclaredThem(t *testing.T) {
	g := calling(chat.Call{ID: "a", Name: "mcp__db__get", Arguments: `{}`}, chat.Call{ID: "b", Name: "apply_patch", Arguments: `{"input":"+a\n"}`},
		chat.Call{ID: "c", Name: "apply_patch", Arguments: `{"patch":"-b"}`})
	for _, fields := range []string{"", streaming} {
		wantInOrder(t, wireText(responsesRoute, g, ","+codexTools+fields),
			`{"type":"function_call","status":"completed","call_id":"a","namespace":"mcp__db","name":"get","arguments":"{}"}`,
			`{"type":"custom_tool_call","status":"completed","call_id":"b","name":"apply_patch","input":"+a\n"}`, `"input":"-b"`)
	}
}
