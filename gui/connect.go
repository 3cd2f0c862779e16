package gui

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/backend"
	"shale/gui/look"
	"shale/gui/prose"
	"shale/installer/agents"
)

const connectIcon = "M8 2 H10 V7 H14 V2 H16 V7 H19 V12 L13.5 17.5 V22 H10.5 V17.5 L5 12 V7 H8 Z"

// connectPage shows one agent at a time, or else what any other app needs.
type connectPage struct {
	page
	window *Window
	agent  agents.Agent       // for "Other app", only its ID is set
	shown  connectFacts       // what the settings on the page were made from
	asked  int                // counts the questions, so that a late answer is dropped
	stop   context.CancelFunc // nil unless a check is running

	// got is the last answer for the agent, if there is one. It holds the key, which the page hides unless showsKey.
	got      *agents.Connection
	showsKey bool

	choice               *look.Segments
	write, undo, check   *look.Button
	outcome              remark
	actions, steps, file *look.Box
	origins              *originsCard
}

// connectFacts are what an agent's settings depend on.
type connectFacts struct {
	url, key, model, chosen string
	contextTokens           int
	loaded                  bool
}

func newConnectPage(w *Window) *connectPage {
	p := &connectPage{window: w, outcome: newRemark(), steps: look.Column(0), file: look.Column(12), origins: newOriginsCard(w)}
	var names []string
	for _, a := range agents.All() {
		names = append(names, a.Name)
	}
	p.choice = look.NewSegments(append(names, "Other app"), func(i int) {
		p.choose(i)
		p.ask(agents.Request{})
	})
	p.write = look.NewButton(look.Primary, "Write", nil, func() { p.ask(agents.Request{Write: true}) })
	p.undo = look.NewButton(look.Outlined, "Undo", nil, func() { p.ask(agents.Request{Undo: true}) })
	p.check = look.NewButton(look.Outlined, "Check", nil, func() { p.ask(agents.Request{Check: p.stop == nil}) })
	about := titled("Use Shale from a coding agent", "Write adds the settings to the agent's own file, and Undo takes them out again. Check tries a prompt and a tool call.")
	p.actions = look.Column(8, look.Row(16, look.Grow(about), look.Row(8, p.check, p.undo, p.write)), p.outcome.Box).Card()
	p.steps.Hide()
	p.choose(0)
	body := scrolled(look.Row(0, p.choice.Box, look.Spacer()), p.actions, p.steps, p.file, p.origins.content)
	p.page = page{
		title: "Connect", icon: glyph("connect", connectIcon), minor: true, update: p.follow, tick: p.forgetIfLeft,
		content: look.Grow(look.Column(0, titleBar("Connect"), look.Grow(body))),
	}
	return p
}

func (p *connectPage) choose(i int) {
	p.agent = append(agents.All(), agents.Agent{ID: agents.OtherID})[i]
	p.choice.Choose(i)
	p.got = nil
	p.showsKey = false
	look.SetVisible(p.actions, p.agent.ID != agents.OtherID)
	look.SetVisible(p.origins.content, p.agent.ID == agents.OtherID)
	p.fill()
}

// forgetIfLeft has the agent's file read again, and the key hidden, when the page is next opened.
func (p *connectPage) forgetIfLeft() {
	if p.window.front == &p.page {
		return
	}
	p.shown = connectFacts{}
	if p.showsKey {
		p.showsKey = false
		p.fill()
	}
}

func (p *connectPage) follow(now snapshot) {
	p.origins.update(now)
	facts := connectFacts{now.apiURL, now.inEffect.API.Key, now.Model.ID, now.inEffect.Model, now.Model.ContextTokens, now.loaded()}
	if facts.url = cmp.Or(facts.url, "none"); facts != p.shown && p.stop == nil {
		p.shown = facts
		p.send(agents.Request{})
	}
}

// ask acts on a click, which ends a check and clears what the last click led to.
func (p *connectPage) ask(request agents.Request) {
	if p.stop != nil {
		p.stop()
	}
	p.checking(nil)
	p.send(request)
	p.window.redraw()
}

