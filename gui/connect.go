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

// connectPage shows one agent at a time.
type connectPage struct {
	page
	window *Window
	agent  agents.Agent
	shown  connectFacts       // what the settings on the page were made from
	asked  int                // counts the questions, so that a late answer is dropped
	stop   context.CancelFunc // nil unless a check is running

	choice       *look.Segments
	write, check *look.Button
	outcome      remark
	steps, file  *look.Box
}

// connectFacts are what an agent's settings depend on.
type connectFacts struct {
	url, key, model, chosen string
	contextTokens           int
	loaded                  bool
}

func newConnectPage(w *Window) *connectPage {
	p := &connectPage{window: w, outcome: newRemark(), steps: look.Column(0), file: look.Column(12)}
	var names []string
	for _, a := range agents.All() {
		names = append(names, a.Name)
	}
	p.choice = look.NewSegments(names, func(i int) {
		p.choose(i)
		p.ask(agents.Wish{})
	})
	p.write = look.NewButton(look.Primary, "Write", nil, func() { p.ask(agents.Wish{Write: true}) })
	p.check = look.NewButton(look.Outlined, "Check", nil, func() { p.ask(agents.Wish{Check: p.stop == nil}) })
	p.choose(0)
	about := titled("Use Shale from a coding agent", "Write adds the settings to the agent's own file, after making a backup. Check tries a prompt and a tool call.")
	card := look.Column(8, look.Row(16, look.Grow(about), look.Row(8, p.check, p.write)), p.outcome.Box).Card()
	p.page = page{
		title: "Connect", icon: glyph("connect", connectIcon), minor: true, update: p.follow, tick: p.forgetIfLeft,
		content: look.Grow(look.Column(0, titleBar("Connect"), look.Grow(scrolled(look.Row(0, p.choice.Box, look.Spacer()), card, p.steps, p.file)))),
	}
	return p
}

func (p *connectPage) choose(i int) {
	p.agent = agents.All()[i]
	p.choice.Choose(i)
	p.file.SetChildren()
}

// forgetIfLeft has the agent's file read again when the page is next opened.
func (p *connectPage) forgetIfLeft() {
	if p.window.front != &p.page {
		p.shown = connectFacts{}
	}
}

func (p *connectPage) follow(now snapshot) {
	facts := connectFacts{now.apiURL, now.inEffect.API.Key, now.Model.ID, now.inEffect.Model, now.Model.ContextTokens, now.loaded()}
	if facts.url = cmp.Or(facts.url, "none"); facts != p.shown && p.stop == nil {
		p.shown = facts
		p.send(agents.Wish{})
	}
}

// ask acts on a click, which ends a check and clears what the last click led to.
func (p *connectPage) ask(wish agents.Wish) {
	if p.stop != nil {
		p.stop()
	}
	p.checking(nil)
	p.send(wish)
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

func (p *connectPage) send(wish agents.Wish) {
	w := p.window
	ctx, stop := context.WithCancel(w.ctx)
	if wish.Agent = p.agent.ID; wish.Check {
		p.checking(stop)
	}
	p.asked++
	number := p.asked
	w.ask(func() func() {
		defer stop()
		got, err := w.backend.Connect(ctx, wish)
		return func() {
			if number == p.asked || wish.Write && wish.Agent == p.agent.ID {
				p.show(wish, got, err)
			}
		}
	})
}

func (p *connectPage) show(wish agents.Wish, got agents.Connection, err error) {
	if wish.Check {
		p.checking(nil)
	}
	if err != nil {
		p.outcome.say(err.Error(), theme.ColorNameError)
		return
	}
	r := got.Agents[0]
	if r.Outcome != nil {
		p.outcome.say(r.Outcome.Summary, theme.ColorNameSuccess)
	}
	if len(r.Steps) > 0 {
		var rows []fyne.CanvasObject
		for _, step := range r.Steps {
			_, icon, color := checkLook(backend.Check{Failed: !step.Passed})
			rows = append(rows, look.Row(10, atTop(look.NewIcon(icon, color, 16)), look.Grow(titled(step.Name, step.Detail))).Stretch().Pad(16, 10))
		}
		p.steps.SetChildren(listCard(rows...))
		p.steps.Show()
	}
	title := r.Name + " does not have these settings yet"
	if r.Written {
		title = r.Name + " has these settings"
	}
	head := look.Row(16, look.Grow(titled(title, r.Path)), look.NewCopyButton("Copy", func() string { return r.Text }))
	text := prose.NewPlain(strings.TrimSpace(r.Text), look.Style{Size: 13, Font: fyne.TextStyle{Monospace: true}})
	p.file.SetChildren(warnings(slices.Concat(got.Server.Warnings, r.Warnings)), listCard(head.Pad(16, 10), look.Column(0, text).Pad(16, 12)))
}
