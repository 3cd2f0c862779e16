package gui

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/backend"
	"shale/gui/look"
	"shale/gui/prose"
	"shale/installer"
	"shale/installer/settings"
)

// step is one screen of the setup. Questions share screens, so that the way to a first answer is three clicks long.
type step int

const (
	choosing step = iota
	planning
	installing
)

// setup leads from the cards to a model that answers. It fills the window while it is in front.
type setup struct {
	page
	window  *Window
	step    step
	offered bool // it has been open before

	draft     settings.Settings
	notes     []string // what Propose or the import had to say
	cards     []backend.Card
	strata    []string // configs that were found
	review             // of the draft, unless reviewing
	surveying bool     // the cards are being looked for
	surveyErr error    // why there are no cards or no proposal
	reviewing bool     // the review is that of an earlier draft

	detailed, allSizes bool // what the user has unfolded
	ownShown           int
	// cancel ends the question under way, whose answer is then dropped.
	cancel context.CancelFunc

	sources *sources
	install *installView

	steps, body *look.Box
	scroller    *look.Scroller
	title       *look.Label
	summary     *look.Label
	back, next  *look.Button
}

func newSetup(w *Window) *setup {
	s := &setup{
		window: w, cancel: func() {}, steps: look.Column(2), body: look.Column(20),
		title: look.NewLabel("", look.Strong(15)), summary: look.NewLabel("", detailStyle()),
	}
	s.sources, s.install = newSources(s), newInstallView(s)
	s.back = look.NewButton(look.Outlined, "Back", nil, s.retreat).Inset(16, 9)
	s.next = look.NewButton(look.Primary, "Continue", nil, s.advance).Inset(18, 9)
	s.scroller = scrolled(s.body)
	leave := look.NewButton(look.Quiet, "Leave setup", theme.CancelIcon(), s.leave)
	footer := look.Row(10, look.Grow(s.summary), s.back, s.next).Pad(pageMargin, 12).Limit(columnWidth)
	side := railFrame(w.options.Version, s.steps, look.Spacer(),
		look.Column(0, prose.NewPlain("Models run on this computer. Your messages stay here.", look.Small())).Pad(6, 4))
	main := look.Column(0, header(look.Row(0, s.title).Pad(8, 0), look.Spacer(), leave), look.Grow(s.scroller), look.Rule(), footer)
	s.page = page{
		update: s.install.update, focus: s.next,
		content: look.Grow(look.Row(0, side, look.Rule().Wide(1), look.Grow(main)).Stretch()),
	}
	return s
}

// start opens the setup: at the download if one is under way, else at its first screen, or at the plan for a model.
func (s *setup) start(model string) {
	s.offered = true
	s.window.open(&s.page)
	if s.install.running && model == "" {
		s.show(installing)
		return
	}
	s.surveying, s.reviewing = true, true
	s.allSizes, s.ownShown, s.sizes = false, mostOwnShown, nil
	s.sources.reset()
	if model == "" {
		s.show(choosing)
	} else {
		s.show(planning)
	}
	service := s.window.backend
	s.ask(func(ctx context.Context) func() {
		cards, cardsErr := service.FoundCards(ctx)
		draft, changes, err := service.Propose(ctx)
		if err != nil {
			draft = service.InEffect()
		}
		strata := service.StrataFiles()
		return func() {
			s.surveying, s.cards, s.strata, s.notes, s.surveyErr = false, cards, strata, changes, cmp.Or(cardsErr, err)
			s.revise(draft.For(cmp.Or(model, draft.Model, starterID)))
		}
	})
}

// ask is Window.ask for a question that replaces the one before it.
func (s *setup) ask(question func(context.Context) (answer func())) {
	s.cancel()
	ctx, cancel := context.WithCancel(s.window.ctx)
	s.cancel = cancel
	s.window.ask(func() func() {
		answer := question(ctx)
		return func() {
			if ctx.Err() == nil {
				answer()
			}
		}
	})
}

// revise makes draft the choice, and has the models judged and the plan made for it.
func (s *setup) revise(draft settings.Settings) {
	s.draft, s.reviewing = draft, true
	s.rebuild()
	service, draft, sizes := s.window.backend, draft.Clone(), s.sizes
	s.ask(func(ctx context.Context) func() {
		r := reviewDraft(ctx, service, draft, sizes)
		return func() {
			s.review, s.reviewing = r, false
			s.draft = s.draft.For(r.planned)
			s.rebuild()
		}
	})
}