func (p *connectPage) checking(stop context.CancelFunc) {
	p.steps.SetChildren()
	p.steps.Hide()
	if p.stop = stop; stop == nil {
		p.check.Set("Check", nil)
		p.outcome.say("", look.Muted)
	} else {
		p.check.Set("Stop", nil)
		p.outcome.say("Asking the model…", look.Muted)
	}
}

func (p *connectPage) send(request agents.Request) {
	w := p.window
	ctx, stop := context.WithCancel(w.ctx)
	if request.Agent = p.agent.ID; request.Check {
		p.checking(stop)
	}
	p.asked++
	number := p.asked
	w.ask(func() func() {
		defer stop()
		got, err := w.backend.Connect(ctx, request)
		return func() {
			if number == p.asked || (request.Write || request.Undo) && request.Agent == p.agent.ID {
				p.show(request, got, err)
			}
		}
	})
}

func (p *connectPage) show(request agents.Request, got agents.Connection, err error) {
	if request.Check {
		p.checking(nil)
	}
	if err != nil && request.Agent == agents.OtherID {
		p.file.SetChildren(warnings([]string{err.Error()}))
		return
	}
	if err != nil {
		p.outcome.say(err.Error(), theme.ColorNameError)
		return
	}
	p.got = &got
	p.fill()
	for _, r := range got.Agents {
		p.report(r)
	}
}

// report shows what a click has led to.
func (p *connectPage) report(r agents.Report) {
	if r.Outcome != nil {
		p.outcome.say(r.Outcome.Summary, theme.ColorNameSuccess)
	}
	if len(r.Steps) == 0 {
		return
	}
	var rows []fyne.CanvasObject
	for _, step := range r.Steps {
		_, icon, color := checkLook(backend.Check{Failed: !step.Passed})
		rows = append(rows, look.Row(10, atTop(look.NewIcon(icon, color, 16)), look.Grow(titled(step.Name, step.Detail))).Stretch().Pad(16, 10))
	}
	p.steps.SetChildren(listCard(rows...))
	p.steps.Show()
}

// fill shows the settings. Whatever is shown, a copy has the key.
func (p *connectPage) fill() {
	p.undo.Disable()
	if p.got == nil {
		p.file.SetChildren()
		return
	}
	server := p.got.Server
	if p.got.Other != nil {
		p.file.SetChildren(warnings(server.Warnings), listCard(otherAppRows(server, !p.showsKey, p.keyButton())...))
		return
	}
	r := p.got.Agents[0]
	setEnabled(p.undo, r.Undoable)
	title := r.Name + " does not have these settings yet"
	if r.Written {
		title = r.Name + " has these settings"
	}
	shown := r.Text
	if !p.showsKey {
		shown = p.agent.Text(server.WithoutKey())
	}
	head := look.Row(16, look.Grow(titled(title, r.Path)), look.Row(4, p.keyButton(), look.NewCopyButton("Copy", func() string { return r.Text })))
	text := prose.NewPlain(strings.TrimSpace(shown), codeStyle())
	enlarge := look.NewButton(look.Outlined, "Change “Context”", nil, func() { p.window.settings.reveal("engine.context") })
	look.SetVisible(enlarge, p.agent.NeedsMoreContext(server))
	p.file.SetChildren(warnings(slices.Concat(server.Warnings, r.Warnings), enlarge), listCard(head.Pad(16, 10), look.Column(0, text).Pad(16, 12)))
}

// keyButton shows or hides the key. Without a key it is hidden itself.
func (p *connectPage) keyButton() *look.Button {
	caption, icon := "Show key", theme.VisibilityIcon()
	if p.showsKey {
		caption, icon = "Hide key", theme.VisibilityOffIcon()
	}
	button := look.NewSmallButton(caption, icon, func() {
		p.showsKey = !p.showsKey
		p.fill()
		p.window.redraw()
	})
	look.SetVisible(button, p.got.Server.Key != "")
	return button
}
