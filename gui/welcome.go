package gui

import (
	"cmp"
	"slices"

	"fyne.io/fyne/v2/theme"

	"shale/engine"
	"shale/gui/look"
	"shale/gui/prose"
	"shale/installer"
	"shale/units"
)

const starterID = "starter"

// newWelcome is what an empty chat shows. A suggestion is sent when it is clicked.
func newWelcome(send func(prompt string)) *look.Box {
	suggest := func(title, prompt string) *look.Box {
		text := look.Column(2, look.NewLabel(title, look.Strong(13)), prose.NewPlain(prompt, detailStyle()))
		return look.Grow(look.NewTile(look.Outlined, text.Pad(14, 12), func() { send(prompt) }))
	}
	greeting := look.Column(6,
		centred(logo(56)),
		centred(look.NewLabel("What would you like to ask?", look.Strong(look.SizeDisplay))),
		centred(look.NewLabel("The model runs on this computer. Your messages stay here.", look.Style{Color: look.Muted})))
	suggestions := look.Row(10,
		suggest("Explain", "Why is the sky blue? Answer in three sentences."),
		suggest("Write code", "Write a Python function that checks for a palindrome."),
		suggest("Make a list", "List five tips for a first hiking trip."),
	).Stretch()
	return look.Column(0, look.Spacer(), look.Column(24, greeting, suggestions), look.Spacer())
}

// offerCard proposes the starter while no model is loaded.
type offerCard struct {
	content *look.Box
	text    *prose.View
	accept  *look.Button
}

func newOfferCard(l *loader, chooseOther func()) *offerCard {
	c := &offerCard{
		text:   prose.NewPlain("", detailStyle()),
		accept: look.NewButton(look.Primary, "Load", nil, func() { l.load(starterID) }),
	}
	text := look.Column(2, look.NewLabel("No model is loaded", look.Strong(look.SizeBody)), c.text)
	c.content = look.Row(8, look.Grow(text), look.NewButton(look.Outlined, "All models", nil, chooseOther), c.accept).Card()
	return c
}

func (c *offerCard) update(now snapshot) {
	look.SetVisible(c.content, now.State == engine.Unloaded)
	at := slices.IndexFunc(now.models, func(m installer.Model) bool { return m.ID == starterID })
	look.SetVisible(c.accept, at >= 0)
	if at < 0 {
		c.text.SetText("Choose one to begin.")
		return
	}
	starter := now.models[at]
	c.text.SetText("Start with " + cmp.Or(starter.Name, starter.ID) + ".")
	if starter.Installed {
		c.accept.Set("Load", nil)
	} else {
		c.accept.Set("Download "+units.Bytes(starter.Bytes), theme.DownloadIcon())
	}
}
