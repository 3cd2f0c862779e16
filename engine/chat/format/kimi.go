package format

import "shale/engine/jsontree"

var kimi = []*Family{kimiK2, kimiK3}

// kimiK2 is <|tool_call_begin|>functions.f:0<|tool_call_argument_begin|>{…}<|tool_call_end|>, in a section. Some of its
// templates write a call's id in the place of its name.
var kimiK2 = &Family{
	Name:     "Kimi K2",
	Thinking: thinkTags,
	callID:   "functions.%s:%d",
	signs:    []string{"<|tool_call_argument_begin|>"},
	calls: &spelling{
		section: Tags{"<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"},
		call:    Tags{"<|tool_call_begin|>", "<|tool_call_end|>"},
		prefix:  "functions.", named: []string{":" + counter + "<|tool_call_argument_begin|>"},
	},
}

func kimiOpen(element string) string  { return "<|open|>" + element + "<|sep|>" }
func kimiClose(element string) string { return "<|close|>" + element + "<|sep|>" }

// kimiK3 writes a message as elements: think, response, and tools if it calls any.
var kimiK3 = &Family{
	Name:        "Kimi K3",
	Thinking:    Tags{kimiOpen("think"), kimiClose("think") + kimiOpen("response")},
	Thinks:      true,
	answerClose: kimiClose("response") + kimiClose("message"),
	signs:       []string{`<|open|>call tool="`},
	calls: &spelling{
		section: Tags{kimiClose("response") + kimiOpen("tools"), kimiClose("tools") + kimiClose("message")},
		call:    Tags{`<|open|>call tool="`, kimiClose("call")}, named: []string{`" index="` + counter + `"<|sep|>`},
		parameters: &parameters{
			open: `<|open|>argument key="`, named: `" type="`, value: Tags{Close: kimiClose("argument")},
			labels: map[jsontree.Kind]string{
				jsontree.String: `string"<|sep|>`, jsontree.Null: `null"<|sep|>`, jsontree.Bool: `boolean"<|sep|>`,
				jsontree.Number: `number"<|sep|>`, jsontree.Array: `array"<|sep|>`, jsontree.Object: `object"<|sep|>`,
			},
		},
	},
}
