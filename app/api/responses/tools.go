package responses

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"shale/app/api/internal/wire"
	"shale/engine/chat"
	"shale/engine/grammar/lark"
	"shale/engine/jsontree"
)

// Models know only functions, so a custom tool, which takes raw text, becomes one with this schema.
const customSchema = `{"type":"object","properties":{"input":{"type":"string","description":"The tool's whole input, as raw text."}},"required":["input"]}`

// heldSchema is the same for one with a grammar, whose pattern takes the place of %s.
const heldSchema = `{"properties":{"input":{"type":"string","pattern":%s}},"required":["input"],"additionalProperties":false}`

type tool struct {
	Type        string   `json:"type"`
	Name        string   `json:"name"`
	Namespace   string   `json:"namespace"` // in a choice
	Description string   `json:"description"`
	Parameters  wire.Raw `json:"parameters"`
	Strict      bool     `json:"strict"`
	Tools       []tool   `json:"tools"` // of a namespace
	Format      struct {
		Syntax     string `json:"syntax"`
		Definition string `json:"definition"`
	} `json:"format"`
}

// origin is how the client knows a tool.
type origin struct {
	namespace, name string
	custom          bool
}

// toolbox holds the tools as the model sees them, and the way back.
type toolbox struct {
	tools   []chat.Tool
	origins map[string]origin
}

// flatName is the one name under which the model knows a tool of a namespace.
func flatName(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return strings.TrimSuffix(namespace, "__") + "__" + name
}

// declare skips the tools that OpenAI runs, such as web search.
func (b *toolbox) declare(field, namespace string, tools []tool) error {
	for i, t := range tools {
		var err error
		switch field := fmt.Sprintf("%s[%d]", field, i); {
		case t.Type == "function" || t.Type == "custom":
			err = b.add(field, namespace, t)
		case t.Type == "namespace" && namespace == "":
			// The first tool carries what the namespace says of them all.
			if len(t.Tools) > 0 && t.Description != "" {
				t.Tools[0].Description = t.Description + "\n\n" + t.Tools[0].Description
			}
			err = b.declare(field+".tools", t.Name, t.Tools)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *toolbox) add(field, namespace string, t tool) error {
	if t.Type == "custom" {
		t.Parameters = wire.Raw(customSchema)
		if f := t.Format; f.Definition != "" {
			t.Description += "\n\nThe input must follow this " + f.Syntax + " grammar:\n" + f.Definition
		}
	}
	declared, err := wire.Function{Name: t.Name, Description: t.Description, Parameters: t.Parameters, Strict: t.Strict}.Tool(field)
	if err != nil {
		return err
	}
	if t.Type == "custom" && t.Format.Definition != "" {
		pattern, err := lark.Pattern(t.Format.Syntax, t.Format.Definition)
		if err != nil {
			return wire.Invalid(field+".format", "The grammar of the tool %.80q cannot be enforced: %v. Change that part, or leave the format out.", t.Name, err)
		}
		declared.Strict, declared.Unseen = true, fmt.Appendf(nil, heldSchema, jsontree.Quote(pattern))
	}
	declared.Name = flatName(namespace, t.Name)
	from := origin{namespace, t.Name, t.Type == "custom"}
	switch before, known := b.origins[declared.Name]; {
	case known && before == from:
		return nil // the history may declare a tool again
	case known:
		return wire.Invalid(field+".name", "Two tools would reach the model as %.80q. Rename one.", declared.Name)
	case b.origins == nil:
		b.origins = map[string]origin{}
	}
	b.origins[declared.Name], b.tools = from, append(b.tools, declared)
	return nil
}

func (b *toolbox) origin(name string) origin { return cmp.Or(b.origins[name], origin{name: name}) }

// customArguments wraps a custom tool's input.
func customArguments(input string) string {
	text, _ := wire.Marshal(input) // a string always encodes
	return `{"input":` + string(text) + "}"
}

// customInput unwraps it. A model that misnames the one argument still means it.
func customInput(arguments string) string {
	var values map[string]wire.Raw
	if json.Unmarshal([]byte(arguments), &values) == nil {
		for name, value := range values {
			if name == "input" || len(values) == 1 {
				return value.Text()
			}
		}
	}
	return arguments
}

// toolChoice is an object, or a word that stands for its type.
type toolChoice struct {
	tool
	Mode string `json:"mode"`
}

func (c *toolChoice) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &c.Type)
	}
	type fields toolChoice
	return json.Unmarshal(data, (*fields)(c))
}

func (c toolChoice) translate(declared []chat.Tool) (tools []chat.Tool, choice chat.ToolChoice, err error) {
	switch tools = declared; c.Type {
	case "function", "custom":
		choice, err = wire.Named(flatName(c.Namespace, c.Name), tools)
	case "allowed_tools":
		var names []string
		for _, t := range c.Tools {
			names = append(names, flatName(t.Namespace, t.Name))
		}
		tools = wire.Allowed(tools, names)
		choice, err = wire.Choice(c.Mode, tools)
	default:
		choice, err = wire.Choice(c.Type, tools)
	}
	return tools, choice, err
}
