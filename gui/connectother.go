package gui

import (
	"net/url"
	"runtime"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/look"
	"shale/gui/prose"
	"shale/installer/agents"
)

// otherAppRows are what to type into any app, each with a button that copies it.
func otherAppRows(server agents.Server, hidesKey bool, showKey *look.Button) []fyne.CanvasObject {
	other := server.Other(runtime.GOOS)
	shown := other
	if hidesKey {
		shown = server.WithoutKey().Other(runtime.GOOS)
		shown.Key = strings.Repeat("•", 16)
	}
	rows := []fyne.CanvasObject{
		copyRow("Address", "Choose “OpenAI-compatible” in the app, and paste this as its base URL. For an app made for Ollama or Claude, leave off the /v1.",
			other.Address, other.Address),
	}
	if other.Key == "" {
		rows = append(rows, titled("Key", "Shale asks for none. If the app insists on one, type anything.").Pad(16, 10))
	} else {
		rows = append(rows, copyRow("Key", "Apps call it the API key. Keep it to yourself.", shown.Key, other.Key, showKey))
	}
	rows = append(rows, copyRow("Model", "The name of your default model.", other.Model, other.Model))
	for _, name := range other.Embedders {
		rows = append(rows, copyRow("Embedding model", "For an app that searches your documents.", name, name))
	}
	where := "a terminal"
	if runtime.GOOS == "windows" {
		where = "the Command Prompt"
	}
	return append(rows, copyRow("Test command", "Paste it into "+where+". An answer shows that the address and the key work.", shown.Curl, other.Curl))
}

func copyRow(title, hint, shown, copied string, more ...fyne.CanvasObject) *look.Box {
	buttons := append(slices.Clip(more), look.NewCopyButton("Copy "+strings.ToLower(title), func() string { return copied }))
	head := look.Row(16, look.Grow(titled(title, hint)), look.Row(4, buttons...))
	return look.Column(6, head, prose.NewPlain(shown, codeStyle())).Pad(16, 10)
}

func codeStyle() look.Style { return look.Style{Size: 13, Font: fyne.TextStyle{Monospace: true}} }

// originsCard lists the web pages that may call the API, and changes that list.
type originsCard struct {
	content *look.Box
	window  *Window
	entry   *textEntry
	list    *look.Box
	problem remark
	origins []string // as stored
}

func newOriginsCard(w *Window) *originsCard {
	c := &originsCard{window: w, entry: newTextEntry(w, "https://chat.example"), list: look.Column(0), problem: newRemark()}
	c.list.Hide()
	c.entry.OnSubmitted = func(string) { c.allow() }
	about := titled("Allowed web pages", "An app that runs in your browser can use Shale only if its page is listed here. Allow only pages that you trust.")
	adding := look.Row(8, look.Grow(c.entry), look.NewButton(look.Outlined, "Allow", nil, c.allow))
	c.content = look.Column(8, about, c.list, adding, c.problem.Box).Card()
	return c
}

func (c *originsCard) update(now snapshot) {
	if slices.Equal(now.stored.API.Origins, c.origins) {
		return
	}
	c.origins = now.stored.API.Origins
	var rows []fyne.CanvasObject
	for _, origin := range c.origins {
		remove := look.NewSmallButton("Remove", nil, func() {
			c.save(slices.DeleteFunc(slices.Clone(c.origins), func(other string) bool { return other == origin }))
		})
		rows = append(rows, look.Row(8, look.Grow(look.NewLabel(origin, codeStyle())), remove))
	}
	c.list.SetChildren(rows...)
	look.SetVisible(c.list, len(rows) > 0)
}

// allow takes the address of any page of a site, as it is copied from the browser.
func (c *originsCard) allow() {
	page, err := url.Parse(strings.TrimSpace(c.entry.Text))
	if err != nil || page.Scheme == "" || page.Hostname() == "" || strings.ContainsAny(page.Host, "*,") {
		c.problem.say("Paste the page's whole address from your browser, such as https://chat.example or http://localhost:3000.", theme.ColorNameError)
		c.window.redraw()
		return
	}
	origin := page.Scheme + "://" + strings.ToLower(page.Host)
	c.entry.SetText("")
	if !slices.Contains(c.origins, origin) {
		c.save(append(slices.Clone(c.origins), origin))
	}
}

func (c *originsCard) save(origins []string) {
	c.window.ask(func() func() {
		err := c.window.backend.SetSetting("api.origins", strings.Join(origins, ","))
		return func() { tell(c.problem, err) }
	})
}
