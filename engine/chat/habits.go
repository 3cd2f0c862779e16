package chat

import (
	"context"
	"errors"
	"strings"

	"shale/engine/chat/format"
	"shale/engine/chat/internal/pyjinja"
	"shale/engine/jsontree"
	"shale/internal/fault"
)

// plainPicture stands for a picture where the template has no way of its own.
const plainPicture = "<image>"

// habits are what a template was seen to do. They are found by rendering trial conversations, because the many
// edited copies of one model's template differ in just these points.
type habits struct {
	listsOnly   bool              // it shows content only as a list of parts
	picture     string            // what it writes for a picture
	listsImages bool              // it takes a picture as a part of a user's content
	firstSystem bool              // it shows a system message that opens the conversation
	laterSystem bool              // it shows any other system message, and in its place
	effortWords map[Effort]string // the reasoning_effort that it accepts for each effort

	family         *format.Family
	splitsThinking bool // it keeps a past turn's thinking apart from its answer, or drops it

	tools      bool // it shows tools, and asks for calls in a format that can be parsed
	instructs  bool // it says how to call, even beside the client's system message
	calls      bool // it shows past calls
	resultRole Role // of a tool's result; User where it has no such role

	turnEnds  []string     // the tokens that follow a turn's text
	leadTurns map[lead]int // how many turns end before the first user's. A template may add some of its own.
}

// lead is what a conversation holds before its first user message.
type lead struct{ system, tools bool }

// The texts of trial conversations.
const (
	trialA, trialB, trialC = "trial-text-a", "trial-text-b", "trial-text-c"
	trialTool, trialValue  = "trial_tool", "trial-value"
	trialID                = "trial0001" // Mistral's templates insist on nine characters
)

func trialTools() []tool {
	schema, _ := jsontree.Parse(`{"type": "object", "properties": {"a": {"type": "string", "description": "A."}}, "required": ["a"]}`)
	return []tool{{name: trialTool, description: "A trial.", schema: schema}}
}

func trialTurns(roles ...Role) []Message {
	messages := make([]Message, len(roles))
	for i, role := range roles {
		messages[i] = Message{Role: role, Text: "trial-text-" + string(rune('a'+i))}
	}
	return messages
}

// try renders a conversation with the habits known so far. It gives no text where the template fails.
func (t *Template) try(c conversation) string {
	text, _ := t.trial(c)
	return strings.ReplaceAll(text, string(firstSeam), "")
}

// trial runs no more conversations once one has reached a limit, or has found no renderer.
func (t *Template) trial(c conversation) (string, error) {
	if t.trialErr != nil {
		return "", t.trialErr
	}
	text, err := t.script.run(context.Background(), t.names(c, t.newHider()), string(firstSeam))
	if _, overran := errors.AsType[overrun](err); overran || errors.Is(err, fault.Runtime) {
		t.trialErr = err
	}
	return text, err
}

// shows reports whether a conversation of these roles renders with every text, each after the one before.
func (t *Template) shows(roles ...Role) bool {
	messages := trialTurns(roles...)
	rest, shown := t.try(conversation{messages: messages}), true
	for i := 0; shown && i < len(messages); i++ {
		_, rest, shown = strings.Cut(rest, messages[i].Text)
	}
	return shown
}

func (t *Template) learnHabits() error {
	h := &t.habits
	h.family, h.resultRole = format.Default(), ToolResult
	hello := conversation{messages: trialTurns(User)}
	text, err := t.trial(hello)
	if !strings.Contains(text, trialA) {
		h.listsOnly = true
		h.listsOnly = t.shows(User)
	}
	if _, refused := errors.AsType[pyjinja.Refusal](err); err != nil && !refused && !h.listsOnly {
		return err
	}
	h.firstSystem = t.shows(System, User)
	h.laterSystem = t.shows(System, System, User, Assistant, System, User, System)
	h.effortWords = map[Effort]string{}
	for effort, words := range map[Effort][]string{
		EffortLow:    {"low", "medium", "high"},
		EffortMedium: {"medium", "high"},
		EffortHigh:   {"high", "xhigh"},
	} {
		hello.effort = effort
		for _, word := range words {
			if h.effortWords[effort] = word; t.try(hello) != "" {
				break
			}
			delete(h.effortWords, effort)
		}
	}
	t.learnPictures()
	t.learnTools()
	t.learnThinking()
	t.learnTurnEnds()
	return t.trialErr
}

