package gui

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/look"
	"shale/internal/units"
)

// dataRows show what Shale keeps of conversations, and remove it.
type dataRows struct {
	window                 *Window
	rows                   []fyne.CanvasObject
	size                   *look.Label
	cacheNote, historyNote remark
}

func newDataRows(w *Window) *dataRows {
	d := &dataRows{window: w, size: look.NewLabel("", detailStyle()), cacheNote: newRemark(), historyNote: newRemark()}
	row := func(title, hint string, note remark, controls ...fyne.CanvasObject) fyne.CanvasObject {
		return look.Column(6, look.Row(16, look.Grow(titled(title, hint)), look.Row(12, controls...)), note.Box).Pad(16, 10)
	}
	d.rows = []fyne.CanvasObject{
		row("Chats", "Those of this window, with their pictures.", d.historyNote,
			look.NewButton(look.Outlined, "Delete all…", theme.DeleteIcon(), d.askToDeleteChats)),
		row("Prompt cache", "What the model has read before, so that long chats go on at once. It is kept for a week.",
			d.cacheNote, d.size, look.NewButton(look.Outlined, "Clear", nil, d.clearCache)),
	}
	return d
}

func (d *dataRows) update(now snapshot) {
	text := units.Bytes(now.promptBytes) + " on disk"
	if now.promptBytes == 0 {
		text = "Nothing on disk"
	}
	if ram := now.Prompts.RAMBytes; ram > 0 {
		text += ", " + units.Bytes(ram) + " in RAM"
	}
	d.size.SetText(text)
}

func (d *dataRows) clearCache() {
	d.window.ask(func() func() {
		err := d.window.backend.ClearPrompts()
		return func() { tell(d.cacheNote, err) }
	})
}

func (d *dataRows) askToDeleteChats() {
	const text = "Every chat will be removed from this computer, also those that cannot be opened, with their pictures and the prompt cache. That cannot be undone."
	d.window.confirm("Delete all chats?", text, "Delete all", func() {
		d.window.chat.deleteAll(func(err error) { tell(d.historyNote, err) })
	})
}

// tell shows why a row's action has failed, or nothing.
func tell(note remark, err error) {
	if err != nil {
		note.say(plainSentences(err), theme.ColorNameError)
	} else {
		note.say("", theme.ColorNameError)
	}
}
