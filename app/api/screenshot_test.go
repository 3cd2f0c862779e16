package api

import (
	"encoding/base64"
	"strings"
	"testing"

	"shale/app/api/apitest"
	"shale/engine"
	"shale/engine/picture/picturetest"
	"shale/internal/options"
)

// screenshots has, for each dialect, a conversation that ends with a tool's picture.
func screenshots(t *testing.T) map[string]string {
	data := base64.StdEncoding.EncodeToString(picturetest.Pattern(t, 32, 32, 1))
	const user = `{"role":"user","content":"Hi"}`
	url := `"data:image/png;base64,` + data + `"`
	return map[string]string{
		chatRoute: `{"messages":[` + user + `,{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"see","arguments":"{}"}}]},
			{"role":"tool","tool_call_id":"a","content":""},{"role":"user","content":[{"type":"image_url","image_url":{"url":` + url + `}}]}]}`,
		messagesRoute: `{"messages":[` + user + `,{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"see","input":{}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":[{"type":"image","source":{"type":"base64","data":"` + data + `"}}]}]}]}`,
		responsesRoute: `{"input":[` + user + `,{"type":"function_call","call_id":"a","name":"see","arguments":"{}"},
			{"type":"function_call_output","call_id":"a","output":[{"type":"input_image","image_url":` + url + `}]}]}`,
	}
}

func TestAToolsPictureReachesTheModelOrLeavesANote(t *testing.T) {
	var prompt string
	config := engine.Config{Script: func(_ engine.Request, p string) string {
		prompt = p
		return "</think>a"
	}}
	for _, sees := range []bool{true, false} {
		o := options.Engine{ContextTokens: 512}
		if !sees {
			o.Vision = options.VisionOff
		}
		b := apitest.Tiny(t, config, o)
		h := Handler(b, Options{})
		for route, body := range screenshots(t) {
			post(t, h, route, body, &struct{}{})
			got, noted := b.Stats().History[0], strings.Contains(prompt, "A picture was left out")
			if (got.PictureTokens > 0) != sees || noted == sees {
				t.Errorf("%s, with vision %v: got %d picture tokens and the prompt %q", route, sees, got.PictureTokens, prompt)
			}
		}
	}
}
