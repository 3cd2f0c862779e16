package gui

import (
	"fmt"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/engine"
	"shale/gui/chats"
	"shale/gui/look"
	"shale/gui/monitor"
	"shale/gui/prose"
	"shale/internal/units"
)

// turn shows one message of the user with the model's reply.
type turn struct {
	content *look.Box
	state   replyState
	around  turnSetting

	leftOut           *look.Box // says that the model does not get the turns above
	asked             *asked
	thinking, answer  *prose.View
	toAnswer          []fyne.CanvasObject // from content down to answer
	fold              *look.Button
	foldRow, thought  *look.Box
	wait, pill        *look.Box
	waitText          *look.Label
	pillText          *look.Label
	reading           *look.Meter
	failure           *faultCard
	retry             *look.Button // in the failure
	full              *fullCard
	footer            *look.Box
	arrows            *arrows
	copy, again, goOn *look.Button
	facts             *look.Label
}

// turnSetting is what a turn shows beside its reply's own state.
type turnSetting struct {
	last, busy        bool
	firstSeen         bool // the model gets none of the turns before it
	hasOlder          bool // the model gets some
	messages, replies chats.Steps
	model             string // the name of the one that answered
	encoding          int    // pictures that are being read for it
	larger            int    // as largerContext gives it
}

// turnActions are what a turn leaves to the chat.
type turnActions struct {
	onAgain, onContinue, onEdit         func()
	onLeaveOut, onIncludeAll, onEnlarge func()
	onVersion                           func(version int)
	onFile                              func(chats.File)
	onFoldMessage, onFoldThinking       func(unfolded bool)
}

// newTurn shows pictures, which may be nil, above the message.
func newTurn(m chats.Message, pictures *look.Box, selection *prose.Selection, actions turnActions) *turn {
	t := &turn{
		asked:    newAsked(m, pictures, selection, actions),
		thinking: prose.NewMarkdown(detailStyle()).Selectable(selection),
		answer:   prose.NewMarkdown(look.Style{}).Selectable(selection),
		waitText: look.NewLabel("", detailStyle()),
		pillText: look.NewLabel("", look.Style{Size: 13, Color: theme.ColorNamePrimary}),
		reading:  look.NewMeter(),
		full:     newFullCard(actions.onLeaveOut, actions.onEnlarge, actions.onEdit),
		arrows:   newArrows(actions.onVersion),
		facts:    look.NewLabel("", look.Small()),
		retry:    look.NewButton(look.Outlined, "Try again", theme.ViewRefreshIcon(), actions.onAgain),
		again:    look.NewSmallButton("Answer again", theme.ViewRefreshIcon(), actions.onAgain),
		goOn:     look.NewSmallButton("Continue", theme.MediaPlayIcon(), actions.onContinue),
	}
	t.leftOut = look.Row(8, look.Grow(look.NewLabel("The model no longer gets the messages above.", look.Small())),
		look.NewSmallButton("Include them again", nil, actions.onIncludeAll)).Pad(12, 2).Paint("", look.Line, 8)
	t.fold = look.NewSmallButton("Thinking", theme.MenuExpandIcon(), func() { actions.onFoldThinking(!t.thought.Visible()) })
	t.foldRow = look.Row(0, t.fold)
	t.thought = look.Row(12, look.Rule().Wide(2), look.Grow(t.thinking)).Stretch().Pad(12, 0)
	t.pill = look.Row(6, look.NewIcon(theme.MediaPhotoIcon(), theme.ColorNamePrimary, 16), t.pillText).Pad(12, 4).Paint(look.PrimaryTint, "", 13)
	t.wait = look.Row(12, t.pill, t.waitText, look.Column(0, t.reading).Wide(140))
	t.failure = newFaultCard(t.retry, look.NewButton(look.Outlined, "Edit message", theme.DocumentCreateIcon(), actions.onEdit))
	t.copy = look.NewCopyButton("Copy", t.answer.Text)
	t.footer = look.Wrap(8, 0, look.Row(4, t.arrows.content, t.copy, t.again, t.goOn), look.Row(0, t.facts).Pad(6, 4))

	replied := look.Column(8, t.foldRow, t.thought, t.wait, t.answer, t.failure.content, t.full.content, t.footer)
	t.toAnswer = []fyne.CanvasObject{replied, t.answer}
	t.content = look.Column(14, t.leftOut, t.asked.content, replied).Pad(pageMargin, 14).Limit(columnWidth).Still()
	return t
}

