package api

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"shale/app/api/apitest"
	"shale/engine"
	"shale/engine/chat"
	"shale/engine/grammar"
)

const claudeTurn = `{"model":"claude-haiku-4-5","max_tokens":100,"context_management":{"edits":[]},"metadata":{"user_id":"u"},
 "thinking":{"type":"adaptive"},"output_config":{"effort":"medium"},
 "system":[{"type":"text","text":"x-anthropic-billing-header: cc_version=2; cch=11111;"},
   {"type":"text","text":"Be brief.","cache_control":{"type":"ephemeral"}},{"type":"text","text":"x-anthropic-billing-header: 1\nAnd kind."}],
 "messages":[
  {"role":"user","content":[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"b25l"}},{"type":"text","text":"Look"},
    {"type":"document","title":"Notes","source":{"type":"text","data":"Some."}}]},
  {"role":"assistant","content":[{"type":"thinking","thinking":"Hm.","signature":"s"},{"type":"redacted_thinking","data":"x"},
    {"type":"web_search_tool_result","content":{"type":"error"}},{"type":"text","text":"Yes."},
    {"type":"tool_use","id":"a","name":"Read","input":{"z":"<1>","a":2}},{"type":"tool_use","id":"b","name":"Search","input":{}}]},
  {"role":"user","content":[{"type":"text","text":"Also"},{"type":"tool_result","tool_use_id":"a","is_error":true,"content":"No such file"},
    {"type":"tool_result","tool_use_id":"b","content":[{"type":"tool_reference","tool_name":"Grep"},
      {"type":"image","source":{"type":"base64","data":"dHdv"}}]},
    {"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"JVBE"}}]},
  {"role":"system","content":"Plan first."}],
 "tools":[{"name":"Read","description":"Reads.","input_schema":` + schema + `},{"type":"web_search_20250305","name":"web_search"}],
 "tool_choice":{"type":"any","disable_parallel_tool_use":true}}`

func TestClaudeCodesTurnReachesTheEngineAsWritten(t *testing.T) {
	want := engine.Request{Model: "claude-haiku-4-5",
		Messages: []chat.Message{
			{Role: chat.System, Text: "Be brief.\nAnd kind."},
			{Role: chat.User, Text: "Look\nNotes\nSome.", Pictures: []chat.Picture{pictureAt(0, "one")}},
			{Role: chat.Assistant, Thinking: "Hm.", Text: "Yes.", Calls: []chat.Call{
				{ID: "a", Name: "Read", Arguments: `{"z":"<1>","a":2}`}, {ID: "b", Name: "Search", Arguments: `{}`},
			}},
			{Role: chat.ToolResult, CallID: "a", Text: "Error:\nNo such file"},
			{Role: chat.ToolResult, CallID: "b", Text: "The tool Grep can be called now.", Pictures: []chat.Picture{pictureAt(32, "two")}},
			{Role: chat.User, Text: "Also", Files: []chat.File{{At: 4, Name: "document", Data: []byte("%PD")}}},
			{Role: chat.System, Text: "Plan first."},
		},
		Effort: chat.EffortMedium, MaxTokens: 100,
		Tools:      []chat.Tool{{Name: "Read", Description: "Reads.", Parameters: json.RawMessage(schema)}},
		ToolChoice: chat.ToolChoice{Mode: chat.ChoiceRequired}, SingleCall: true,
	}
	wantRequest(t, messagesRoute+"?beta=true", claudeTurn, want)
	wantRequest(t, "/v1"+messagesRoute, strings.Replace(claudeTurn, "cch=11111", "cch=22222", 1), want)
}

func TestMessagesChoicesAndFormats(t *testing.T) {
	const format = `{"type":"json_schema","schema":` + schema + `}`
	shaped := engine.Request{Format: grammar.Format{Schema: json.RawMessage(schema)}}
	for fields, want := range map[string]engine.Request{
		`"system":""`: {},
		`"output_config":{"format":` + format + `}`: shaped,
		`"output_format":` + format:                 shaped,
		`"tools":[{"name":"a"}],"tool_choice":{"type":"tool","name":"a"}`: {
			Tools: []chat.Tool{{Name: "a"}}, ToolChoice: chat.ToolChoice{Mode: chat.ChoiceRequired, Name: "a"},
		},
	} {
		want.Messages, want.Effort = saidHi(), chat.EffortOff
		wantRequest(t, messagesRoute, "{"+hello+","+fields+"}", want)
	}
}