func (t *Template) learnPictures() {
	h := &t.habits
	h.listsImages = true
	text := t.try(conversation{messages: []Message{{Role: User, Text: trialA + trialB, Pictures: []Picture{{At: len(trialA)}}}}})
	_, text, _ = strings.Cut(text, trialA)
	text, _, found := strings.Cut(text, trialB)
	// What begins with a token cannot be forged: that token is cut wherever a client spells it.
	if h.picture = strings.TrimSpace(text); !found || (t.markers.tokenAt(h.picture) == "" && h.picture != plainPicture) {
		h.picture, h.listsImages = plainPicture, false
	}
}

func (t *Template) learnTools() {
	h, tools := &t.habits, trialTools()
	offered := t.try(conversation{messages: trialTurns(User), tools: tools})
	h.family, h.tools = format.Detect(offered)
	if h.tools = h.tools && strings.Contains(offered, trialTool); !h.tools {
		h.family, h.resultRole = format.Default(), User
		return
	}
	_, h.instructs = format.Detect(t.try(conversation{messages: trialTurns(System, User), tools: tools}))
	round := conversation{messages: trialTurns(User, Assistant, ToolResult), tools: tools}
	round.messages[1].Calls = []Call{{ID: trialID, Name: trialTool, Arguments: `{"a": "` + trialValue + `"}`}}
	round.messages[2].CallID = trialID
	h.calls = true
	text := t.try(round)
	h.calls = strings.Contains(text, trialValue)
	switch own := Role(h.family.ResultRole); {
	case !strings.Contains(text, trialC):
		h.resultRole = User
	case own != "" && strings.Contains(t.try(conversation{messages: trialTurns(User, Assistant, own)}), trialC):
		h.resultRole = own // Granite 3's template prints any role, and the model knows this one
	}
}

func (t *Template) learnThinking() {
	h := &t.habits
	tags := h.family.Thinking
	if !strings.Contains(t.script.source, tags.Close) {
		return
	}
	const trialThought = "trial-thought"
	apart, joined := trialTurns(User, Assistant, User), trialTurns(User, Assistant, User)
	apart[1].Thinking = trialThought
	joined[1] = Message{Role: Assistant, instruction: tags.Open + trialThought + tags.Close + trialB}
	h.splitsThinking = strings.Contains(t.try(conversation{messages: apart}), trialThought) ||
		!strings.Contains(t.try(conversation{messages: joined}), trialThought)
}

func (t *Template) learnTurnEnds() {
	h := &t.habits
	text := t.try(conversation{messages: trialTurns(User, Assistant, User)})
	for _, said := range []string{trialA, trialB} {
		_, rest, _ := strings.Cut(text, said)
		if token := t.markers.tokenAt(strings.TrimLeft(rest, spaces)); token != "" {
			h.turnEnds = append(h.turnEnds, token)
		}
	}
	h.leadTurns = map[lead]int{}
	for _, l := range []lead{{false, false}, {false, true}, {true, false}, {true, true}} {
		c := conversation{messages: []Message{{Role: User, Text: trialC}}}
		if l.system {
			c.messages = append(trialTurns(System), c.messages...)
		}
		if l.tools {
			c.tools = trialTools()
		}
		before, _, _ := strings.Cut(t.try(c), trialC)
		h.leadTurns[l] = len(t.turnEndsIn(before))
	}
}
