package sdktest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"shale/app/api/apitest"
	"shale/engine"
	"shale/internal/fault"
)

func openAI(url string) *sdk.Client {
	return new(sdk.NewClient(option.WithBaseURL(url), option.WithAPIKey(key), option.WithMaxRetries(0)))
}

func client(t *testing.T, g apitest.Generator) *sdk.Client {
	return openAI(serve(t, apitest.Loaded(g)))
}

func echo(ctx context.Context, r engine.Request, emit func(engine.Event)) (engine.Result, error) {
	result := engine.Result{Thinking: "Let me see.", Answer: r.Messages[0].Text, Finish: engine.FinishStop}
	if r.MaxTokens > 0 {
		result.Finish = engine.FinishLength
	}
	return apitest.Reply(result)(ctx, r, emit)
}

func question(text string) sdk.ChatCompletionNewParams {
	return sdk.ChatCompletionNewParams{Model: "any-name", Messages: []sdk.ChatCompletionMessageParamUnion{sdk.UserMessage(text)}}
}

// streamed gathers a streamed reply as the SDK's users do.
func streamed(ctx context.Context, c *sdk.Client, params sdk.ChatCompletionNewParams) (*sdk.ChatCompletion, error) {
	stream := c.Chat.Completions.NewStreaming(ctx, params)
	defer stream.Close()
	var reply sdk.ChatCompletionAccumulator
	for stream.Next() {
		if !reply.AddChunk(stream.Current()) {
			return nil, errors.New("a chunk does not belong to the reply")
		}
	}
	return &reply.ChatCompletion, stream.Err()
}

type asker func(context.Context, *sdk.Client, sdk.ChatCompletionNewParams) (*sdk.ChatCompletion, error)

func bothWays(t *testing.T, test func(*testing.T, asker)) {
	t.Run("streamed", func(t *testing.T) { test(t, streamed) })
	t.Run("whole", func(t *testing.T) {
		test(t, func(ctx context.Context, c *sdk.Client, p sdk.ChatCompletionNewParams) (*sdk.ChatCompletion, error) {
			return c.Chat.Completions.New(ctx, p)
		})
	})
}

func TestSDKGetsItsOwnAnswer(t *testing.T) {
	bothWays(t, func(t *testing.T, complete asker) {
		c := client(t, echo)
		var group sync.WaitGroup
		for i := range 16 {
			group.Go(func() {
				text := fmt.Sprintf("%d 🦀 <b>\r\n\ndata: [DONE]\n\n", i)
				params, finish := question(text), "stop"
				params.StreamOptions.IncludeUsage = sdk.Bool(true)
				if i%2 == 1 {
					params.MaxCompletionTokens, finish = sdk.Int(5), "length"
				}
				reply, err := complete(t.Context(), c, params)
				if err != nil {
					t.Error(err)
					return
				}
				choice, u := reply.Choices[0], reply.Usage
				got := fmt.Sprintln(reply.Model, choice.Message.Content, choice.FinishReason,
					u.PromptTokens, u.PromptTokensDetails.CachedTokens, u.CompletionTokens, u.TotalTokens)
				if want := fmt.Sprintln(apitest.ModelID, text, finish, 30, 10, 5, 35); got != want {
					t.Errorf("got %q, want %q", got, want)
				}
			})
		}
		group.Wait()
	})
}

func TestSDKSeesFaultsAsStatuses(t *testing.T) {
	bothWays(t, func(t *testing.T, complete asker) {
		for kind, want := range map[fault.Kind]string{
			fault.TooLong: "400 invalid_request_error context_length_exceeded",
			fault.Invalid: "400 invalid_request_error invalid_value",
			fault.Busy:    "429 rate_limit_error queue_full",
			fault.NoModel: "503 server_error model_not_loaded",
			fault.Runtime: "500 server_error engine_fault",
		} {
			c := client(t, func(_ context.Context, _ engine.Request, emit func(engine.Event)) (engine.Result, error) {
				emit(engine.Event{Kind: engine.Waiting})
				return engine.Result{}, fault.New(kind, "Cause.").Fix("Remedy.")
			})
			_, err := complete(t.Context(), c, question("Hi"))
			e, ok := errors.AsType[*sdk.Error](err)
			if !ok || fmt.Sprintf("%d %s %s", e.StatusCode, e.Type, e.Code) != want || e.Message != "Cause. Remedy." {
				t.Errorf("%s: got %v, want %s", kind, err, want)
			}
		}
	})
}

