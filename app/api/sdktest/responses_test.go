package sdktest

import (
	"encoding/json"
	"testing"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"
)

// streamedResponse checks that the deltas and the finished items agree with the last event.
func streamedResponse(t *testing.T, c *sdk.Client, params responses.ResponseNewParams) (last *responses.Response, err error) {
	stream := c.Responses.NewStreaming(t.Context(), params)
	defer stream.Close()
	text, items := "", 0
	for stream.Next() {
		switch e := stream.Current().AsAny().(type) {
		case responses.ResponseTextDeltaEvent:
			text += e.Delta
		case responses.ResponseOutputItemDoneEvent:
			items++
		case responses.ResponseCompletedEvent:
			last = &e.Response
		case nil:
			t.Errorf("the SDK does not know the event %s", stream.Current().RawJSON())
		}
	}
	if last == nil || last.OutputText() != text || len(last.Output) != items {
		t.Fatalf("got %q in %d items, and at the end %+v, %v", text, items, last, stream.Err())
	}
	return last, stream.Err()
}

func responsesRoundTrip(t *testing.T, url string, stream bool) (trip roundTrip) {
	c := openAI(url)
	params := responses.ResponseNewParams{
		Model: "any-name", Temperature: sdk.Float(0), MaxOutputTokens: sdk.Int(maxTokens),
		Tools: []responses.ToolUnionParam{{OfFunction: &responses.FunctionToolParam{
			Name: toolName, Description: sdk.String(toolDescription), Parameters: toolSchema(),
		}}},
	}
	input := &params.Input.OfInputItemList
	*input = append(*input, responses.ResponseInputItemParamOfMessage(weatherQuestion, responses.EasyInputMessageRoleUser))
	turn := func() *responses.Response {
		var (
			reply *responses.Response
			err   error
		)
		if stream {
			reply, err = streamedResponse(t, c, params)
		} else {
			reply, err = c.Responses.New(t.Context(), params)
		}
		if err != nil || reply.Status != responses.ResponseStatusCompleted {
			t.Fatalf("got %+v, %v", reply, err)
		}
		return reply
	}
	first := turn()
	var results responses.ResponseInputParam
	for _, item := range first.Output {
		*input = append(*input, param.Override[responses.ResponseInputItemUnionParam](json.RawMessage(item.RawJSON())))
		if call, ok := item.AsAny().(responses.ResponseFunctionToolCall); ok {
			result := responses.ResponseInputItemFunctionCallOutputParam{CallID: sdk.String(call.CallID)}
			result.Output.OfString = sdk.String(trip.run(t, call.Name, call.Arguments))
			results = append(results, responses.ResponseInputItemUnionParam{OfFunctionCallOutput: &result})
		}
	}
	*input = append(*input, results...)
	second := turn()
	trip.answer = second.OutputText()
	trip.firstPrompt, trip.cached = first.Usage.InputTokens, second.Usage.InputTokensDetails.CachedTokens
	return trip
}
