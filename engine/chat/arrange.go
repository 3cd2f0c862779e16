package chat

import (
	"slices"
	"strings"
	"unicode/utf8"

	"shale/internal/fault"
)

// pictureNote stands for a picture that the model cannot see. Refusing it would fail every later turn too.
const pictureNote = "[A picture was left out here: this model cannot see pictures.]"

func checkMessages(messages []Message, vision bool) error {
	if len(messages) == 0 {
		return fault.New(fault.Invalid, "The conversation has no messages.").Fix("Send at least one.")
	}
	for i, m := range messages {
		if !slices.Contains([]Role{System, User, Assistant, ToolResult}, m.Role) {
			return fault.New(fault.Invalid, "Message %d has the unknown role %q.", i+1, m.Role).
				Fix("Use system, user, assistant or tool.")
		}
		from := 0
		for _, p := range m.Pictures {
			if p.At < from || p.At > len(m.Text) || (p.At < len(m.Text) && !utf8.RuneStart(m.Text[p.At])) || len(p.Data) == 0 {
				return fault.New(fault.Invalid, "Message %d has a picture that is empty or has no place in its text.", i+1).
					Fix("Send the picture again.")
			}
			from = p.At
		}
	}
	// A user's picture that comes with a tool's result is how Chat Completions clients pass on a screenshot.
	last := len(messages) - 1
	if m := messages[last]; !vision && m.Role == User && len(m.Pictures) > 0 && (last == 0 || messages[last-1].Role != ToolResult) {
		return fault.New(fault.Invalid, "The message holds a picture, but the loaded model cannot see pictures.").
			Fix("Load a model that can, with pictures turned on, or send only text.")
	}
	return nil
}

// splitBegunReply takes off the last message if the reply is to continue it.
func splitBegunReply(messages []Message, o Options) (history []Message, begun Message, err error) {
	history, begun = messages[:len(messages)-1], messages[len(messages)-1]
	if !o.Continue || begun.Role != Assistant || len(history) == 0 || len(begun.Calls)+len(begun.Pictures) > 0 {
		return messages, Message{}, nil
	}
	if begun.Text != "" && (!o.Format.Free() || o.ToolChoice.Mode == ChoiceRequired) {
		err = fault.New(fault.Invalid, "A reply that is already begun cannot be held to a format or a tool.").
			Fix("Leave out the last assistant message.")
	}
	return history, begun, err
}

// withoutPictures puts a note in the place of each picture.
func withoutPictures(m Message) Message {
	if len(m.Pictures) > 0 {
		m.Text, m.Pictures = strings.Join(m.texts(), pictureNote), nil
	}
	return m
}

// texts returns the text before, between and after the pictures.
func (m Message) texts() []string {
	places := make([]int, len(m.Pictures))
	for i, p := range m.Pictures {
		places[i] = p.At
	}
	return splitAt(m.Text, places)
}

// instruct adds to the system message what the template would not say of the tools.
func (h habits) instruct(messages []Message, tools []tool) []Message {
	opening := 0
	for opening < len(messages) && messages[opening].Role == System {
		opening++
	}
	if len(tools) == 0 || (h.tools && !h.untold[lead{opening > 0, true}]) {
		return messages
	}
	var text strings.Builder
	if !h.tools {
		text.WriteString("You can call these tools:\n")
		for _, t := range tools {
			text.WriteString(t.declaration().Get("function").String() + "\n")
		}
		text.WriteString("\n")
	}
	return slices.Insert(messages, opening, Message{Role: System, Text: text.String(), instruction: h.family.Instruction()})
}

// turn is messages that the template gets as one.
type turn struct {
	role     Role
	messages []Message
}

// arrange groups messages so that the template will neither refuse, drop nor move one. Opening system messages
// become one. A later one joins the user's turn where it stands: moving it to the top would change the start of the
// prompt, and the whole conversation would be read again.
func (h habits) arrange(messages []Message) []turn {
	turns := make([]turn, 0, len(messages))
	for next := 0; next < len(messages); {
		first := next
		role := h.roleFor(messages[first], first == 0)
		for next++; next < len(messages) && h.joins(role, messages[next-1], messages[next]); {
			next++
		}
		turns = append(turns, turn{role, messages[first:next]})
	}
	return turns
}

func (h habits) roleFor(m Message, first bool) Role {
	switch {
	case m.stray && h.needsCallFirst:
		return User
	case m.Role == ToolResult:
		return h.resultRole
	case m.Role == System && !h.laterSystem && (!first || !h.firstSystem):
		return User
	}
	return m.Role
}

// joins reports whether next continues a turn of this role, whose latest message is last.
func (h habits) joins(role Role, last, next Message) bool {
	if role == System {
		return next.Role == System && (!h.laterSystem || next.instruction != "")
	}
	return role == User && h.roleFor(next, false) == User && (last.Role != User || next.Role != User || h.needsTurnTaking)
}
