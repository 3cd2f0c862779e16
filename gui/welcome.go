package gui

import (
	"path/filepath"

	"shale/engine"
	"shale/gui/look"
	"shale/gui/prose"
)

const starterID = "starter"

// newWelcome is what an empty chat shows. A suggestion is sent when it is clicked.
func newWelcome(mark *look.Box, send func(prompt string)) *look.Box {
	suggest := func(title, prompt string) *look.Box {
		text := look.Column(2, look.NewLabel(title, look.Strong(13)), prose.NewPlain(prompt, detailStyle()))
		return look.Grow(look.NewTile(look.Outlined, text.Pad(14, 12), func() { send(prompt) }))
	}
	greeting := look.Column(6,
		mark,
		centred(look.NewLabel("What would you like to ask?", look.Strong(look.SizeDisplay))),
		centred(look.NewLabel("The model runs on this computer. Your messages stay here.", look.Style{Color: look.Muted})))
	suggestions := look.Row(10,
		suggest("Explain", "Why is the sky blue? Answer in three sentences."),
		suggest("Write code", "Write a Python function that checks for a palindrome."),
		suggest("Make a list", "List five tips for a first hiking trip."),
	).Stretch()
	return look.Column(0, look.Spacer(), look.Column(16, greeting, suggestions), look.Spacer())
}

// offerCard shows the way to a model while none is loaded.
type offerCard struct {
	content *look.Box
	text    *prose.View
	accept  *look.Button
}

func newOfferCard(l *loader, chooseOther func()) *offerCard {
	w := l.window
	c := &offerCard{text: prose.NewPlain("", detailStyle())}
	c.accept = look.NewButton(look.Primary, "Load", nil, func() {
		if model := w.latest.inEffect.Model; model != "" {
			l.load(model)
		} else {
			w.setup.start("")
		}
	})
	text := look.Column(2, look.NewLabel("No model is loaded", look.Strong(look.SizeBody)), c.text)
	c.content = look.Row(8, look.Grow(text), look.NewButton(look.Outlined, "All models", nil, chooseOther), c.accept).Card()
	return c
}

func (c *offerCard) update(now snapshot, ownModel bool) {
	look.SetVisible(c.content, !ownModel && now.State == engine.Unloaded && !now.Suspended)
	if model := now.inEffect.Model; model != "" {
		c.text.SetText("Last used: " + lastUsed(now, model))
		c.accept.Set("Load", nil)
	} else {
		c.text.SetText("Setup finds one that fits this PC.")
		c.accept.Set("Set up", nil)
	}
}

// lastUsed names a model that is gone without its folders.
func lastUsed(now snapshot, id string) string {
	if name := now.name(id); name != id {
		return name
	}
	return filepath.Base(id)
}
