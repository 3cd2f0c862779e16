package chat

import (
	"cmp"
	"strings"

	"shale/engine/chat/format"
	"shale/engine/jsontree"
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

// names returns a conversation as the variables of a template, and the writer of its messages.
func (t *Template) names(c conversation, h *hider) (*jsontree.Value, *turnWriter) {
	// With past thinking in place, each prompt begins with the one before.
	keep := c.arguments.Get("preserve_thinking") == nil || c.arguments.Get("preserve_thinking").Text != "false"
	names := &jsontree.Value{Kind: jsontree.Object}
	names.Set("preserve_thinking", boolValue(keep))
	for _, name := range []string{"clear_thinking", "drop_thinking", "truncate_history_thinking"} { // GLM, DeepSeek, Nemotron
		names.Set(name, boolValue(!keep))
	}
	for _, given := range []*jsontree.Value{c.arguments, t.habits.efforts[c.effort]} {
		for i := 0; given != nil && i < len(given.Keys); i++ {
			names.Set(given.Keys[i], guarded(given.Items[i], h.word))
		}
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
	w := &turnWriter{habits: t.habits, hide: h, called: map[string]string{}}
	turns := make([]*jsontree.Value, len(c.turns))
	for i, turn := range c.turns {
		turns[i] = w.write(turn)
	}
	names.Set("messages", listValue(turns))
	return names, w
}

// turnWriter makes the messages that a template gets.
type turnWriter struct {
	habits
	hide   *hider
	called map[string]string // the tools' names by the ids of the calls so far

	asides  []aside
	openers int // how often the template opens calls in the messages so far
}

func (w *turnWriter) write(t turn) *jsontree.Value {
	out := dict("role", string(t.role))
	m := t.messages[0]
	shownCalls := m.Role == Assistant && len(m.Calls) > 0 && w.calls
	if shownCalls && w.losesAsides && m.Text != "" && len(m.Pictures) == 0 {
		w.asides = append(w.asides, aside{w.hide.text(m.Text), w.openers})
		t.messages = []Message{{Role: Assistant}}
	}
	out.Set("content", w.content(t))
	if m.Role == Assistant && m.Thinking != "" {
		w.addThinking(out, w.hide.text(m.Thinking))
	}
	if shownCalls {
		out.Set("tool_calls", w.callList(m.Calls))
	}
	if t.role == ToolResult {
		out.Set("tool_call_id", textValue(w.hide.word(m.CallID)))
		out.Set("name", textValue(cmp.Or(w.called[m.CallID], "unknown")))
	}
	return out
}

func (w *turnWriter) addThinking(message *jsontree.Value, thinking string) {
	if w.thoughtField != thoughtParts {
		message.Set(w.thoughtField, textValue(thinking))
		return
	}
	content := message.Get("content")
	parts := content.List()
	if content.Text != "" {
		parts = append(parts, part("text", content.Text))
	}
	message.Set("content", listValue(append([]*jsontree.Value{part("thinking", thinking)}, parts...)))
}

// part is a part of a content that holds a text, in a member that is named as its type.
func part(kind, text string) *jsontree.Value {
	p := dict("type", kind)
	p.Set(kind, textValue(text))
	return p
}

func (w *turnWriter) callList(calls []Call) *jsontree.Value {
	items := make([]*jsontree.Value, len(calls))
	for i, c := range calls {
		if i == 0 || w.opensEachCall {
			w.openers++
		}
		w.called[c.ID] = w.hide.word(c.Name)
		arguments := guarded(c.arguments(), w.hide.word)
		if w.textArguments {
			arguments = textValue(arguments.String())
		}
		function := dict("name", w.called[c.ID])
		function.Set("arguments", arguments)
		items[i] = dict("type", "function")
		items[i].Set("id", textValue(w.hide.word(c.ID)))
		items[i].Set("function", function)
	}
	return listValue(items)
}

func (w *turnWriter) content(t turn) *jsontree.Value {
	texts := []string{""} // with a picture between each two
	for i, m := range t.messages {
		own := w.texts(m, t.role)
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
			parts = append(parts, part("text", text))
		}
	}
	return listValue(parts)
}

// texts returns a message's guarded texts around its pictures, with the tags that the template would not write.
func (w *turnWriter) texts(m Message, role Role) []string {
	texts := m.texts()
	for i, text := range texts {
		texts[i] = w.hide.text(text)
	}
	last := &texts[len(texts)-1]
	*last += m.instruction
	switch {
	case m.Role == ToolResult && role == User:
		*last += "\n" + format.ResultTags().Close
		texts[0] = format.ResultTags().Open + "\n" + texts[0]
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