func TestALastAssistantMessageIsContinued(t *testing.T) {
	wantRequest(t, messagesRoute, `{"messages":[{"role":"user","content":"Hi"},{"role":"assistant","content":"{"}]}`,
		engine.Request{Messages: append(saidHi(), chat.Message{Role: chat.Assistant, Text: "{"}), Effort: chat.EffortOff, Continue: true})
}

func TestMessagesRefusals(t *testing.T) {
	for body, want := range map[string]string{
		`{}`: "no messages",
		`{"messages":[{"role":"tool","content":"a"}]}`:                                    `messages[0] has the role "tool"`,
		`{"messages":[{"role":"user"}]}`:                                                  "messages[0] has no content",
		`{"messages":[{"role":"user","content":[{"type":"tool_result","content":5}]}]}`:   "messages[0].content[0].content",
		`{"messages":[{"role":"user","content":[{"type":"document","source":{"a":1}}]}]}`: "files from a web address",
		`{` + hello + `,"output_config":{"effort":"huge"}}`:                               `"huge"`,
		`{` + hello + `,"tool_choice":{"type":"tool","name":"web_search"}}`:               `"web_search"`,
	} {
		if _, w := translated(messagesRoute, body); w.Code != http.StatusBadRequest || !strings.Contains(errorOf(t, w).Message, want) {
			t.Errorf("%s: got %d %s, want 400 with %s", body, w.Code, w.Body, want)
		}
	}
}

func thinkSayCall() generator {
	return apitest.Reply(engine.Result{
		Thinking: "Hm.", Answer: "Y", Finish: engine.FinishCalls,
		Calls: []chat.Call{{ID: "a", Name: "read", Arguments: `{"z":1,"a":2}`}, {ID: "b", Name: "read", Arguments: `{}`}},
	})
}

func TestMessagesWireFormat(t *testing.T) {
	const (
		usage  = `"usage":{"input_tokens":20,"cache_creation_input_tokens":0,"cache_read_input_tokens":10,"output_tokens":`
		ending = `"stop_reason":"tool_use","stop_sequence":null`
		block  = "content_block_start content_block_delta content_block_delta content_block_stop "
	)
	want := `{"type":"message","role":"assistant","model":"maker/tiny","content":[{"type":"thinking","thinking":"Hm.","signature":"shale"},` +
		`{"type":"text","text":"Y"},{"type":"tool_use","id":"a","name":"read","input":{"z":1,"a":2}},` +
		`{"type":"tool_use","id":"b","name":"read","input":{}}],` + ending + "," + usage + "5}," + wantTimings + "}\n"
	if got := wireText(messagesRoute, thinkSayCall(), ""); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	stream := wireText(messagesRoute, thinkSayCall(), streaming)
	want = "message_start " + block + "content_block_start content_block_delta content_block_stop " + block + block + "message_delta message_stop"
	if got := strings.Join(eventNames(t, stream), " "); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	wantInOrder(t, stream, `"content":[],"stop_reason":null,"stop_sequence":null,`+usage+"0}",
		`"index":0,"content_block":{"type":"thinking","thinking":"","signature":""}`, `{"type":"signature_delta","signature":"shale"}`,
		`"index":1,"content_block":{"type":"text","text":""}`,
		`"index":2,"content_block":{"type":"tool_use","id":"a","name":"read","input":{}}`,
		`"index":2,"delta":{"type":"input_json_delta","partial_json":"{"}`, `"index":3,`, `"delta":{`+ending+"},"+usage+"5}")
}

func TestMessagesNamesItsStopSequence(t *testing.T) {
	for stop, want := range map[string]string{"": `"end_turn","stop_sequence":null`, "HALT": `"stop_sequence","stop_sequence":"HALT"`} {
		for _, fields := range []string{"", streaming} {
			wantInOrder(t, wireText(messagesRoute, apitest.Reply(engine.Result{Finish: engine.FinishStop, StopText: stop}), fields),
				`"content":[]`, `"stop_reason":`+want)
		}
	}
}
