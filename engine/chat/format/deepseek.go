package format

import "shale/engine/jsontree"

var deepSeek = []*Family{
	newDSML("DeepSeek V4.1", "｜DSML｜ ", "calls"),
	newDSML("DeepSeek V4", "｜DSML｜", "tool_calls"),
	newDSML("DeepSeek V3.2", "｜DSML｜", "function_calls"),
	deepSeekV31,
}

// newDSML is a generation that writes <｜DSML｜invoke name="f"><｜DSML｜parameter name="city" string="true">Oslo, and so on.
func newDSML(name, mark, section string) *Family {
	const other = `false">`
	return &Family{
		Name:     name,
		Thinking: thinkTags,
		signs:    []string{"<" + mark + section + ">"},
		calls: &spelling{
			section: Tags{"<" + mark + section + ">", "</" + mark + section + ">"},
			call:    Tags{"<" + mark + `invoke name="`, "</" + mark + "invoke>"}, named: []string{`">`}, gap: "\n",
			parameters: &parameters{
				open: "<" + mark + `parameter name="`, named: `" string="`, value: Tags{Close: "</" + mark + "parameter>"},
				labels: map[jsontree.Kind]string{
					jsontree.String: `true">`,
					jsontree.Null:   other, jsontree.Bool: other, jsontree.Number: other, jsontree.Array: other, jsontree.Object: other,
				},
			},
		},
	}
}

// deepSeekV31 has a template that lists no tools. V3 and R1 have its tags too, but put the name after the separator.
var deepSeekV31 = &Family{
	Name:     "DeepSeek V3.1",
	Thinking: thinkTags,
	signs:    []string{"<｜tool▁call▁begin｜>", "<｜tool▁sep｜>{"},
	calls: &spelling{
		section: Tags{"<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"},
		call:    Tags{"<｜tool▁call▁begin｜>", "<｜tool▁call▁end｜>"}, named: []string{"<｜tool▁sep｜>"},
	},
}