// show brings the turn up to a later state of the same reply.
func (t *turn) show(state replyState, around turnSetting) {
	if state == t.state && around == t.around {
		return
	}
	if state.ended {
		t.thinking.SetText(state.thinking)
		t.answer.SetText(state.answer)
	} else {
		t.thinking.Append(state.thinking[len(t.state.thinking):])
		t.answer.Append(state.answer[len(t.state.answer):])
	}
	t.state, t.around = state, around
	t.present()
}

func (t *turn) unfold(f folds) {
	t.asked.unfold(f.message)
	look.SetVisible(t.thought, f.thinking)
	t.present()
}

func (t *turn) present() {
	s, around := t.state, t.around
	look.SetVisible(t.leftOut, around.firstSeen)
	t.asked.arrows.show(around.messages, around.busy)

	look.SetVisible(t.foldRow, !t.thinking.Empty())
	caption, icon := "Thinking", theme.MenuExpandIcon()
	if !s.ended && s.phase == engine.Thinking {
		caption = "Thinking… " + tokens(s.usage.ReplyTokens)
	}
	if t.thought.Visible() {
		icon = theme.MenuDropDownIcon()
	}
	t.fold.Set(caption, icon)

	look.SetVisible(t.wait, !s.ended && t.thinking.Empty() && t.answer.Empty())
	look.SetVisible(t.pill, s.phase == engine.Encoding)
	t.pillText.SetText(monitor.ReadingPictures(max(1, around.encoding)))
	t.waitText.SetText(waitText(s))
	look.SetVisible(t.reading, s.phase == engine.Prefilling)
	t.reading.Set(int64(s.usage.PrefilledTokens), int64(s.usage.PromptTokens), theme.ColorNamePrimary)

	look.SetVisible(t.answer, !t.answer.Empty())
	t.failure.show(s.err)
	look.SetVisible(t.retry, around.last)
	t.full.show(s, around)
	t.presentFooter()
	t.content.Changed()
}

func (t *turn) presentFooter() {
	s, around := t.state, t.around
	look.SetVisible(t.footer, !t.answer.Empty() || s.ended && (s.err == nil || around.replies.Count > 1))
	t.arrows.show(around.replies, around.busy)
	look.SetVisible(t.copy, s.ended && !t.answer.Empty())
	look.SetVisible(t.again, s.ended && s.err == nil)
	setEnabled(t.again, !around.busy)
	look.SetVisible(t.goOn, s.ended && around.last && s.answer != "" && s.finish != engine.FinishStop && !s.full)
	t.facts.SetText(joinFacts(endText(s), around.model, tokens(s.usage.ReplyTokens), speed(s.usage)))
}

func waitText(s replyState) string {
	switch {
	case !s.heard:
		return "Waiting for the model…"
	case s.phase == engine.Waiting:
		return "Waiting for the model to load…"
	case s.phase == engine.Encoding:
		return "" // the pill says it
	case s.phase == engine.Prefilling:
		return fmt.Sprintf("Reading the conversation: %s of %s", units.Count(s.usage.PrefilledTokens), tokens(s.usage.PromptTokens))
	}
	return "Reading the conversation…"
}

func endText(s replyState) string {
	switch {
	case !s.ended, s.err != nil:
		return ""
	case s.finish == "":
		return "Cut off: Shale ended during this reply"
	case s.finish == engine.FinishCancelled:
		return "Stopped"
	case s.full:
		return "The context was full"
	case s.finish == engine.FinishLength:
		return "Reached the reply limit"
	case strings.TrimSpace(s.answer) == "":
		return "The model gave no answer"
	}
	return ""
}

func tokens(n int) string {
	if n == 0 {
		return ""
	}
	return units.Counted(n, "token")
}

func speed(usage engine.Usage) string {
	if rate := usage.ReplyRate(); rate > 0 {
		return fmt.Sprintf("%.1f tokens/s", rate)
	}
	return ""
}
