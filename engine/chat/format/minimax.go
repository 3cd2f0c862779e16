package format

// miniMax is MiniMax M2: <invoke name="f"><parameter name="city">Oslo</parameter></invoke>, in a section.
var miniMax = &Family{
	Name:     "MiniMax M2",
	Thinking: thinkTags,
	padding:  "\n\n",
	signs:    []string{"<minimax:tool_call>"},
	calls: &spelling{
		section: Tags{"<minimax:tool_call>", "</minimax:tool_call>"},
		call:    Tags{`<invoke name="`, "</invoke>"}, named: []string{`">`}, gap: "\n",
		parameters: &parameters{open: `<parameter name="`, named: `">`, value: Tags{Close: "</parameter>"}},
	},
}
