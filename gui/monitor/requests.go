package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/engine"
	"shale/engine/sched"
	"shale/gui/look"
	"shale/gui/prose"
	"shale/internal/units"
)

const (
	fewRequests = 8  // the rows that show until the user asks for all
	timeWidth   = 56 // of the first column, in pixels
)

// requestsTile is the table of finished requests.
type requestsTile struct {
	content, table *look.Box
	totals, none   *look.Label
	more           *look.Button
	records        []engine.Record
	all            bool
}

func newRequestsTile(changed func()) *requestsTile {
	t := &requestsTile{
		table: look.Column(0).Still(), totals: caption(""),
		none: look.NewLabel("Requests from the chat and the API appear here as they end.", look.Style{Size: 13, Color: look.Muted}),
	}
	t.more = look.NewSmallButton("Show all", nil, func() {
		t.all = !t.all
		t.fill()
		changed()
	})
	t.content = look.Column(8, look.Row(8, heading("Requests"), look.Spacer(), t.totals), t.none, t.table).Card()
	t.fill()
	return t
}

func (t *requestsTile) update(f Frame) {
	var text string
	if totals := f.Stats.Totals; totals.Requests > 0 {
		text = fmt.Sprintf("%s in all · %s failed · %s written", count(totals.Requests), count(totals.Failures), units.Counted(totals.ReplyTokens, "token"))
	}
	t.totals.SetText(text)
	if !slices.Equal(f.Stats.History, t.records) {
		t.records = f.Stats.History
		t.fill()
	}
}

func (t *requestsTile) fill() {
	look.SetVisible(t.none, len(t.records) == 0)
	look.SetVisible(t.table, len(t.records) > 0)
	rows := []fyne.CanvasObject{tableRow(caption("Began"), caption("Client"), caption("Ended"), look.Small(),
		"Waited", "Prompt", "Cached", "Read/s", "Reply", "Reply/s")}
	shown := t.records
	t.more.Set("Show fewer", nil)
	if !t.all {
		shown = shown[:min(len(shown), fewRequests)]
		t.more.Set(fmt.Sprintf("Show the last %d", len(t.records)), nil)
	}
	for _, r := range shown {
		rows = append(rows, look.Rule(), requestRow(r))
	}
	if len(t.records) > fewRequests {
		rows = append(rows, look.Row(0, look.Spacer(), t.more, look.Spacer()))
	}
	t.table.SetChildren(rows...)
}

func requestRow(r engine.Record) *look.Box {
	plain := look.Style{Size: look.SizeSmall}
	ending, color := endingOf(r.Finish)
	// A request that was turned away before its prompt was counted has no size.
	prompt := unknown
	if r.PromptTokens > 0 {
		prompt = units.Count(r.PromptTokens)
	}
	row := tableRow(caption(r.Began.Format(time.TimeOnly)), look.NewLabel(cmp.Or(r.Client, unknown), plain),
		look.NewLabel(ending, look.Style{Size: look.SizeSmall, Color: color}), plain,
		seconds(r.QueueTime), prompt, units.Count(r.CachedTokens), rate(r.PrefillRate()), units.Count(r.ReplyTokens), rate(r.ReplyRate()))
	notes := dotted(picturesNote(r), reuseNote(r.Usage))
	if notes == "" {
		return row
	}
	below := look.Row(4, look.Column(0).Wide(timeWidth), look.Grow(prose.NewPlain(notes, look.Small())))
	return look.Column(0, row.Pad(0, 0), below).Pad(0, 6)
}

func picturesNote(r engine.Record) string {
	if r.Pictures == 0 {
		return ""
	}
	note := units.Counted(r.Pictures, "picture") + ", " + units.Counted(r.PictureTokens, "token")
	if r.EncodeTime > 0 && r.Finish != engine.FinishFailed {
		note += ", encoded in " + milliseconds(r.EncodeTime)
	}
	return note
}

// reuseNote says where the cached tokens came from, and why there were no more of them.
func reuseNote(u engine.Usage) string {
	var source, miss string
	switch {
	case u.CachedTokens == 0:
	case u.Reuse == sched.ReuseContext:
		source = "Reused from the context"
	case u.Reuse == sched.ReuseRAM:
		source = "Restored from RAM"
	case u.Reuse == sched.ReuseDisk:
		source = "Restored from disk"
	}
	if u.Miss.Token > 0 {
		miss = fmt.Sprintf("First differed at token %s, in turn %d", units.Count(u.Miss.Token), u.Miss.Turn)
	}
	return dotted(source, miss)
}

// tableRow sets the figures flush right, in columns that share the room of a wide window.
func tableRow(began, client, ending *look.Label, style look.Style, figures ...string) *look.Box {
	cells := []fyne.CanvasObject{look.Row(0, began).Wide(timeWidth), look.Grow(client).Wide(84)}
	for _, text := range figures {
		label := look.NewLabel(text, style)
		if text == unknown {
			label.SetColor(look.Muted)
		}
		cells = append(cells, flushRight(label, 58))
	}
	return look.Row(4, append(cells, flushRight(ending, 66))...).Pad(0, 6)
}

func flushRight(label *look.Label, least float32) *look.Box {
	return look.Grow(look.Row(0, look.Spacer(), label)).Wide(least)
}

func endingOf(finish engine.Finish) (text string, color fyne.ThemeColorName) {
	switch finish {
	case engine.FinishStop:
		return "Done", theme.ColorNameForeground
	case engine.FinishCalls:
		return "Tool call", theme.ColorNameForeground
	case engine.FinishLength:
		return "At limit", theme.ColorNameWarning
	case engine.FinishCancelled:
		return "Cancelled", look.Muted
	case engine.FinishFailed:
		return "Failed", theme.ColorNameError
	}
	return string(finish), theme.ColorNameForeground
}
