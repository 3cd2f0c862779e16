package sdktest

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"
	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"

	"shale/app/api/apitest"
	"shale/app/apptest"
	"shale/app/models"
	"shale/engine/enginetest"
	"shale/installer/settings"
)

// reply is what a client got for a question. The prompt's length tells the models' templates apart.
type reply struct {
	model, text  string
	promptTokens int64
}

// askEachWay asks by Chat Completions, Responses and Messages.
func askEachWay(t *testing.T, url, model string) []reply {
	t.Helper()
	const capital, most = "What is the capital of France?", 10
	params := question(capital)
	params.Model = model
	params.Temperature = sdk.Float(0)
	params.MaxTokens = sdk.Int(most)
	chat, err := openAI(url).Chat.Completions.New(t.Context(), params)
	if err != nil {
		t.Fatal(err)
	}
	response, err := openAI(url).Responses.New(t.Context(), responses.ResponseNewParams{
		Model: model, Temperature: sdk.Float(0), MaxOutputTokens: sdk.Int(most),
		Input: responses.ResponseNewParamsInputUnion{OfString: sdk.String(capital)},
	})
	if err != nil {
		t.Fatal(err)
	}
	message, err := claude(url, key).Messages.New(t.Context(), anthropic.MessageNewParams{
		Model: model, Temperature: anthropic.Float(0), MaxTokens: most,
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(capital))},
	})
	if err != nil {
		t.Fatal(err)
	}
	return []reply{
		{chat.Model, chat.Choices[0].Message.Content, chat.Usage.PromptTokens},
		{response.Model, response.OutputText(), response.Usage.InputTokens},
		{message.Model, message.Content[0].Text, message.Usage.InputTokens + message.Usage.CacheReadInputTokens},
	}
}

func TestTheSDKsGetEachInstalledModelByName(t *testing.T) {
	smol, starter, runtime := enginetest.Smol(t), enginetest.Starter(t), enginetest.Runtime(t)
	folders, _ := json.Marshal([]string{filepath.Dir(smol), filepath.Dir(starter)})
	apptest.NewHome(t, `{"model_folders": `+string(folders)+`, "engine": {"cpu_only": true, "context": 512, "threads": 1, "drafts": "off"}}`)
	t.Setenv("SHALE_RUNTIME", runtime)
	a := apptest.Open(t, settings.Overrides{"model": smol}, 16)
	if err := <-a.Setup.Start(t.Context(), smol); err != nil {
		t.Fatal(err)
	}
	url := serve(t, &apitest.Real{Pool: a.Pool})

	names := []string{models.ShortName(smol), models.ShortName(starter)}
	listed, err := openAI(url).Models.List(t.Context())
	if err != nil || !slices.EqualFunc(listed.Data, names, func(m sdk.Model, name string) bool { return m.ID == name }) {
		t.Fatalf("OpenAI's SDK lists %+v with %v, want %q", listed, err, names)
	}
	page, err := claude(url, key).Models.List(t.Context(), anthropic.ModelListParams{})
	if err != nil || !slices.EqualFunc(page.Data, names, func(m anthropic.ModelInfo, name string) bool { return m.ID == name }) {
		t.Fatalf("Anthropic's SDK lists %+v with %v, want %q", page, err, names)
	}

	promptTokens := map[string]int64{}
	for _, c := range [][2]string{{names[0], names[0]}, {names[1], names[1]}, {"claude-sonnet-4-5", names[0]}} {
		asked, want := c[0], c[1]
		for _, got := range askEachWay(t, url, asked) {
			t.Logf("%s: %+v", asked, got)
			if promptTokens[want] == 0 {
				promptTokens[want] = got.promptTokens
			}
			if got.model != want || !strings.Contains(got.text, "Paris") || got.promptTokens != promptTokens[want] {
				t.Errorf("%s: got %+v, want Paris from %s after %d tokens", asked, got, want, promptTokens[want])
			}
		}
	}
	if promptTokens[names[0]] == promptTokens[names[1]] {
		t.Errorf("both prompts have %d tokens, as if one model had answered", promptTokens[names[0]])
	}
}
