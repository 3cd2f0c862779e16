package monitor

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/look"
	"shale/gui/prose"
	"shale/internal/refusal"
	"shale/internal/units"
)

// refusalsTile lists the requests that were turned away. It is hidden while there are none.
type refusalsTile struct {
	content, list *look.Box
	records       []refusal.Record
}

func newRefusalsTile() *refusalsTile {
	t := &refusalsTile{list: look.Column(0).Still()}
	t.content = look.Column(8, heading("Refused requests"), t.list).Card()
	t.content.Hide()
	return t
}

func (t *refusalsTile) update(f Frame) {
	if slices.Equal(f.Refusals, t.records) {
		return
	}
	t.records = f.Refusals
	var rows []fyne.CanvasObject
	for _, r := range t.records {
		rows = append(rows, look.Rule(), refusalRow(r))
	}
	t.list.SetChildren(rows...)
	look.SetVisible(t.content, len(rows) > 0)
}

func refusalRow(r refusal.Record) *look.Box {
	reason, advice := explainRefusal(r.Refusal)
	var repeats string
	if r.Count > 1 {
		repeats = units.Count(r.Count) + " times"
	}
	source := dotted(senderOf(r.Refusal), r.Method+" "+r.Route, repeats)
	title := look.NewLabel(reason, look.Style{Size: look.SizeSmall, Color: theme.ColorNameError})
	first := look.Row(4, look.Row(0, caption(r.Last.Format(time.TimeOnly))).Wide(timeWidth), look.Row(12, title), look.Grow(look.Row(0, look.Spacer(), caption(source))))
	second := look.Row(4, look.Column(0).Wide(timeWidth), look.Grow(prose.NewPlain(advice, look.Style{Size: look.SizeSmall})))
	return look.Column(2, first, second).Pad(0, 6)
}

func senderOf(r refusal.Refusal) string {
	sender := cmp.Or(r.Page, r.Program, "An app")
	if strings.HasPrefix(sender, "Mozilla/") {
		sender = "A browser"
	}
	if r.Computer != "" {
		sender += " on " + r.Computer
	}
	return sender
}

// explainRefusal says what to do in the window, where the API's own message speaks to a programmer.
func explainRefusal(r refusal.Refusal) (reason, advice string) {
	switch r.Code {
	case "invalid_api_key":
		return "Wrong or missing key", "If this is your app, copy the key from “Other app” on the Connect page into its settings."
	case "forbidden_origin":
		return "Web page not allowed", "If you know and trust " + r.Page + ", allow it under “Other app” on the Connect page."
	case "forbidden_host":
		return "Unknown computer name", "The app calls this computer " + cmp.Or(r.Host, "by no name") + ". Give it the address from “Other app” on the Connect page."
	case "unknown_route", "method_not_allowed":
		return "Unknown address", "The app asked for something that Shale does not have. If it does not work, compare its address with “Other app” on the Connect page."
	case "settings_damaged":
		return "Settings file damaged", "Shale answers no app until the mistake is mended. The Settings page names it."
	case "queue_full":
		return "Too busy", "Too many requests were waiting. Most apps try again by themselves."
	case "model_not_found", "unsupported_model":
		return "Wrong model", "Give the app a model's name from “Other app” on the Connect page. It was told: " + r.Message
	case "context_length_exceeded":
		return "Too long", "The app sent more text than the model takes. Give it less, or raise “Context” in Settings for a chat model."
	}
	return "Not understood", "The app was told: " + r.Message
}
