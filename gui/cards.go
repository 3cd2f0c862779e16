package gui

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/engine"
	"shale/gui/look"
	"shale/gui/prose"
	"shale/internal/fault"
	"shale/internal/units"
)

// maxFaultRunes keeps a card that cannot scroll within the window. Copy gives the whole text.
const maxFaultRunes = 500

func detailStyle() look.Style { return look.Style{Size: 13, Color: look.Muted} }

// faultCard shows an error's cause and remedy above what can be done about it.
type faultCard struct {
	content       *look.Box
	cause, remedy *prose.View
	outcome       *look.Label  // hidden unless the owner has something to say
	link          *look.Button // hidden unless the error has an address
	mend          *look.Button // hidden unless window is set, and has a way to the remedy
	window        *Window
	err           error
}

func newFaultCard(actions ...fyne.CanvasObject) *faultCard {
	c := &faultCard{cause: prose.NewPlain("", look.Strong(13)), remedy: prose.NewPlain("", look.Style{Size: 13})}
	c.outcome = look.NewLabel("", detailStyle())
	c.outcome.Hide()
	icon := look.Column(0, look.NewIcon(theme.ErrorIcon(), theme.ColorNameError, 20))
	c.link = look.NewButton(look.Primary, "Download", theme.DownloadIcon(), c.openLink)
	c.mend = look.NewButton(look.Primary, "Change", nil, func() {
		_, action := c.window.wayOut(c.err)
		action()
	})
	c.mend.Hide()
	buttons := look.Wrap(8, 6, slices.Insert(actions, 0, fyne.CanvasObject(c.link), fyne.CanvasObject(c.mend))...)
	copyError := look.NewCopyButton("Copy error", func() string { return c.err.Error() })
	text := look.Column(10, look.Column(2, c.cause, c.remedy, c.outcome), look.Row(8, look.Grow(buttons), copyError))
	c.content = look.Row(10, icon, look.Grow(text)).Stretch().Card().Paint(look.ErrorTint, look.Line, 12)
	c.content.Hide()
	return c
}

// leadingTo gives the card a button for a remedy that names a setting or a page of the window.
func (c *faultCard) leadingTo(w *Window) *faultCard {
	c.window = w
	return c
}

// show hides the card if err is nil.
func (c *faultCard) show(err error) {
	look.SetVisible(c.content, err != nil)
	if err == nil {
		return
	}
	c.err = err
	cause, remedy := plainWords(err)
	if runes := []rune(cause); len(runes) > maxFaultRunes {
		cause = string(runes[:maxFaultRunes]) + "…"
	}
	c.cause.SetText(cause)
	c.remedy.SetText(remedy)
	if c.window != nil {
		caption, _ := c.window.wayOut(err)
		c.mend.Set(caption, nil)
		look.SetVisible(c.mend, caption != "")
	}
	f, isFault := errors.AsType[*fault.Error](err)
	look.SetVisible(c.link, isFault && f.Address != "")
	if isFault {
		c.link.Set(f.Button, theme.DownloadIcon())
	}
}

func (c *faultCard) openLink() {
	f, _ := errors.AsType[*fault.Error](c.err)
	if address, err := url.Parse(f.Address); err == nil {
		_ = fyne.CurrentApp().OpenURL(address) // the remedy names the address too
	}
}

// failureCard shows why the last load failed. It can be dismissed while the model from before that load runs on.
type failureCard struct {
	*faultCard
	loader  *loader
	dismiss *look.Button
}

func newFailureCard(l *loader, actions ...fyne.CanvasObject) *failureCard {
	c := &failureCard{loader: l, dismiss: look.NewButton(look.Quiet, "Dismiss", nil, l.dismiss)}
	retry := look.NewButton(look.Outlined, "Load again", theme.ViewRefreshIcon(), l.retry)
	c.faultCard = newFaultCard(slices.Concat([]fyne.CanvasObject{retry}, actions, []fyne.CanvasObject{c.dismiss})...).leadingTo(l.window)
	return c
}

func (c *failureCard) update(now snapshot) {
	c.show(c.loader.failure(now))
	look.SetVisible(c.dismiss, now.loaded())
	look.SetVisible(c.outcome, now.loaded())
	c.outcome.SetText("The load failed. " + now.modelName() + " is still running.")
}

// loadCards show a load as it runs, fails or succeeds.
type loadCards struct {
	loading           *look.Box
	title, step, size *look.Label
	meter             *look.Meter
	onCancel          func()

	failed *failureCard

	loaded           *look.Box
	name, facts      *look.Label
	placement, notes *prose.View
}

// newLoadCards puts onLoaded beside the loaded model's name, and onFailed beside "Load again".
func newLoadCards(l *loader, onLoaded *look.Button, onFailed ...fyne.CanvasObject) *loadCards {
	c := &loadCards{
		meter: look.NewMeter(), onCancel: l.cancel,
		title: look.NewLabel("", look.Strong(look.SizeBody)), step: look.NewLabel("", look.Small()), size: look.NewLabel("", look.Small()),
		name: look.NewLabel("", look.Strong(look.SizeBody)), facts: look.NewLabel("", look.Small()),
		placement: prose.NewPlain("", look.Style{Size: 13}),
		notes:     prose.NewPlain("", look.Style{Size: 13, Color: theme.ColorNameWarning}),
	}
	progress := look.Column(8, c.title, c.meter, look.Row(12, look.Grow(c.step), c.size))
	c.loading = look.Row(20, look.Grow(progress), look.NewButton(look.Outlined, "Cancel", nil, func() { c.onCancel() })).Card()
	c.failed = newFailureCard(l, onFailed...)
	c.loaded = look.Column(2,
		look.Row(8, look.NewIcon(theme.ConfirmIcon(), theme.ColorNameSuccess, 18), c.name, look.Grow(c.facts), onLoaded),
		c.notes, look.NewFold("Details", look.Column(0, c.placement), l.window.redraw).Box).Card().Pad(16, 10)
	return c
}

func (c *loadCards) objects() []fyne.CanvasObject {
	return []fyne.CanvasObject{c.loading, c.failed.content, c.loaded}
}

func (c *loadCards) update(now snapshot, showLoaded bool) {
	look.SetVisible(c.loading, now.State == engine.Loading)
	if p := now.Progress; now.State == engine.Loading {
		c.title.SetText("Loading " + now.modelName())
		c.step.SetText(cmp.Or(p.Step, "Starting"))
		c.size.SetText(progressText(p))
		c.meter.Set(p.DoneBytes, p.TotalBytes, theme.ColorNamePrimary)
	}

	c.failed.update(now)

	look.SetVisible(c.loaded, now.loaded() && showLoaded)
	if m := now.Model; now.loaded() {
		c.name.SetText(now.modelName())
		c.facts.SetText("Room for " + tokens(m.ContextTokens) + " a chat")
		c.placement.SetText(joinFacts(m.Architecture, m.Placement))
		c.notes.SetText(strings.Join(m.Notes, "\n"))
		look.SetVisible(c.notes, len(m.Notes) > 0)
	}
}

func progressText(p engine.Progress) string {
	switch {
	case p.TotalBytes > 0:
		return fmt.Sprintf("%s of %s", units.Bytes(p.DoneBytes), units.Bytes(p.TotalBytes))
	case p.DoneBytes > 0:
		return units.Bytes(p.DoneBytes)
	}
	return ""
}

// joinFacts lists the facts that are not empty on one line.
func joinFacts(facts ...string) string {
	return strings.Join(slices.DeleteFunc(facts, func(fact string) bool { return fact == "" }), " · ")
}
