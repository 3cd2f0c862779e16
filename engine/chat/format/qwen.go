package format

import (
	"strings"
	"sync"

	"shale/engine/grammar"
	"shale/engine/jsontree"
)

const (
	functionOpen   = "<function="
	functionClose  = "</function>"
	parameterOpen  = "<parameter="
	parameterClose = "</parameter>"
)

// qwenThinking is also how many models of other families think.
var qwenThinking = Tags{"<think>", "</think>"}

// qwen is Qwen3-Coder and later, and Nemotron 3: <function=name> and <parameter=name> within <tool_call>. It is not
// XML, and has no escapes. A value that the tags cannot hold is written in a call of JSON, which these models know too.
var qwen = &Family{
	Thinking: qwenThinking,
	Result:   hermesResult,
	Instruction: "To call a tool, write:\n" + callOpen + "\n" + functionOpen + "tool_name>\n" + parameterOpen +
		"parameter_name>\nits value\n" + parameterClose + "\n" + functionClose + "\n" + callClose,
	shownIn: func(text string) bool {
		return strings.Contains(text, callOpen) && strings.Contains(text, functionOpen) && strings.Contains(text, parameterOpen)
	},
	writeCalls: func(calls []Call, hide func(string) string) string { return writeWrapped(calls, hide, writeTagged) },
	rules:      qwenRules,
	open:       openToolCall,
	tags:       toolCallTags,
}

func writeTagged(c Call) string {
	var text strings.Builder
	for i, v := range c.Arguments.Items {
		value := v.Text
		if !v.Is(jsontree.String) {
			value = v.String()
		}
		text.WriteString(parameterOpen + c.Arguments.Keys[i] + ">\n" + value + "\n" + parameterClose + "\n")
	}
	return functionOpen + c.Name + ">\n" + text.String() + functionClose
}

func qwenRules(c *grammar.Compiler, tools []*tool, most int) (callRules, error) {
	var calls []*grammar.Rule
	for _, t := range tools {
		arguments, err := c.Tagged(t.arguments, qwenTagging())
		if err != nil {
			return callRules{}, t.refusal(err)
		}
		calls = append(calls, grammar.Sequence(grammar.Literal(t.Name+">\n"), arguments))
	}
	tagged := grammar.Sequence(grammar.Literal(functionOpen), grammar.Choice(calls...), grammar.Literal(functionClose))
	rules := looseJSONRules(tools, most)
	rules.forced = wrappedRule(grammar.Choice(tagged, jsonCallRule(tools, false)), most)
	rules.opener = grammar.Choice(rules.opener, grammar.Literal(functionOpen))
	rules.opened = grammar.Choice(rules.opened, tagged, grammar.Sequence(wrapperRule(), grammar.Gap(), tagged))
	return rules, nil
}

var qwenTagging = sync.OnceValue(func() grammar.Tagging {
	return grammar.Tagging{
		Open: parameterOpen, Between: ">\n", Close: "\n" + parameterClose + "\n",
		Names: grammar.Scan(false,
			func(_ bool, b byte) (begun, ok bool) { return true, b >= ' ' && b != '<' && b != '>' },
			func(begun bool) bool { return begun }),
		Strings: grammar.Scan(newValueScanner(),
			func(s valueScanner, b byte) (valueScanner, bool) {
				s, ends := s.after(b)
				return s, !ends
			},
			valueScanner.mayEnd),
	}
})

// valueEnd is what ends a value under a grammar, with the first byte of the next tag.
const valueEnd = "\n" + parameterClose + "\n<"

// valueScanner finds the end of a value that a grammar holds to its form. The grammar and the parser share it, so they
// agree. A call that stands in the value, as in a text about calls, is passed over.
type valueScanner struct {
	stage valueStage
	tail  string // the longest end of the text that begins a tag
}

type valueStage uint8

const (
	outsideCall valueStage = iota
	inFunctionLine
	afterFunctionLine
	insideCall
)

func newValueScanner() valueScanner { return valueScanner{tail: "\n"} }

func (s valueScanner) after(b byte) (next valueScanner, ends bool) {
	const firstParameter = "\n" + parameterOpen
	text := s.tail + string([]byte{b})
	switch {
	case s.stage == insideCall:
		if strings.HasSuffix(text, functionClose) {
			s.stage = outsideCall
		}
	case text == valueEnd:
		return s, true
	case strings.HasSuffix(text, functionOpen):
		s.stage = inFunctionLine
	case s.stage == inFunctionLine && b == '\n':
		s.stage = afterFunctionLine
	case s.stage == afterFunctionLine && text == firstParameter:
		s.stage = insideCall
	case s.stage == afterFunctionLine && !strings.HasPrefix(firstParameter, text):
		s.stage = outsideCall
	}
	s.tail = text[min(Unfinished(text, valueEnd), Unfinished(text, firstParameter), Unfinished(text, functionOpen), Unfinished(text, functionClose)):]
	return s, false
}

// mayEnd reports whether the value would be read to end here, and no sooner, if its closing tag came next.
func (s valueScanner) mayEnd() bool {
	for i := range len(valueEnd) {
		var ends bool
		s, ends = s.after(valueEnd[i])
		if ends {
			return i == len(valueEnd)-1
		}
	}
	return false
}
