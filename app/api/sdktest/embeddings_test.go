package sdktest

import (
	"errors"
	"net/http"
	"testing"

	sdk "github.com/openai/openai-go/v3"

	"shale/app/api/apitest"
)

func TestEmbeddingsFindTheNearestText(t *testing.T) {
	c := openAI(serve(t, apitest.WithEmbedder(t)))
	params := sdk.EmbeddingNewParams{Model: apitest.EmbedderID}
	params.Input.OfArrayOfStrings = []string{"My game stutters.", "Bake for an hour.", "The frame rate is low."}
	got, err := c.Embeddings.New(t.Context(), params)
	if err != nil || len(got.Data) != 3 || got.Usage.PromptTokens == 0 {
		t.Fatalf("got %+v, %v", got, err)
	}
	var near [3]float64
	for _, e := range got.Data {
		for i, x := range e.Embedding {
			near[e.Index] += x * got.Data[0].Embedding[i]
		}
	}
	if near[0] < 0.999 || near[0] > 1.001 || near[2] < near[1]+0.1 {
		t.Errorf("got the cosines %v", near)
	}
	params.Model = sdk.EmbeddingModelTextEmbedding3Small
	_, err = c.Embeddings.New(t.Context(), params)
	if refusal, ok := errors.AsType[*sdk.Error](err); !ok || refusal.StatusCode != http.StatusNotFound || refusal.Code != "model_not_found" {
		t.Errorf("got %v", err)
	}
}
