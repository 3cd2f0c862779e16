package gui

import (
	"fmt"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/engine"
	"shale/gui/look"
	"shale/gui/monitor"
	"shale/gui/prose"
	"shale/internal/units"
)

// turn shows one message of the user with the model's reply.
type turn struct {
	content  *look.Box
	state    replyState
	last     bool
	encoding int // pictures that are being read for it

	thinking, answer *prose.View
	fold             *look.Button
	foldRow, thought *look.Box
	wait, pill       *look.Box
	waitText         *look.Label
	pillText         *look.Label
	reading          *look.Meter
	failure          *faultCard
	retry            *look.Button // in the failure
	footer           *look.Box
	copy, again      *look.Button
	facts            *look.Label
}

// turnActions are what a turn leaves to the chat.
type turnActions struct {
	onRetry, onEdit func()
	onFold          func(unfolded bool)
}

// newTurn shows pictures, which may be nil, above the prompt.
func newTurn(prompt string, pictures *look.Box, selection *prose.Selection, actions turnActions) *turn {
	t := &turn{
		thinking: prose.NewMarkdown(detailStyle()).Selectable(selection),
		answer:   prose.NewMarkdown(look.Style{}).Selectable(selection),
		waitText: look.NewLabel("", detailStyle()),
		pillText: look.NewLabel("", look.Style{Size: 13, Color: theme.ColorNamePrimary}),
		reading:  look.NewMeter(),
		facts:    look.NewLabel("", look.Small()),
		retry:    look.NewButton(look.Outlined, "Try again", theme.ViewRefreshIcon(), actions.onRetry),
		again:    look.NewSmallButton("Answer again", theme.ViewRefreshIcon(), actions.onRetry),
	}
	t.fold = look.NewSmallButton("Thinking", theme.MenuExpandIcon(), func() {
		t.unfold(!t.thought.Visible())
		actions.onFold(t.thought.Visible())
	})
	t.foldRow = look.Row(0, t.fold)
	t.thought = look.Row(12, look.Rule().Wide(2), look.Grow(t.thinking)).Stretch().Pad(12, 0)
	t.thought.Hide()
	t.pill = look.Row(6, look.NewIcon(theme.MediaPhotoIcon(), theme.ColorNamePrimary, 16), t.pillText).Pad(12, 4).Paint(look.PrimaryTint, "", 13)
	t.wait = look.Row(12, t.pill, t.waitText, look.Column(0, t.reading).Wide(140))
	t.failure = newFaultCard(t.retry, look.NewButton(look.Outlined, "Edit message", theme.DocumentCreateIcon(), actions.onEdit))
	t.copy = look.NewCopyButton("Copy", t.answer.Text)
	t.footer = look.Row(4, t.copy, t.again, look.Spacer(), look.Row(0, t.facts).Pad(0, 4))

	replied := look.Column(8, t.foldRow, t.thought, t.wait, t.answer, t.failure.content, t.footer)
	t.content = look.Column(14, askedRow(prompt, pictures, selection, actions.onEdit), replied).Pad(pageMargin, 14).Limit(columnWidth).Still()
	t.present()
	return t
}

func askedRow(prompt string, pictures *look.Box, selection *prose.Selection, onEdit func()) *look.Box {
	line := []fyne.CanvasObject{look.Column(0).Wide(24), look.Spacer(), look.NewSmallButton("", theme.DocumentCreateIcon(), onEdit)}
	if prompt == "" && pictures != nil {
		return look.Row(4, append(line, pictures)...)
	}
	bubble := look.Column(0, prose.NewPlain(prompt, look.Style{}).Selectable(selection)).Pad(14, 9).Paint(look.Inset, "", 14)
	asked := look.Row(4, append(line, look.NewCopyButton("", func() string { return prompt }), bubble)...)
	if pictures == nil {
		return asked
	}
	return look.Column(6, look.Row(0, look.Spacer(), pictures), asked)
}

// show brings the turn up to a later state of the same reply. Only the last turn can be answered again.
func (t *turn) show(state replyState, last bool, encoding int) {
	if state == t.state && last == t.last && encoding == t.encoding {
		return
	}
	if state.ended {
		t.thinking.SetText(state.thinking)
		t.answer.SetText(state.answer)
	} else {
		t.thinking.Append(state.thinking[len(t.state.thinking):])
		t.answer.Append(state.answer[len(t.state.answer):])
	}
	t.state, t.last, t.encoding = state, last, encoding
	t.present()
}

func (t *turn) unfold(unfolded bool) {
	look.SetVisible(t.thought, unfolded)
	t.present()
}

func (t *turn) present() {
	s := t.state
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
	t.pillText.SetText(monitor.ReadingPictures(max(1, t.encoding)))
	t.waitText.SetText(waitText(s))
	look.SetVisible(t.reading, s.phase == engine.Reading)
	t.reading.Set(int64(s.usage.ReadTokens), int64(s.usage.PromptTokens), theme.ColorNamePrimary)

	look.SetVisible(t.answer, !t.answer.Empty())
	t.failure.show(s.err)
	look.SetVisible(t.retry, t.last)
	look.SetVisible(t.footer, !t.answer.Empty() || s.ended && s.err == nil)
	look.SetVisible(t.copy, s.ended && !t.answer.Empty())
	look.SetVisible(t.again, s.ended && t.last)
	t.facts.SetText(joinFacts(endText(s), tokens(s.usage.ReplyTokens), speed(s.usage)))
	t.content.Changed()
}

func waitText(s replyState) string {
	switch {
	case !s.heard:
		return "Waiting for the model…"
	case s.phase == engine.Waiting:
		return "Waiting for the model to load…"
	case s.phase == engine.Encoding:
		return "" // the pill says it
	case s.phase == engine.Reading:
		return fmt.Sprintf("Reading the conversation: %s of %s", units.Count(s.usage.ReadTokens), tokens(s.usage.PromptTokens))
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
	case s.finish == engine.FinishLength:
		return "The context is full: start a new chat"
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
