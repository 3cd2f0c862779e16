package chat

import (
	"regexp"
	"slices"
	"strings"

	"shale/engine/chat/format"
)

// Abilities is what a model's template says that the model can do.
type Abilities struct {
	// Efforts are those that it tells apart, from the least. EffortOff is among them if its thinking can be turned off, and
	// where that is all, the other is EffortHigh. There are none if every effort gives the same.
	Efforts    []Effort
	Thinks     bool   // it marks its thinking, so that this comes apart from the answer
	CallFormat string // the family whose calls it writes; empty if Shale has to explain a format to it
	Note       string // for whoever loads the model, if something of it is not understood
}

// Abilities returns what the template was seen to support.
func (t *Template) Abilities() Abilities {
	a := t.habits.abilities
	a.Thinks = t.habits.thinks
	a.Efforts = slices.Clone(a.Efforts)
	return a
}

// thoughtParts, as the field of a past turn's thinking, makes it a part of the content.
const thoughtParts = "content"

const (
	trialThought = "trial-thought"
	tagPattern   = `<[^<>\s'"]+>|\[[^\[\]\s'"]+\]|◁[^◁▷\s]+▷`
)

var (
	anyTag       = regexp.MustCompile(tagPattern)
	lastTag      = regexp.MustCompile(`(?:` + tagPattern + `)\s*$`)
	printedPart  = regexp.MustCompile(`['"]thinking['"]`)
	thinkingWord = regexp.MustCompile(`(?i)think|thought|reason`)
)

func (t *Template) learnThinking() {
	h := &t.habits
	shown := t.learnThoughtField()
	tags, thinks := t.thinkingTags(shown)
	if !thinks {
		if shown != "" || h.abilities.Efforts != nil {
			h.abilities.Note = "This model seems to think before it answers, but its chat template does not show how it marks that. " +
				"Its thinking may appear in its answers."
		}
		return
	}
	h.thinks = true
	if tags != h.family.Thinking {
		h.family = h.family.WithThinking(tags)
	}
	joined := trialTurns(User, Assistant, User)
	joined[1] = Message{Role: Assistant, instruction: tags.Open + trialThought + tags.Close + trialB}
	h.splitsThinking = shown != "" || !strings.Contains(t.try(conversation{messages: joined}), trialThought)
}

// learnThoughtField finds where the template takes a past turn's thinking, and returns a prompt that shows some.
func (t *Template) learnThoughtField() (shown string) {
	h := &t.habits
	trials := []conversation{{messages: trialTurns(User, Assistant, User)}, {messages: trialTurns(User, Assistant)}}
	if h.calls {
		trials = append(trials, trialRound(1))
	}
	for _, h.thoughtField = range []string{"reasoning_content", "thinking", "reasoning", thoughtParts} {
		for _, c := range trials {
			c.effort, c.messages[1].Thinking = EffortHigh, trialThought
			// A template that expects a text prints a list of parts as it is.
			text := t.try(c)
			if strings.Contains(text, trialThought) && !printedPart.MatchString(text) {
				return text
			}
		}
	}
	h.thoughtField = "reasoning_content"
	return ""
}

// thinkingTags takes the family's own tags if the template has them. Else it reads them off a past turn, or else looks in
// the source for a pair that speaks of thinking.
func (t *Template) thinkingTags(shown string) (tags format.Tags, found bool) {
	own, source := t.habits.family.Thinking, t.script.source
	before, after, _ := strings.Cut(shown, trialThought)
	closer, _, answered := strings.Cut(after, trialB)
	closer = strings.TrimSpace(closer)
	opener, follows := strings.CutPrefix(before, t.tryEffort(EffortHigh))
	if opener = strings.TrimSpace(opener); !follows || !anyTag.MatchString(opener) {
		opener = strings.TrimSpace(lastTag.FindString(before))
	}
	switch {
	case t.habits.family.Thinks || strings.Contains(after, own.Close):
		return own, true
	case answered && opener != "" && anyTag.MatchString(closer):
		return format.Tags{Open: opener, Close: closer}, true
	case strings.Contains(source, own.Close):
		return own, true
	}
	closing := strings.NewReplacer("START", "END", "start", "end", "BEGIN", "END", "begin", "end")
	for _, tag := range anyTag.FindAllString(source, -1) {
		bracket := string([]rune(tag)[0])
		for _, partner := range []string{strings.Replace(tag, bracket, bracket+"/", 1), closing.Replace(tag)} {
			if thinkingWord.MatchString(tag) && partner != tag && strings.Contains(source, partner) {
				return format.Tags{Open: tag, Close: partner}, true
			}
		}
	}
	return own, false
}

// withThinkingApart moves a think block from the start of a past reply to its Thinking, where a client has sent the two as
// one text. Markers in a text stay text, so the template would otherwise not find the block, and add an empty one.
func (h habits) withThinkingApart(m Message) Message {
	if m.Role != Assistant || !h.splitsThinking || len(m.Pictures) > 0 || !strings.HasPrefix(strings.TrimSpace(m.Text), h.family.Thinking.Open) {
		return m
	}
	thinking, answer, found := h.family.SplitThinking(strings.ToValidUTF8(m.Text, replacement))
	if !found {
		return m
	}
	m.Text = answer
	if !strings.Contains(m.Thinking, thinking) {
		m.Thinking = joinTexts(m.Thinking, thinking)
	}
	return m
}
