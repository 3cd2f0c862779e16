package format

import (
	"strings"

	"shale/engine/grammar"
)

const gemmaQuote = `<|"|>`

// gemma is Gemma 4: <|tool_call>call:f{city:<|"|>Oslo<|"|>}<tool_call|>. A key or string that this cannot hold is written
// as in JSON.
var gemma = &Family{
	Name:     "Gemma 4",
	Thinking: Tags{"<|channel>thought", "<channel|>"},
	signs:    []string{"<|tool_call>call:"},
	calls: &spelling{
		call: Tags{"<|tool_call>", "<tool_call|>"}, prefix: "call:", named: []string{""}, next: "<|tool_response>",
		notation: &grammar.Notation{Quote: gemmaQuote, ToJSON: gemmaToJSON},
	},
}

func gemmaToJSON(text string) string {
	var out strings.Builder
	t, l := translator{quote: gemmaQuote}, lookahead{rest: text, end: Ended}
	for piece, ok := t.next(&l); ok; piece, ok = t.next(&l) {
		out.WriteString(piece)
	}
	return out.String()
}
