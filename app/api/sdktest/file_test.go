package sdktest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"

	"shale/app/api/apitest"
	"shale/engine"
	"shale/engine/document/documenttest"
	"shale/internal/options"
)

// askAboutPDF has each dialect's way to send a PDF with a question.
var askAboutPDF = map[string]func(t *testing.T, url, encoded string) (string, error){
	"Chat": func(t *testing.T, url, encoded string) (string, error) {
		file := openai.ChatCompletionContentPartFileFileParam{Filename: openai.String("a.pdf"), FileData: openai.String(pdfURL + encoded)}
		parts := []openai.ChatCompletionContentPartUnionParam{openai.FileContentPart(file), openai.TextContentPart("Why?")}
		reply, err := openAI(url).Chat.Completions.New(t.Context(), openai.ChatCompletionNewParams{
			Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(parts)},
		})
		if err != nil {
			return "", err
		}
		return reply.Choices[0].Message.Content, nil
	},
	"Responses": func(t *testing.T, url, encoded string) (string, error) {
		parts := responses.ResponseInputMessageContentListParam{
			{OfInputFile: &responses.ResponseInputFileParam{Filename: openai.String("a.pdf"), FileData: openai.String(pdfURL + encoded)}},
			responses.ResponseInputContentParamOfInputText("Why?"),
		}
		items := responses.ResponseInputParam{responses.ResponseInputItemParamOfMessage(parts, responses.EasyInputMessageRoleUser)}
		reply, err := openAI(url).Responses.New(t.Context(), responses.ResponseNewParams{Input: responses.ResponseNewParamsInputUnion{OfInputItemList: items}})
		if err != nil {
			return "", err
		}
		return reply.OutputText(), nil
	},
	"Messages": func(t *testing.T, url, encoded string) (string, error) {
		file := anthropic.NewDocumentBlock(anthropic.Base64PDFSourceParam{Data: encoded})
		file.OfDocument.Title = anthropic.String("a.pdf")
		reply, err := claude(url, key).Messages.New(t.Context(), anthropic.MessageNewParams{
			MaxTokens: maxTokens, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(file, anthropic.NewTextBlock("Why?"))},
		})
		if err != nil {
			return "", err
		}
		return reply.Content[len(reply.Content)-1].Text, nil
	},
}

const pdfURL = "data:application/pdf;base64,"

// The model's tokens are scripted; the reader, the template and the picture encoder are real.
func TestAPDFReachesTheModelAsTextAndScans(t *testing.T) {
	const want = "File: a.pdf\n```\n[Page 1]\nPier 58\n\n[Page 2 is a picture.]\n```<|vision_start|><|image_pad|><|vision_end|>\n\nWhy?"
	script := func(_ engine.Request, prompt string) string {
		if strings.Contains(prompt, want) {
			return "</think>as sent"
		}
		t.Errorf("got the prompt %q, want %q in it", prompt, want)
		return "</think>changed"
	}
	url := serve(t, apitest.Tiny(t, engine.Config{Script: script}, options.Engine{ContextTokens: 2048, ImageTokens: 64}))
	whole := documenttest.PDF(documenttest.Text("Pier 58"), documenttest.Scan(255, 0, 0))
	for name, ask := range askAboutPDF {
		if got, err := ask(t, url, base64.StdEncoding.EncodeToString(whole)); err != nil || !strings.Contains(got, "as sent") {
			t.Errorf("%s: got %q and %v", name, got, err)
		}
		_, err := ask(t, url, base64.StdEncoding.EncodeToString(whole[:len(whole)/2]))
		said := fmt.Sprint(err)
		if refusal, ok := errors.AsType[*openai.Error](err); ok {
			said += refusal.Message
		}
		if !strings.Contains(said, "400") || !strings.Contains(said, "a.pdf is cut off") {
			t.Errorf("%s: got %s, want 400 with the cause", name, said)
		}
	}
}
