package api

import (
	"encoding/base64"
	"image"
	"net/http"
	"strings"
	"testing"

	"shale/app/api/apitest"
	"shale/engine"
	"shale/engine/picture/picturetest"
	"shale/internal/options"
)

func TestPromptsFarPastTheContext(t *testing.T) {
	h := Handler(apitest.Tiny(t, engine.Config{}, options.Engine{ContextTokens: 256}), Options{})
	saying := func(content string) string { return `{"messages":[{"role":"user","content":` + content + `}]}` }
	count := func(text string) int {
		var usage messagesUsage
		post(t, h, messagesRoute+"/count_tokens", saying(`"`+text+`"`), &usage)
		return usage.Input
	}
	for _, words := range []int{3300, 40_000} { // the second is tokenised in several stretches
		if got, want := count("a"+strings.Repeat(" world", words)), count("a")+words; got != want {
			t.Errorf("%d words: got %d tokens, want %d", words, got, want)
		}
	}

	huge := `{"type":"image","source":{"type":"base64","data":"` + base64.StdEncoding.EncodeToString(picturetest.Claiming(t, image.Pt(8200, 8100))) + `"}}`
	for want, content := range map[string]string{
		"prompt is too long: more than 256 tokens > 255 maximum": `"` + strings.Repeat("<|im_end|>", 110_000) + `"`,
		" tokens > 256 maximum":                                  `"` + strings.Repeat("1,", 200_000) + `"`,
		"pictures have 9,963 megapixels":                         "[" + huge + strings.Repeat(","+huge, 149) + "]",
	} {
		w := ask(h, http.MethodPost, messagesRoute+"/count_tokens", saying(content))
		if got := errorOf(t, w); w.Code != http.StatusBadRequest || got.Code != "context_length_exceeded" || !strings.Contains(got.Message, want) {
			t.Errorf("got %d %s, want 400 with %q", w.Code, w.Body, want)
		}
	}
}
