package format

// glm is <tool_call>f<arg_key>city</arg_key><arg_value>Oslo</arg_value></tool_call>. Before 4.7, each tag has its line.
var glm = []*Family{newGLM("GLM 4.5", "\n"), newGLM("GLM 4.7", "")}

func newGLM(name, gap string) *Family {
	return &Family{
		Name:     name,
		Thinking: thinkTags,
		signs:    []string{callOpen, "</arg_key>" + gap + "<arg_value>"},
		calls: &spelling{
			call: Tags{callOpen, callClose}, named: []string{""}, gap: gap, next: "<|observation|>",
			parameters: &parameters{open: "<arg_key>", named: "</arg_key>", value: Tags{"<arg_value>", "</arg_value>"}},
		},
	}
}
