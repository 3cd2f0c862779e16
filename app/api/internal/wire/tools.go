package wire

import (
	"encoding/json"
	"fmt"
	"slices"

	"shale/engine/chat"
	"shale/engine/grammar"
)

// Function declares a tool.
type Function struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Parameters  Raw    `json:"parameters"`
	Strict      bool   `json:"strict"`
}

// Tool names the function as field in its error.
func (f Function) Tool(field string) (chat.Tool, error) {
	if f.Name == "" {
		return chat.Tool{}, Invalid(field+".name", "%s has no name. Give each tool one.", field)
	}
	return chat.Tool{Name: f.Name, Description: f.Description, Parameters: json.RawMessage(f.Parameters), Strict: f.Strict}, nil
}

// FunctionTool is a tool as Chat Completions and Ollama declare it.
type FunctionTool struct {
	Type     string   `json:"type"`
	Function Function `json:"function"`
}

// Functions translates a request's field tools.
func Functions(tools []FunctionTool) (all []chat.Tool, err error) {
	for i, t := range tools {
		field := fmt.Sprintf("tools[%d]", i)
		if t.Type != "" && t.Type != "function" {
			return nil, Unsupported(field, fmt.Sprintf("tools of the type %.40q here", t.Type), "Declare it as a function.")
		}
		declared, err := t.Function.Tool(field + ".function")
		if err != nil {
			return nil, err
		}
		all = append(all, declared)
	}
	return all, nil
}

// Choice reads the word of any dialect for whether the model must call a tool.
func Choice(word string, tools []chat.Tool) (c chat.ToolChoice, err error) {
	switch word {
	case "", "auto":
	case "none":
		c.Mode = chat.ChoiceNone
	case "required", "any":
		if c.Mode = chat.ChoiceRequired; len(tools) == 0 {
			err = Invalid("tool_choice", "tool_choice requires a call, but the request has no functions. Declare some in tools.")
		}
	default:
		err = Invalid("tool_choice", "Shale cannot follow the tool_choice %.40q. Leave it out, or name one of the request's functions.", word)
	}
	return c, err
}

// Named is the choice of one tool.
func Named(name string, tools []chat.Tool) (chat.ToolChoice, error) {
	if !slices.ContainsFunc(tools, func(t chat.Tool) bool { return t.Name == name }) {
		return chat.ToolChoice{}, Invalid("tool_choice",
			"tool_choice names %.80q, which is none of the request's functions. Declare it in tools, with a schema.", name)
	}
	return chat.ToolChoice{Mode: chat.ChoiceRequired, Name: name}, nil
}

// Allowed returns the tools that have one of the names.
func Allowed(tools []chat.Tool, names []string) []chat.Tool {
	allowed := make(map[string]bool, len(names))
	for _, name := range names {
		allowed[name] = true
	}
	return slices.DeleteFunc(tools, func(t chat.Tool) bool { return !allowed[t.Name] })
}

// Format is the form that an answer must have.
type Format struct {
	Type   string `json:"type"`
	Schema Raw    `json:"schema"`
	// Chat Completions keeps the schema a level deeper than the other dialects.
	JSONSchema struct {
		Schema Raw `json:"schema"`
	} `json:"json_schema"`
}

// Translate names the format as field in its errors.
func (f Format) Translate(field string) (grammar.Format, error) {
	schema := f.JSONSchema.Schema
	if len(schema) == 0 {
		schema = f.Schema
	}
	switch {
	case f.Type == "" || f.Type == "text":
		return grammar.Format{}, nil
	case f.Type != "json_object" && f.Type != "json_schema":
		return grammar.Format{}, Invalid(field, "There is no format %.40q. Use text, json_object or json_schema.", f.Type)
	case len(schema) > 0:
		return grammar.Format{Schema: json.RawMessage(schema)}, nil
	case f.Type == "json_schema":
		return grammar.Format{}, Invalid(field, "%s has no schema. Send one, or use the type json_object.", field)
	}
	return grammar.Format{JSON: true}, nil
}
