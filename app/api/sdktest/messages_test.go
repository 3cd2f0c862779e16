package sdktest

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"

	"shale/app/api/apitest"
)

func claude(url, key string) *anthropic.Client {
	return new(anthropic.NewClient(option.WithoutEnvironmentDefaults(),
		option.WithBaseURL(strings.TrimSuffix(url, "/v1")), option.WithAPIKey(key), option.WithMaxRetries(0)))
}

func streamedMessage(t *testing.T, c *anthropic.Client, params anthropic.MessageNewParams) (*anthropic.Message, error) {
	stream := c.Messages.NewStreaming(t.Context(), params)
	defer stream.Close()
	var reply anthropic.Message
	for stream.Next() {
		if err := reply.Accumulate(stream.Current()); err != nil {
			return nil, err
		}
	}
	return &reply, stream.Err()
}

func messagesRoundTrip(t *testing.T, url string, stream bool) (trip roundTrip) {
	c := claude(url, key)
	tool := &anthropic.ToolParam{
		Name: toolName, Description: anthropic.String(toolDescription),
		InputSchema: anthropic.ToolInputSchemaParam{Properties: toolSchema()["properties"], Required: []string{"city"}},
	}
	params := anthropic.MessageNewParams{
		Model: "any-name", MaxTokens: maxTokens, Temperature: anthropic.Float(0), Tools: []anthropic.ToolUnionParam{{OfTool: tool}},
		Thinking: anthropic.ThinkingConfigParamOfEnabled(1024),
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(weatherQuestion))},
	}
	turn := func(want anthropic.StopReason) *anthropic.Message {
		var (
			reply *anthropic.Message
			err   error
		)
		if stream {
			reply, err = streamedMessage(t, c, params)
		} else {
			reply, err = c.Messages.New(t.Context(), params)
		}
		if err != nil || reply.StopReason != want {
			t.Fatalf("got %+v, %v; want the ending %s", reply, err, want)
		}
		return reply
	}
	first := turn(anthropic.StopReasonToolUse)
	trip.firstPrompt = first.Usage.InputTokens + first.Usage.CacheReadInputTokens
	count, err := c.Messages.CountTokens(t.Context(), anthropic.MessageCountTokensParams{
		Model: params.Model, Messages: params.Messages, Thinking: params.Thinking, Tools: []anthropic.MessageCountTokensToolUnionParam{{OfTool: tool}},
	})
	if err != nil || count.InputTokens != trip.firstPrompt {
		t.Errorf("counted %+v, %v; want %d", count, err, trip.firstPrompt)
	}
	var results []anthropic.ContentBlockParamUnion
	for _, block := range first.Content {
		if call, ok := block.AsAny().(anthropic.ToolUseBlock); ok {
			results = append(results, anthropic.NewToolResultBlock(call.ID, trip.run(t, call.Name, string(call.Input)), false))
		}
	}
	params.Messages = append(params.Messages, first.ToParam(), anthropic.NewUserMessage(results...))
	second := turn(anthropic.StopReasonEndTurn)
	for _, block := range second.Content {
		trip.answer += block.Text
	}
	trip.cached = second.Usage.CacheReadInputTokens
	return trip
}

func TestAnthropicsSDKFindsTheModelWithTheRightKey(t *testing.T) {
	url := serve(t, apitest.Loaded(nil))
	list, err := claude(url, key).Models.List(t.Context(), anthropic.ModelListParams{})
	if err != nil || len(list.Data) != 1 || list.Data[0].DisplayName != apitest.ModelID {
		t.Errorf("got %+v, %v; want %s alone", list, err, apitest.ModelID)
	}
	_, err = claude(url, "guess").Models.List(t.Context(), anthropic.ModelListParams{})
	if e, ok := errors.AsType[*anthropic.Error](err); !ok || e.StatusCode != http.StatusUnauthorized || e.Type() != "authentication_error" {
		t.Errorf("got %v, want an authentication error", err)
	}
}
