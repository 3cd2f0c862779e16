package chat

import (
	"cmp"
	"strings"

	"shale/engine/chat/format"
	"shale/engine/jsontree"
	"shale/internal/fault"
)

// conversation is all that a template is told.
type conversation struct {
	messages  []Message
	turns     []turn  // if set, how the messages are grouped
	begun     Message // the start of the reply, which the template does not see
	tools     []tool
	effort    Effort
	arguments *jsontree.Value
}

// readArguments reads the client's names for the template, and the effort that results.
func readArguments(o Options) (*jsontree.Value, Effort, error) {
	arguments, _ := jsontree.Parse(cmp.Or(string(o.TemplateArguments), "null"))
	if !arguments.Is(jsontree.Object | jsontree.Null) {
		return nil, 0, fault.New(fault.Invalid, "The arguments for the chat template are not a JSON object.").
			Fix(`Send one such as {"enable_thinking": false}.`)
	}
	effort, thinks := o.Effort, arguments.Get("enable_thinking")
	if effort == EffortDefault && thinks != nil && thinks.Text == "false" {
		effort = EffortOff
	}
	if word := arguments.Get("reasoning_effort"); effort == EffortDefault && word.Is(jsontree.String) {
		var known bool
		if effort, known = ParseEffort(word.Text); !known {
			return nil, 0, fault.New(fault.Invalid, "The reasoning effort %.40q is unknown.", word.Text).
				Fix("Use none, low, medium or high.")
		}
	}
	return arguments, effort, nil
}

// names returns a conversation as the variables of a template.
func (t *Template) names(c conversation, h *hider) *jsontree.Value {
	// With past thinking in place, each prompt begins with the one before.
	names := &jsontree.Value{Kind: jsontree.Object}
	names.Set("preserve_thinking", boolValue(true))
	if c.arguments != nil {
		for i, key := range c.arguments.Keys {
			// The client may not replace what Shale defines.
			if key != "tools" && key != "reasoning_effort" {
				names.Set(key, guarded(c.arguments.Items[i], h.word))
			}
		}
	}
	if c.effort != EffortDefault {
		names.Set("enable_thinking", boolValue(c.effort != EffortOff))
		names.Set("thinking", names.Get("enable_thinking")) // Granite's and DeepSeek's word
	}
	if word := t.habits.effortWords[c.effort]; word != "" {
		names.Set("reasoning_effort", textValue(word))
	}
	if len(c.tools) > 0 {
		tools := make([]*jsontree.Value, len(c.tools))
		for i, tool := range c.tools {
			tools[i] = guarded(tool.declaration(), h.word)
		}
		names.Set("tools", listValue(tools))
	}
	if c.turns == nil {
		for i, m := range c.messages {
			c.turns = append(c.turns, turn{m.Role, c.messages[i : i+1]})
		}
	}
	w := turnWriter{habits: t.habits, hide: h, called: map[string]string{}}
	turns := make([]*jsontree.Value, len(c.turns))
	for i, turn := range c.turns {
		turns[i] = w.write(turn)
	}
	names.Set("messages", listValue(turns))
	return names
}

// turnWriter makes the messages that a template gets.
type turnWriter struct {
	habits
	hide   *hider
	called map[string]string // the tools' names by the ids of the calls so far
}

func (w turnWriter) write(t turn) *jsontree.Value {
	out := dict("role", string(t.role))
	m := t.messages[0]
	out.Set("content", w.content(t))
	if m.Role == Assistant && m.Thinking != "" {
		out.Set("reasoning_content", textValue(w.hide.text(m.Thinking)))
	}
	if m.Role == Assistant && len(m.Calls) > 0 && w.calls {
		out.Set("tool_calls", w.callList(m.Calls))
	}
	if t.role == ToolResult {
		out.Set("tool_call_id", textValue(w.hide.word(m.CallID)))
		out.Set("name", textValue(w.called[m.CallID]))
	}
	return out
}

func (w turnWriter) callList(calls []Call) *jsontree.Value {
	items := make([]*jsontree.Value, len(calls))
	for i, c := range calls {
		w.called[c.ID] = w.hide.word(c.Name)
		function := dict("name", w.called[c.ID])
		function.Set("arguments", guarded(c.arguments(), w.hide.word))
		items[i] = dict("type", "function")
		items[i].Set("id", textValue(w.hide.word(c.ID)))
		items[i].Set("function", function)
	}
	return listValue(items)
}

func (w turnWriter) content(t turn) *jsontree.Value {
	texts := []string{""} // with a picture between each two
	for i, m := range t.messages {
		own := w.texts(m)
		if i > 0 {
			own[0] = "\n\n" + own[0]
		}
		texts[len(texts)-1] += own[0]
		texts = append(texts, own[1:]...)
	}
	if !w.listsImages || t.role != User {
		texts = []string{strings.Join(texts, w.picture)}
	}
	if len(texts) == 1 && !w.listsOnly {
		return textValue(texts[0])
	}
	var parts []*jsontree.Value
	for i, text := range texts {
		if i > 0 {
			parts = append(parts, dict("type", "image"))
		}
		if text != "" || len(texts) == 1 {
			part := dict("type", "text")
			part.Set("text", textValue(text))
			parts = append(parts, part)
		}
	}
	return listValue(parts)
}

// texts returns a message's guarded texts around its pictures, with the tags that the template would not write.
func (w turnWriter) texts(m Message) []string {
	texts := m.texts()
	for i, text := range texts {
		texts[i] = w.hide.text(text)
	}
	last := &texts[len(texts)-1]
	*last += m.instruction
	switch {
	case m.Role == ToolResult && w.resultRole == User:
		*last += "\n" + w.family.Result.Close
		texts[0] = w.family.Result.Open + "\n" + texts[0]
	case m.Role == Assistant && len(m.Calls) > 0 && !w.calls:
		if m.Text != "" {
			*last += "\n"
		}
		calls := make([]format.Call, len(m.Calls))
		for i, c := range m.Calls {
			calls[i] = format.Call{Name: c.Name, Arguments: c.arguments()}
		}
		*last += w.family.WriteCalls(calls, w.hide.text)
	}
	return texts
}
