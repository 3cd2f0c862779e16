package chat

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
	abilities Abilities
	family    *format.Family

	listsOnly   bool   // it shows content only as a list of parts
	picture     string // what it writes for a picture
	listsImages bool   // it takes a picture as a part of a user's content
	firstSystem bool   // it shows a system message that opens the conversation
	laterSystem bool   // it shows any other system message, and in its place

	// Without these it refuses a conversation, or drops a part of it.
	needsTurnTaking    bool // a reply between two messages of the user
	needsUser          bool // a message of the user
	needsUserFirst     bool // one before the first reply
	needsReplyText     bool // a text in a reply without calls
	needsReplyToResult bool // a reply between a tool's result and the user
	needsCallFirst     bool // a call before each result

	thinks         bool // and its family has the right tags for that
	efforts        effortNames
	thoughtField   string // of a message, for its thinking
	splitsThinking bool   // it keeps a past turn's thinking apart from its answer, or drops it

	tools         bool          // it shows tools, and its family's calls can be parsed
	untold        map[lead]bool // it does not say how to call, which the model needs
	calls         bool          // it shows past calls
	textArguments bool          // it takes their arguments as a text
	oneCall       bool          // it shows only the first of a reply
	losesAsides   bool          // it does not keep a reply's text before its calls
	opensEachCall bool          // it writes the family's CallOpen for each call, not once for a reply
	resultRole    Role          // of a tool's result; User where it has no such role

	turnEnds  []string     // the tokens that follow a turn's text
	leadTurns map[lead]int // how many turns end before the first user's. A template may add some of its own.
}

// lead is what a conversation holds before its first user message.
type lead struct{ system, tools bool }

// The texts of trial conversations.
const (
	trialA, trialB, trialC = "trial-text-a", "trial-text-b", "trial-text-c"
	trialTool, trialValue  = "trial_tool", "trial-value"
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

// trialRound is a question, a reply that makes so many calls, their results, and then turns of these roles.
func trialRound(calls int, then ...Role) conversation {
	roles := slices.Concat([]Role{User, Assistant}, slices.Repeat([]Role{ToolResult}, calls), then)
	c := conversation{messages: trialTurns(roles...), tools: trialTools()}
	c.messages[1].Text = ""
	for i := range calls {
		c.messages[1].Calls = append(c.messages[1].Calls, Call{Name: trialTool, Arguments: fmt.Sprintf(`{"a": "%s%d"}`, trialValue, i)})
	}
	return c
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
	c.messages = slices.Clone(c.messages)
	t.habits.linkResults(c.messages)
	text, err := t.run(context.Background(), c, t.newHider())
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
	text, err := t.trial(conversation{messages: trialTurns(User)})
	if !strings.Contains(text, trialA) {
		h.listsOnly = true
		h.listsOnly = t.shows(User)
	}
	if _, refused := errors.AsType[pyjinja.Refusal](err); err != nil && !refused && !h.listsOnly {
		return err
	}
	h.firstSystem = t.shows(System, User)
	h.laterSystem = t.shows(System, System, User, Assistant, System, User, System)
	t.learnPictures()
	t.learnTools()
	t.learnNeeds()
	t.learnEfforts()
	t.learnThinking()
	t.learnTurnEnds()
	return t.trialErr
}

func (t *Template) learnNeeds() {
	h := &t.habits
	if !t.shows(User, Assistant, User) {
		return // nothing would help
	}
	h.needsTurnTaking = !t.shows(User, User)
	h.needsUser = t.try(conversation{messages: trialTurns(Assistant)}) == ""
	h.needsUserFirst = !t.shows(Assistant, User)
	h.needsReplyText = t.try(conversation{messages: []Message{{Role: User, Text: trialA}, {Role: Assistant}, {Role: User, Text: trialC}}}) == ""
	if h.resultRole != User {
		h.needsReplyToResult = t.try(trialRound(1, User)) == ""
		h.needsCallFirst = h.needsReplyToResult || !t.shows(User, Assistant, h.resultRole) || !t.shows(User, h.resultRole)
	}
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
	h := &t.habits
	offer := func(roles ...Role) string {
		return t.try(conversation{messages: trialTurns(roles...), tools: trialTools()})
	}
	h.calls = true
	round := t.try(trialRound(1))
	if round == "" || strings.Contains(round, "{'a': ") { // which is how Python prints an object
		h.textArguments = true
		round = t.try(trialRound(1))
	}
	family, known := format.Detect(offer(User) + round)
	if !known {
		h.calls, h.resultRole = false, User
		return
	}
	h.family, h.abilities.CallFormat = family, family.Name
	h.tools = strings.Contains(offer(User), trialTool)
	_, told := format.Detect(offer(User))
	_, toldBesideSystem := format.Detect(offer(System, User))
	h.untold = map[lead]bool{{false, true}: family.AlwaysTold && !told, {true, true}: family.AlwaysTold && !toldBesideSystem}

	round = t.try(trialRound(1))
	h.calls = strings.Contains(round, trialValue)
	switch own := Role(family.ResultRole); {
	case !strings.Contains(round, trialC):
		h.resultRole = User
	case own != "" && strings.Contains(t.try(conversation{messages: trialTurns(User, Assistant, own)}), trialC):
		h.resultRole = own // Granite 3's template prints any role, and the model knows this one
	}
	if h.calls {
		t.learnCalls(round)
	}
}

// learnCalls finds what becomes of a reply that is more than one call. round is a prompt with just that.
func (t *Template) learnCalls(round string) {
	h := &t.habits
	two, opener := t.try(trialRound(2)), h.family.CallOpen()
	h.oneCall = !strings.Contains(two, trialValue+"1")
	h.opensEachCall = strings.Count(two, opener) > strings.Count(round, opener)

	spoken := trialRound(1, Assistant, User)
	spoken.messages[1].Text = trialB
	before, _, shown := strings.Cut(t.try(spoken), trialValue)
	h.losesAsides = shown && !strings.Contains(before, trialB) && strings.Contains(before, opener)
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
