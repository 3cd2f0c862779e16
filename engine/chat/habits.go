package chat

import (
	"errors"
	"strings"
)

// habits are what a template was seen to accept. They are found by rendering trial conversations, because the many
// edited copies of one model's template differ in just these points.
type habits struct {
	firstSystem bool              // it shows a system message that opens the conversation
	laterSystem bool              // it shows any other system message, and in its place
	effortWords map[Effort]string // the reasoning_effort that it accepts for each effort
}

func learnHabits(s *script) (habits, error) {
	hello := []Message{{Role: User, Text: "Hello"}}
	if _, err := s.run(hello, EffortDefault, ""); err != nil {
		if _, refused := errors.AsType[refusal](err); !refused {
			return habits{}, err
		}
	}
	h := habits{
		firstSystem: showsInOrder(s, System, User),
		laterSystem: showsInOrder(s, System, System, User, Assistant, System, User, System),
		effortWords: map[Effort]string{},
	}
	for effort, words := range map[Effort][]string{
		EffortLow:    {"low", "medium", "high"},
		EffortMedium: {"medium", "high"},
		EffortHigh:   {"high", "xhigh"},
	} {
		for _, word := range words {
			if _, err := s.run(hello, effort, word); err == nil {
				h.effortWords[effort] = word
				break
			}
		}
	}
	return h, nil
}

// showsInOrder reports whether a conversation of these roles renders with every text, each after the one before.
func showsInOrder(s *script, roles ...Role) bool {
	messages := make([]Message, len(roles))
	for i, role := range roles {
		messages[i] = Message{Role: role, Text: "trial-text-" + string(rune('a'+i))}
	}
	rest, err := s.run(messages, EffortDefault, "")
	shown := err == nil
	for i := 0; shown && i < len(messages); i++ {
		_, rest, shown = strings.Cut(rest, messages[i].Text)
	}
	return shown
}

// arrange returns a copy of messages in which the template will neither refuse, drop nor move a system message.
// Opening ones become one. A later one joins the user's turn where it stands: moving it to the top would change the
// start of the prompt, and the whole conversation would be read again.
func (h habits) arrange(messages []Message) []Message {
	arranged := make([]Message, 0, len(messages))
	for next := 0; next < len(messages); {
		turn := messages[next]
		turn.Role = h.roleFor(turn.Role, next == 0)
		texts := []string{turn.Text}
		for next++; next < len(messages) && h.joins(turn.Role, messages[next-1].Role, messages[next].Role); next++ {
			texts = append(texts, messages[next].Text)
		}
		turn.Text = strings.Join(texts, "\n\n")
		arranged = append(arranged, turn)
	}
	return arranged
}

func (h habits) roleFor(role Role, first bool) Role {
	if role != System || h.laterSystem || (first && h.firstSystem) {
		return role
	}
	return User
}

// joins reports whether a message with the role next continues a turn whose latest message had the role last.
func (h habits) joins(turn, last, next Role) bool {
	if h.laterSystem || turn == Assistant {
		return false
	}
	return next == System || (next == User && turn == User && last == System)
}
