package chats

import (
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/renderer/html"
)

func rendered(t *testing.T, document string) string {
	var page strings.Builder
	must(t, goldmark.New(goldmark.WithRendererOptions(html.WithUnsafe())).Convert([]byte(document), &page))
	return page.String()
}

func TestMarkdownHoldsTheWholeChat(t *testing.T) {
	s := Open("testdata/version1")
	c, err := s.Load(sampleID)
	must(t, err)
	page := rendered(t, s.Markdown(c))
	for _, want := range []string{
		"<h1>Colours</h1>", "<p>Answer briefly.</p>", `<img src="data:image/png;base64,iVBOR`, "直す 简体 한글", "<h2>starter-vision</h2>",
		"<summary>Thinking</summary>", "It is <strong>red</strong>.", "The queue is full.", "Cut o",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("got %s, want it to hold %q", page, want)
		}
	}
}

func TestNoTextBreaksTheExport(t *testing.T) {
	for _, text := range []string{"<b>bold</b>", "```\nopen", "## You", "a\n---", "````\n```", "1. one", "![x](http://example.com/x)"} {
		for _, answer := range []string{"fine", "```go\nstopped", "~~~~\n~~~", "```a``` b", "```\nclosed\n```"} {
			turn := Turn{Message: Message{Prompt: text, Pictures: []Picture{{Name: text}}}, Reply: Reply{Thinking: text, Answer: answer}}
			page := rendered(t, Open("").Markdown(Chat{Title: text, System: text, Turns: []Turn{turn, turn}}))
			if strings.Count(page, "<h2>") != 5 || strings.Contains(page, "<b>") || strings.Contains(page, "<img") || strings.Contains(page, "<ol") {
				t.Errorf("%q answered by %q: got %s, want five sections and the text as text", text, answer, page)
			}
		}
	}
}
