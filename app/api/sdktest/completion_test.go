package sdktest

import (
	"errors"
	"strings"
	"testing"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"

	"shale/app/api/apitest"
	"shale/engine"
	"shale/engine/enginetest"
	"shale/internal/options"
)

func smol(t *testing.T) *sdk.Client {
	b := apitest.Load(t, engine.Files{Model: enginetest.Smol(t)}, engine.Config{}, options.Engine{ContextTokens: 256, Threads: 1})
	return openAI(serve(t, b))
}

func TestCompletionOnARealModel(t *testing.T) {
	c := smol(t)
	params := sdk.CompletionNewParams{Model: "any-name", Temperature: sdk.Float(0), MaxTokens: sdk.Int(2), Logprobs: sdk.Int(1)}
	params.Prompt.OfString = sdk.String("Monday, Tuesday, Wednesday,")
	whole, err := c.Completions.New(t.Context(), params)
	if err != nil {
		t.Fatal(err)
	}
	got := whole.Choices[0]
	if got.Text != " Thursday," || got.FinishReason != "length" || strings.Join(got.Logprobs.Tokens, "") != got.Text || whole.Usage.CompletionTokens != 2 {
		t.Errorf("got %s, want Thursday and its scores", whole.RawJSON())
	}

	stream := c.Completions.NewStreaming(t.Context(), params)
	defer stream.Close()
	var text string
	for stream.Next() {
		text += stream.Current().Choices[0].Text
	}
	if text != got.Text || stream.Err() != nil {
		t.Errorf("streamed: got %q, %v; want %q", text, stream.Err(), got.Text)
	}

	params.Suffix = sdk.String(" Friday")
	_, err = c.Completions.New(t.Context(), params)
	if refusal, ok := errors.AsType[*sdk.Error](err); !ok || refusal.Code != "unsupported_model" {
		t.Errorf("a suffix for a model without markers: got %v, want it refused", err)
	}
}

func TestAResponseContinuesAStoredOne(t *testing.T) {
	c := smol(t)
	params := responses.ResponseNewParams{Model: "any-name", Temperature: sdk.Float(0), MaxOutputTokens: sdk.Int(4)}
	params.Input.OfString = sdk.String("Name a rock.")
	first, err := c.Responses.New(t.Context(), params)
	if err != nil {
		t.Fatal(err)
	}
	params.PreviousResponseID, params.Input.OfString = sdk.String(first.ID), sdk.String("Another.")
	second, err := c.Responses.New(t.Context(), params)
	if err != nil {
		t.Fatal(err)
	}
	if cached := second.Usage.InputTokensDetails.CachedTokens; second.PreviousResponseID != first.ID || cached <= first.Usage.InputTokens {
		t.Errorf("got %s, want it to reuse the first turn's %d tokens and its reply", second.RawJSON(), first.Usage.InputTokens)
	}
}
