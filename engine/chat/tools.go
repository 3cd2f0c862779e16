package chat

import (
	"strings"

	"shale/engine/chat/format"
	"shale/engine/jsontree"
	"shale/internal/fault"
	"shale/internal/units"
)

// The limits of one request. They are checked before any schema is read.
const (
	maxTools       = 1024
	maxSchemaBytes = 2 * units.MiB // of the tools and the response format together
)

// noArguments is the schema of a tool that declares none.
const noArguments = `{"type": "object", "properties": {}}`

// tool is a Tool that was checked.
type tool struct {
	name, description string
	schema            *jsontree.Value // that the model reads
	held              *jsontree.Value // that its calls are held to
	strict            bool
}

func checkSchemaSizes(o Options) error {
	if len(o.Tools) > maxTools {
		return fault.New(fault.Invalid, "The request has %s tools, and the limit is %s.", units.Count(len(o.Tools)), units.Count(maxTools)).
			Fix("Send fewer.")
	}
	bytes := len(o.Format.Schema)
	for _, t := range o.Tools {
		bytes += len(t.Parameters) + len(t.Unseen)
	}
	if bytes > maxSchemaBytes {
		return fault.New(fault.Invalid, "The request's schemas are larger than %s together.", units.Bytes(maxSchemaBytes)).
			Fix("Send fewer tools, or smaller schemas.")
	}
	return nil
}

func readTools(o Options) ([]tool, error) {
	if err := checkSchemaSizes(o); err != nil {
		return nil, err
	}
	tools, names := make([]tool, len(o.Tools)), map[string]bool{}
	for i, t := range o.Tools {
		if !isTagName(t.Name) {
			return nil, fault.New(fault.Invalid, "Tool %d has the name %.80q, which a model cannot write in a call.", i+1, t.Name).
				Fix("Use up to %d letters, digits, dots, dashes and underscores.", format.MaxNameBytes)
		}
		if names[t.Name] {
			return nil, fault.New(fault.Invalid, "Two tools are named %q.", t.Name).Fix("Give each its own name.")
		}
		var err error
		if tools[i], err = readTool(t); err != nil {
			return nil, err
		}
		names[t.Name] = true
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

func readTool(t Tool) (read tool, err error) {
	shown, held := strings.TrimSpace(string(t.Parameters)), string(t.Unseen)
	if shown == "" || shown == "null" {
		shown, held = noArguments, `{"additionalProperties": false}`
	}
	read = tool{name: t.Name, description: t.Description, strict: t.Strict}
	read.schema, err = readSchema(t.Name, shown)
	read.held = read.schema
	if err == nil && held != "" {
		read.held, err = readSchema(t.Name, held)
	}
	return read, err
}

func readSchema(toolName, text string) (*jsontree.Value, error) {
	schema, err := jsontree.Parse(text)
	if err != nil {
		return nil, fault.New(fault.Invalid, "The parameters of the tool %q cannot be read: %w.", toolName, err).Fix("Send a JSON schema.")
	}
	if !schema.Is(jsontree.Object) {
		return nil, fault.New(fault.Invalid, "The parameters of the tool %q are not an object.", toolName).Fix("Send a JSON schema.")
	}
	return schema, nil
}

// replyRequest says what the tools and options let a reply be.
func replyRequest(tools []tool, o Options) format.Request {
	choice := o.ToolChoice
	r := format.Request{Answer: o.Format, Required: choice.Mode == ChoiceRequired, Banned: choice.Mode == ChoiceNone && len(tools) > 0}
	named := r.Required && choice.Name != ""
	r.OneCall = o.SingleCall || named
	for _, t := range tools {
		if r.Banned || (named && t.name != choice.Name) {
			continue
		}
		r.Tools = append(r.Tools, format.Tool{Name: t.name, Schema: t.held, Strict: t.strict})
	}
	return r
}

// isTagName reports whether a name comes back unchanged from every call format.
func isTagName(name string) bool {
	return name != "" && len(name) <= format.MaxNameBytes && strings.Trim(name, " '") == name &&
		strings.ToValidUTF8(name, "") == name &&
		!strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || strings.ContainsRune(`<>"\`, r) })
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
	v := format.ParseLoosely(c.Arguments)
	if v.Is(jsontree.String) {
		v = format.ParseLoosely(v.Text)
	}
	if v.Is(jsontree.Object) {
		return v
	}
	if v.Is(jsontree.Null) || strings.TrimSpace(c.Arguments) == "" {
		return &jsontree.Value{Kind: jsontree.Object}
	}
	return &jsontree.Value{Kind: jsontree.Object, Keys: []string{"arguments"}, Items: []*jsontree.Value{textValue(c.Arguments)}}
}
