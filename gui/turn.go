package gui

import (
	"fmt"

	"fyne.io/fyne/v2/theme"

	"shale/engine"
	"shale/gui/look"
	"shale/gui/prose"
	"shale/units"
)

// turn is one message of the user with the model's reply.
type turn struct {
	content *look.Box
	prompt  string
	state   replyState

	thinking, answer *prose.View
	fold             *look.Button
	foldRow, thought *look.Box
	wait             *look.Box
	waitText         *look.Label
	reading          *look.Meter
	failure          *faultCard
	retry, edit      *look.Button // in the failure
	footer           *look.Box
	copy, again      *look.Button
	facts            *look.Label
}

// turnActions are what a turn leaves to the chat.
type turnActions struct {
	onRetry, onEdit, onFold func()
}

func newTurn(prompt string, actions turnActions) *turn {
	t := &turn{
		prompt:   prompt,
		thinking: prose.NewMarkdown(detailStyle()),
		answer:   prose.NewMarkdown(look.Style{}),
		waitText: look.NewLabel("", detailStyle()),
		reading:  look.NewMeter(),
		facts:    look.NewLabel("", look.Small()),
		retry:    look.NewButton(look.Outlined, "Try again", theme.ViewRefreshIcon(), actions.onRetry),
		edit:     look.NewButton(look.Outlined, "Edit message", theme.DocumentCreateIcon(), actions.onEdit),
		again:    look.NewSmallButton("Answer again", theme.ViewRefreshIcon(), actions.onRetry),
	}
	t.fold = look.NewSmallButton("Thinking", theme.MenuExpandIcon(), func() {
		look.SetVisible(t.thought, !t.thought.Visible())
		t.present()
		actions.onFold()
	})
	t.foldRow = look.Row(0, t.fold)
	t.thought = look.Row(12, look.Rule().Wide(2), look.Grow(t.thinking)).Stretch().Pad(12, 0)
	t.thought.Hide()
	t.wait = look.Row(12, t.waitText, look.Column(0, t.reading).Wide(140))
	t.failure = newFaultCard(t.retry, t.edit)
	t.copy = look.NewCopyButton("Copy", t.answer.Text)
	t.footer = look.Row(4, t.copy, t.again, look.Spacer(), t.facts)

	bubble := look.Column(0, prose.NewPlain(prompt, look.Style{})).Pad(14, 9).Paint(look.Inset, "", 14)
	asked := look.Row(6, look.Column(0).Wide(60), look.Spacer(), look.NewCopyButton("", func() string { return prompt }), bubble)
	t.content = look.Column(14, asked,
		look.Column(8, t.foldRow, t.thought, t.wait, t.answer, t.failure.content, t.footer)).Still()
	t.present()
	return t
}

// advance adds what the reply has brought since the last frame.
func (t *turn) advance(thinking, answer string, state replyState) {
	if thinking == "" && answer == "" && state == t.state {
		return
	}
	t.state = state
	t.thinking.Append(thinking)
	t.answer.Append(answer)
	if state.ended {
		t.thinking.Finish()
		t.answer.Finish()
	}
	t.present()
}

// setLast offers, or takes away, the actions that only the last turn has.
func (t *turn) setLast(last bool) {
	for _, action := range []*look.Button{t.retry, t.edit, t.again} {
		look.SetVisible(action, last)
	}
	t.content.Changed()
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
	t.waitText.SetText(waitText(s))
	look.SetVisible(t.reading, s.phase == engine.Reading)
	t.reading.Set(int64(s.usage.ReadTokens), int64(s.usage.PromptTokens), theme.ColorNamePrimary)

	look.SetVisible(t.answer, !t.answer.Empty())
	t.failure.show(s.err)
	look.SetVisible(t.footer, s.ended && (s.err == nil || !t.answer.Empty()))
	look.SetVisible(t.copy, !t.answer.Empty())
	t.facts.SetText(joinFacts(endText(s, t.answer.Empty()), tokens(s.usage.ReplyTokens), speed(s.usage)))
	t.content.Changed()
}

func waitText(s replyState) string {
	switch {
	case !s.heard:
		return "Waiting for the model…"
	case s.phase == engine.Waiting:
		return "Waiting for the model to load…"
	case s.phase == engine.Reading:
		return fmt.Sprintf("Reading the conversation: %s of %s", units.Count(s.usage.ReadTokens), tokens(s.usage.PromptTokens))
	}
	return "Reading the conversation…"
}

func endText(s replyState, empty bool) string {
	switch {
	case s.finish == engine.FinishCancelled:
		return "Stopped"
	case s.finish == engine.FinishLength:
		return "The context is full: start a new chat"
	case empty:
		return "The model gave no answer"
	}
	return ""
}

func tokens(n int) string {
	switch n {
	case 0:
		return ""
	case 1:
		return "1 token"
	}
	return units.Count(n) + " tokens"
}

func speed(usage engine.Usage) string {
	if rate := usage.ReplyRate(); rate > 0 {
		return fmt.Sprintf("%.1f tokens/s", rate)
	}
	return ""
}