func TestSDKSeesAReplyThatBreaksOff(t *testing.T) {
	bothWays(t, func(t *testing.T, complete asker) {
		for want, end := range map[string]error{"The card failed.": fault.New(fault.Runtime, "The card failed."), "cancelled": nil} {
			c := client(t, func(_ context.Context, _ engine.Request, emit func(engine.Event)) (engine.Result, error) {
				emit(engine.Event{Kind: engine.Accepted})
				emit(engine.Event{Kind: engine.Answer, Text: "Half"})
				return engine.Result{Answer: "Half", Finish: engine.FinishCancelled}, end
			})
			_, err := complete(t.Context(), c, question("Hi"))
			if e, ok := errors.AsType[*sdk.Error](err); ok {
				err = errors.New(e.Message)
			}
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
		}
	})
}

func TestDisconnectCancels(t *testing.T) {
	bothWays(t, func(t *testing.T, complete asker) {
		ctx, hangUp := context.WithCancel(t.Context())
		cancelled := make(chan struct{})
		c := client(t, func(ctx context.Context, _ engine.Request, _ func(engine.Event)) (engine.Result, error) {
			hangUp()
			<-ctx.Done()
			close(cancelled)
			return engine.Result{}, ctx.Err()
		})
		if _, err := complete(ctx, c, question("Hi")); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v, want a cancelled request", err)
		}
		<-cancelled
	})
}

func TestSDKFindsTheModel(t *testing.T) {
	c := client(t, nil)
	list, err := c.Models.List(t.Context())
	if err != nil || len(list.Data) != 1 || list.Data[0].ID != apitest.ModelID {
		t.Fatalf("got %v, %v, want %s alone", list, err, apitest.ModelID)
	}
	model, err := c.Models.Get(t.Context(), apitest.ModelID)
	if err != nil {
		t.Fatal(err)
	}
	for field, want := range map[string]string{"context_length": "8192", "max_model_len": "8192", "status": `{"value":"loaded"}`} {
		if got := model.JSON.ExtraFields[field].Raw(); got != want {
			t.Errorf("%s: got %s, want %s", field, got, want)
		}
	}
	_, err = c.Models.Get(t.Context(), "other")
	if e, ok := errors.AsType[*sdk.Error](err); !ok || e.Code != "model_not_found" {
		t.Errorf("got %v, want model_not_found", err)
	}
}

func chatRoundTrip(t *testing.T, url string, stream bool) (trip roundTrip) {
	c, params := openAI(url), question(weatherQuestion)
	params.Temperature, params.MaxCompletionTokens = sdk.Float(0), sdk.Int(maxTokens)
	params.Tools = []sdk.ChatCompletionToolUnionParam{sdk.ChatCompletionFunctionTool(sdk.FunctionDefinitionParam{
		Name: toolName, Description: sdk.String(toolDescription), Parameters: toolSchema(),
	})}
	turn := func(wantFinish string) *sdk.ChatCompletion {
		var (
			reply *sdk.ChatCompletion
			err   error
		)
		if stream {
			params.StreamOptions.IncludeUsage = sdk.Bool(true)
			reply, err = streamed(t.Context(), c, params)
		} else {
			reply, err = c.Chat.Completions.New(t.Context(), params)
		}
		if err != nil || reply.Choices[0].FinishReason != wantFinish {
			t.Fatalf("got %+v, %v; want the ending %s", reply, err, wantFinish)
		}
		return reply
	}
	first := turn("tool_calls")
	params.Messages = append(params.Messages, first.Choices[0].Message.ToParam())
	for _, call := range first.Choices[0].Message.ToolCalls {
		params.Messages = append(params.Messages, sdk.ToolMessage(trip.run(t, call.Function.Name, call.Function.Arguments), call.ID))
	}
	second := turn("stop")
	trip.answer = second.Choices[0].Message.Content
	trip.firstPrompt, trip.cached = first.Usage.PromptTokens, second.Usage.PromptTokensDetails.CachedTokens
	return trip
}
