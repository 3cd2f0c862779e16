package monitor

import (
	"strconv"

	"fyne.io/fyne/v2/theme"

	"shale/gui/look"
	"shale/internal/units"
	"shale/telemetry"
)

// linesTile has a line for each card.
type linesTile struct {
	content, list *look.Box
	total         *look.Label
	lines         []*cardLine
}

type cardLine struct {
	content     *look.Box
	number      *chip
	name, value *look.Label
	warning     *look.Icon
}

func newLinesTile(title string) *linesTile {
	t := &linesTile{list: look.Column(4), total: caption("")}
	t.content = look.Column(6, look.Row(8, caption(title), look.Spacer(), t.total), t.list).Card().Pad(14, 12)
	return t
}

func newCardLine() *cardLine {
	l := &cardLine{number: newChip(), name: figure(), value: look.NewLabel("", look.Strong(13))}
	l.warning = look.NewIcon(theme.WarningIcon(), theme.ColorNameWarning, 14)
	l.content = look.Row(6, l.number.content, look.Grow(l.name), l.warning, l.value)
	return l
}

func (t *linesTile) update(f Frame, total string, line func(telemetry.Card) (value string, warn bool)) {
	cards := f.Machine.Cards
	t.total.SetText(total)
	t.lines = resize(t.list, t.lines, len(cards), newCardLine, func(l *cardLine) *look.Box { return l.content })
	for i, card := range cards {
		l := t.lines[i]
		value, warn := line(card)
		l.number.set(strconv.Itoa(i+1), look.Muted, look.Inset)
		l.name.SetText(shortName(card.Name))
		setFigure(l.value, value)
		look.SetVisible(l.warning, warn)
	}
}

func powerLine(card telemetry.Card) (value string, warn bool) {
	value = written(card.PowerWatts, watts)
	if card.PowerWatts.Known && card.PowerLimitWatts.Known {
		value += " of " + watts(card.PowerLimitWatts.Value)
	}
	return value, card.Problem != ""
}

// totalPower does not pass off the sum of some cards as that of all.
func totalPower(cards []telemetry.Card) string {
	var sum float64
	known := 0
	for _, card := range cards {
		if card.PowerWatts.Known {
			sum += card.PowerWatts.Value
			known++
		}
	}
	switch {
	case known == 0 || len(cards) == 1:
		return ""
	case known < len(cards):
		return "at least " + watts(sum)
	}
	return watts(sum) + " in all"
}

func linkLine(card telemetry.Card) (value string, warn bool) {
	if card.Integrated {
		return "integrated", false
	}
	return card.Link.String(), card.Link.Hint != ""
}

func slowLinks(cards []telemetry.Card) string {
	var n int64
	for _, card := range cards {
		if card.Link.Hint != "" {
			n++
		}
	}
	if n == 0 {
		return ""
	}
	return units.Counted(n, "slow link")
}
