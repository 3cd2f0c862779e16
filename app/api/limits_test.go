package api

import (
	"encoding/base64"
	"image"
	"net/http"
	"strconv"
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

	claiming := base64.StdEncoding.EncodeToString(picturetest.Claiming(t, image.Pt(8200, 8100)))
	huge := `{"type":"image","source":{"type":"base64","data":"` + claiming + `"}}`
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

	text := strconv.Quote(strings.Repeat("word ", 220_000))
	pictures := `"images":["` + strings.Repeat(claiming+`","`, 149) + claiming + `"]`
	schema := `{"const":"` + strings.Repeat("x", 2<<20) + `"}`
	for _, c := range []struct{ route, body, want string }{
		{textRoute, `{"prompt":` + text + "}", "more than 256 tokens"},
		{textRoute, `{"prompt":[1` + strings.Repeat(",1", 255) + "]}", "it has 256 tokens"},
		{rawRoute, `{"prompt":` + text + "}", "more than 256 tokens"},
		{infillRoute, `{"input_prefix":"","input_suffix":"","input_extra":[{"text":` + text + "}]}", "more than 256 tokens"},
		{"/tokenize", `{"content":` + text + "}", "more than 256 tokens"},
		{"/apply-template", saying(text), "more than 256 tokens"},
		{ollamaChat, saying(text), "more than 256 tokens"},
		{ollamaChat, `{"messages":[{"role":"user",` + pictures + "}]}", "9,963 megapixels"},
		{ollamaGenerate, "{" + pictures + "}", "9,963 megapixels"},
		{ollamaGenerate, `{"prompt":"Hi","format":` + schema + "}", "2 MiB"},
		{textRoute, `{"prompt":"Hi","json_schema":` + schema + "}", "2 MiB"},
	} {
		w := ask(h, http.MethodPost, c.route, c.body)
		if w.Code != http.StatusBadRequest || !strings.Contains(errorOf(t, w).Message, c.want) {
			t.Errorf("%s with %.40s: got %d %.200s, want 400 with %q", c.route, c.body, w.Code, w.Body, c.want)
		}
	}
}