// recheck reads the free memory anew, since the user may have closed other programs.
func (s *setup) recheck() {
	s.reviewing, s.planned = true, ""
	s.rebuild()
	s.ask(func(ctx context.Context) func() {
		cards, err := s.window.backend.FoundCards(ctx)
		return func() {
			s.cards, s.surveyErr = cards, err
			s.revise(s.draft)
		}
	})
}

// alter is revise for one change to the draft.
func (s *setup) alter(change func(*settings.Settings)) {
	draft := s.draft.Clone()
	change(&draft)
	s.revise(draft)
}

func isModel(ref string) func(installer.Offer) bool {
	return func(o installer.Offer) bool { return o.ID == ref }
}

// chosen is the draft's model. Of one that could not be inspected, only the name is known.
func (s *setup) chosen() (offer installer.Offer, known bool) {
	if i := slices.IndexFunc(s.offers, isModel(s.draft.Model)); i >= 0 {
		return s.offers[i], true
	}
	return installer.Offer{Model: installer.Model{ID: s.draft.Model}}, false
}

func (s *setup) show(to step) {
	s.step = to
	s.rebuild()
	s.scroller.Top()
}

func (s *setup) advance() {
	switch s.step {
	case choosing:
		s.show(planning)
	case planning:
		s.install.begin()
	case installing:
		s.leave()
	}
}

func (s *setup) retreat() { s.show(s.step - 1) }

// leave lets a download go on.
func (s *setup) leave() {
	s.cancel()
	s.window.open(&s.window.chat.page)
}

// rebuild draws the screen anew. That is cheap, and happens only after a click or an answer.
func (s *setup) rebuild() {
	offer, _ := s.chosen()
	s.summary.SetText(joinFacts(nameOf(offer.Model), s.cost()))
	s.next.SetKind(look.Primary)
	look.SetVisible(s.back, s.step == planning)
	look.SetVisible(s.next, s.step != installing || s.install.running)
	switch s.step {
	case choosing:
		s.title.SetText("Choose cards and a model")
		s.next.Set("Continue", nil)
		setEnabled(s.next, !s.surveying)
		s.body.SetChildren(s.choices()...)
	case planning:
		s.title.SetText("Check the plan")
		s.next.Set(s.startCaption())
		setEnabled(s.next, !s.reviewing && s.planErr == nil && s.lack == nil)
		s.body.SetChildren(s.proposal()...)
	case installing:
		s.title.SetText("Download and test")
		s.next.Set("Continue in the background", nil)
		s.next.SetKind(look.Outlined)
		s.next.Enable()
		s.body.SetChildren(s.install.content, s.picture())
	}
	s.steps.SetChildren(stepList(s.step)...)
	if s.window.front == &s.page {
		if !s.sources.typing() {
			s.window.focus() // what had the keyboard may be gone
		}
		s.window.redraw()
	}
}

func stepList(current step) (rows []fyne.CanvasObject) {
	for i, title := range []string{"Cards and model", "Plan", "Download and test", "Chat"} {
		ink, disc, text := look.Muted, look.Line, look.Muted
		if step(i) <= current {
			ink, disc = theme.ColorNameForegroundOnPrimary, theme.ColorNamePrimary
		}
		var sign fyne.CanvasObject = look.Row(0, look.NewIcon(theme.ConfirmIcon(), ink, 14)).Pad(0, 3)
		if step(i) >= current {
			sign = look.Row(0, look.NewLabel(strconv.Itoa(i+1), look.Style{Size: 11, Color: ink, Font: fyne.TextStyle{Bold: true}})).Pad(0, 2.5)
		}
		var tint fyne.ThemeColorName
		if step(i) == current {
			text, tint = theme.ColorNamePrimary, look.PrimaryTint
		}
		rows = append(rows, look.Row(10, centred(sign).Wide(20).Paint(disc, "", 10), look.NewLabel(title, look.Style{Size: 13, Color: text})).
			Pad(10, 9).Paint(tint, "", 8))
	}
	return rows
}

// waiting stands in for what is being found out.
func waiting(text string) *look.Box {
	return look.Row(8, look.NewIcon(theme.SearchIcon(), look.Muted, 16), look.NewLabel(text, detailStyle())).Card()
}

// failure is a card for an error, hidden if that is nil.
func failure(err error, actions ...fyne.CanvasObject) *look.Box {
	card := newFaultCard(actions...)
	card.show(err)
	return card.content
}

func nameOf(m installer.Model) string { return cmp.Or(m.Name, m.ID) }
