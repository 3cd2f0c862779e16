package chat

import (
	"slices"
	"strings"
)

// What stands in for a turn that a template insists on.
const (
	blankReply     = " "
	acknowledgment = "Understood."
)

// linkResults sorts each run of results as their calls were, since most templates show no ids, and then gives both the
// ids that the family knows. A result of no known call takes the place of one that is missing, or else is stray.
func (h habits) linkResults(messages []Message) {
	count := 0
	nextID := func(name string) string {
		count++
		return h.family.CallID(name, count-1)
	}
	var open []Call // of the last reply, with the client's ids, as long as no result answers them
	var ids []string
	for i := range messages {
		m := &messages[i]
		if m.Role != ToolResult {
			orderResults(m.Calls, messages[i+1:])
			open, ids = slices.Clone(m.Calls), nil
			m.Calls = slices.Clone(m.Calls)
			for k := range m.Calls {
				m.Calls[k].ID = nextID(m.Calls[k].Name)
				ids = append(ids, m.Calls[k].ID)
			}
			continue
		}
		if len(open) == 0 {
			m.CallID, m.stray = nextID("unknown"), true
			continue
		}
		k := max(0, slices.IndexFunc(open, func(c Call) bool { return c.ID == m.CallID }))
		m.CallID = ids[k]
		open, ids = slices.Delete(open, k, k+1), slices.Delete(ids, k, k+1)
	}
}

// orderResults sorts the results that messages begin with.
func orderResults(calls []Call, messages []Message) {
	if len(calls) < 2 {
		return
	}
	places := map[string]int{}
	for k, c := range calls {
		places[c.ID] = k - len(calls) // below zero, so that a result of no known call comes last
	}
	slices.SortStableFunc(messages[:countResults(messages)], func(a, b Message) int { return places[a.CallID] - places[b.CallID] })
}

func countResults(messages []Message) (n int) {
	for n < len(messages) && messages[n].Role == ToolResult {
		n++
	}
	return n
}

// joinReplies makes one of replies that follow each other, which many templates refuse or garble.
func joinReplies(messages []Message) (joined []Message) {
	for _, m := range messages {
		if len(joined) == 0 || m.Role != Assistant || joined[len(joined)-1].Role != Assistant {
			joined = append(joined, m)
			continue
		}
		last := &joined[len(joined)-1]
		last.Text = joinTexts(last.Text, m.Text)
		last.Thinking = joinTexts(last.Thinking, m.Thinking)
		last.Calls = slices.Concat(last.Calls, m.Calls)
		for _, p := range m.Pictures {
			p.At += len(last.Text) - len(m.Text)
			last.Pictures = append(slices.Clip(last.Pictures), p)
		}
	}
	return joined
}

func joinTexts(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "\n\n" + b
}

// splitCalls gives each call a reply of its own, with its result after it, for a template that shows only the first.
func splitCalls(messages []Message) (split []Message) {
	for len(messages) > 0 {
		m := messages[0]
		messages = messages[1:]
		for len(m.Calls) > 1 {
			first, rest := m, m.Calls[1:]
			first.Calls = m.Calls[:1]
			split = append(split, first)
			if countResults(messages) > 0 && messages[0].CallID == first.Calls[0].ID {
				split = append(split, messages[0])
				messages = messages[1:]
			}
			m = Message{Role: Assistant, Calls: rest}
		}
		split = append(split, m)
	}
	return split
}

// complete adds the turns without which the template would refuse the others.
func (h habits) complete(turns []turn) (completed []turn) {
	add := func(role Role, text string) {
		completed = append(completed, turn{role, []Message{{Role: role, Text: text}}})
	}
	hasUser := slices.ContainsFunc(turns, func(t turn) bool { return t.role == User })
	owesUser := h.needsUserFirst || (h.needsUser && !hasUser)
	calling := false // the last turn is a call or its result
	for _, t := range turns {
		m := t.messages[0]
		if t.role != System && t.role != User && owesUser {
			add(User, "")
		}
		owesUser = owesUser && t.role == System
		if t.role == User && calling && h.needsReplyToResult {
			add(Assistant, acknowledgment)
		}
		if t.role == Assistant && m.Text == "" && len(m.Calls)+len(m.Pictures) == 0 && h.needsReplyText {
			m.Text = blankReply
			t.messages = []Message{m}
		}
		calling = t.role == ToolResult || (len(m.Calls) > 0 && h.calls)
		completed = append(completed, t)
	}
	if owesUser && h.needsUser {
		add(User, "")
	}
	return completed
}

// aside is what a past reply says before its calls, where the template would drop that or put it elsewhere.
type aside struct {
	text    string
	openers int // how often the template opens calls before it
}

// insertAsides puts each before its calls, of which the prompt opens so many. It counts from the end, since the
// instructions at the start may show a call too.
func (h habits) insertAsides(prompt string, asides []aside, openers int) string {
	if len(asides) == 0 {
		return prompt
	}
	parts := strings.Split(prompt, h.family.CallOpen())
	for _, a := range asides {
		place := max(0, len(parts)-1-openers+a.openers)
		parts[place] += h.family.Aside.Open + a.text + h.family.Aside.Close
	}
	return strings.Join(parts, h.family.CallOpen())
}
