package chat

import (
	"strings"

	"shale/engine/jsontree"
	"shale/fault"
)

// toolSet holds, by a tool's name, the types that each of its parameters may have.
type toolSet map[string]map[string]jsontree.Kind

// tool is a Tool that was checked.
type tool struct {
	name, description string
	schema            *jsontree.Value
}

func readTools(o Options) ([]tool, error) {
	tools, names := make([]tool, len(o.Tools)), map[string]bool{}
	for i, t := range o.Tools {
		if !isTagName(t.Name) {
			return nil, fault.New(fault.Invalid, "Tool %d has the name %.80q, which a model cannot write in a call.", i+1, t.Name).
				Fix("Use up to %d letters, digits, dots, dashes and underscores.", maxNameBytes)
		}
		if names[t.Name] {
			return nil, fault.New(fault.Invalid, "Two tools are named %q.", t.Name).Fix("Give each its own name.")
		}
		text := strings.TrimSpace(string(t.Parameters))
		if text == "" || text == "null" {
			text = `{"type": "object", "properties": {}}`
		}
		schema, err := jsontree.Parse(text)
		if err != nil {
			return nil, fault.New(fault.Invalid, "The parameters of the tool %q cannot be read: %w.", t.Name, err).
				Fix("Send a JSON schema.")
		}
		if !schema.Is(jsontree.Object) {
			return nil, fault.New(fault.Invalid, "The parameters of the tool %q are not an object.", t.Name).
				Fix("Send a JSON schema.")
		}
		tools[i], names[t.Name] = tool{t.Name, t.Description, schema}, true
	}
	switch choice := o.ToolChoice; {
	case choice.Mode != ChoiceRequired:
	case len(tools) == 0:
		return nil, fault.New(fault.Invalid, "A tool call is required, but the request has no tools.").
			Fix("Send the tools, or leave the choice to the model.")
	case choice.Name != "" && !names[choice.Name]:
		return nil, fault.New(fault.Invalid, "The tool %.80q is chosen, but is not among the request's tools.", choice.Name).
			Fix("Choose one of them.")
	}
	return tools, nil
}

// isTagName reports whether a name comes back unchanged from every call format.
func isTagName(name string) bool {
	return name != "" && len(name) <= maxNameBytes && strings.Trim(name, " '") == name &&
		strings.ToValidUTF8(name, "") == name &&
		!strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || strings.ContainsRune(`<>"\`, r) })
}

func textValue(text string) *jsontree.Value {
	return &jsontree.Value{Kind: jsontree.String, Text: text}
}

func (t tool) declaration() *jsontree.Value {
	function := &jsontree.Value{
		Kind: jsontree.Object, Keys: []string{"name", "description", "parameters"},
		Items: []*jsontree.Value{textValue(t.name), textValue(t.description), t.schema},
	}
	return &jsontree.Value{
		Kind: jsontree.Object, Keys: []string{"type", "function"}, Items: []*jsontree.Value{textValue("function"), function},
	}
}

// arguments returns a past call's arguments as an object. Clients send back whatever a model once wrote, and a
// refusal would come again on every later turn.
func (c Call) arguments() *jsontree.Value {
	v := parseLoosely(c.Arguments)
	if v.Is(jsontree.String) {
		v = parseLoosely(v.Text)
	}
	if v.Is(jsontree.Object) {
		return v
	}
	if v.Is(jsontree.Null) || strings.TrimSpace(c.Arguments) == "" {
		return &jsontree.Value{Kind: jsontree.Object}
	}
	return &jsontree.Value{Kind: jsontree.Object, Keys: []string{"arguments"}, Items: []*jsontree.Value{textValue(c.Arguments)}}
}
