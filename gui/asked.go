package gui

import (
	"fmt"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/chats"
	"shale/gui/look"
	"shale/gui/prose"
	"shale/internal/units"
)

// A longer message shows only so much of its start until it is unfolded.
const (
	foldedLines = 10
	foldedBytes = 800
)

// asked shows a message of the user.
type asked struct {
	content *look.Box
	message chats.Message
	text    *prose.View
	toText  []fyne.CanvasObject // from content down to text
	fold    *look.Button
	chips   []*chip
	arrows  *arrows
}

// newAsked shows pictures, which may be nil, and the message's files above its text.
func newAsked(m chats.Message, pictures *look.Box, selection *prose.Selection, actions turnActions) *asked {
	a := &asked{message: m, text: prose.NewPlain("", look.Style{}).Selectable(selection), arrows: newArrows(actions.onVersion)}
	a.fold = look.NewSmallButton("Show all", nil, func() { actions.onFoldMessage(a.text.Text() != m.Prompt) })
	folds := look.Row(0, a.fold)
	look.SetVisible(folds, foldedText(m.Prompt) != m.Prompt)

	var rows []fyne.CanvasObject
	if pictures != nil {
		rows = append(rows, look.Row(0, look.Spacer(), pictures))
	}
	for some := range slices.Chunk(m.Files, 2) {
		row := []fyne.CanvasObject{look.Spacer()}
		for _, file := range some {
			a.chips = append(a.chips, newChip(file.Name, func() { actions.onFile(file) }, nil))
			row = append(row, a.chips[len(a.chips)-1].content)
		}
		rows = append(rows, look.Row(6, row...))
	}
	bubble := look.Column(4, a.text, folds).Pad(14, 9).Paint(look.Inset, "", 14)
	copyText := look.NewCopyButton("", func() string { return m.Prompt })
	look.SetVisible(bubble, m.Prompt != "")
	look.SetVisible(copyText, m.Prompt != "")
	edit := look.NewSmallButton("", theme.DocumentCreateIcon(), actions.onEdit)
	said := look.Row(4, look.Column(0).Wide(24), look.Spacer(), a.arrows.content, edit, copyText, bubble)
	a.content = look.Column(6, append(rows, said)...)
	a.toText = []fyne.CanvasObject{a.content, said, bubble, a.text}
	return a
}

// foldedText is the start of a text, or all of it if folding would hide little.
func foldedText(text string) string {
	lines := strings.SplitAfterN(text[:min(len(text), foldedBytes)], "\n", foldedLines+1)
	start := strings.Join(lines[:min(len(lines), foldedLines)], "")
	if rest := text[len(start):]; len(rest) < foldedBytes/2 && strings.Count(rest, "\n") < foldedLines/2 {
		return text
	}
	return strings.TrimSpace(strings.ToValidUTF8(start, "")) + "…"
}

func (a *asked) unfold(unfolded bool) {
	if unfolded {
		a.text.SetText(a.message.Prompt)
		a.fold.Set("Show less", nil)
		return
	}
	a.text.SetText(foldedText(a.message.Prompt))
	caption := "Show all"
	if lines := strings.Count(a.message.Prompt, "\n") + 1; lines > foldedLines {
		caption += " " + units.Counted(lines, "line")
	}
	a.fold.Set(caption, nil)
}

// arrows step through versions. They are hidden while there is only one.
type arrows struct {
	content       *look.Box
	back, forward *look.Button
	number        *look.Label
	steps         chats.Steps
}

func newArrows(onVersion func(version int)) *arrows {
	a := &arrows{number: look.NewLabel("", look.Small())}
	a.back = look.NewSmallButton("", theme.NavigateBackIcon(), func() { onVersion(a.steps.Previous) }).Inset(4, 4)
	a.forward = look.NewSmallButton("", theme.NavigateNextIcon(), func() { onVersion(a.steps.Next) }).Inset(4, 4)
	a.content = look.Row(2, a.back, a.number, a.forward)
	return a
}

func (a *arrows) show(steps chats.Steps, busy bool) {
	a.steps = steps
	look.SetVisible(a.content, steps.Count > 1)
	a.number.SetText(fmt.Sprintf("%d/%d", steps.Number, steps.Count))
	setEnabled(a.back, steps.Previous >= 0 && !busy)
	setEnabled(a.forward, steps.Next >= 0 && !busy)
}
