package gui

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/engine/chat"
	"shale/gui/chats"
	"shale/gui/look"
)

const mostTemperature = 2

// effortWords are how a chat stores each effort.
var effortWords = map[chat.Effort]string{
	chat.EffortOff: "off", chat.EffortLow: "low", chat.EffortMedium: "medium", chat.EffortHigh: "high", chat.EffortMax: "max",
}

func effortOf(o chats.Options) chat.Effort {
	effort, _ := chat.ParseEffort(o.Effort) // any other word leaves the choice to the model
	return effort
}

// effortCaption calls every level "on" for a model whose thinking is only a switch.
func effortCaption(effort chat.Effort, offered []chat.Effort) string {
	switch {
	case effort == chat.EffortDefault:
		return "auto"
	case effort != chat.EffortOff && slices.Equal(offered, []chat.Effort{chat.EffortOff, chat.EffortHigh}):
		return "on"
	}
	return effortWords[effort]
}

// efforts are those of the chat's model, as it was last seen loaded.
func (p *chatPage) efforts() []chat.Effort { return p.info().Efforts }

func (p *chatPage) changeOptions(c *conversation, f func(*chats.Chat)) {
	c.change(f)
	p.window.work(func() { p.save(c) })
	p.window.redraw()
}

func (p *chatPage) chooseEffort() {
	c, offered := p.chat, p.efforts()
	var items []*fyne.MenuItem
	for _, effort := range append([]chat.Effort{chat.EffortDefault}, offered...) {
		caption := effortCaption(effort, offered)
		items = append(items, &fyne.MenuItem{
			Label:   strings.ToUpper(caption[:1]) + caption[1:],
			Checked: caption == effortCaption(effortOf(c.options()), offered),
			Action:  func() { p.changeOptions(c, func(now *chats.Chat) { now.Options.Effort = effortWords[effort] }) },
		})
	}
	items[0].Label = "Auto: as the model likes"
	p.window.menu(p.composer.thinking, items...)
}

// optionsSheet asks for a chat's system prompt, temperature and reply limit.
type optionsSheet struct {
	system, temperature, limit *input
	mistake                    remark
}

func (p *chatPage) chooseOptions() {
	const rows, numberWidth = 4, 110
	w, c := p.window, p.chat
	s := optionsSheet{
		system:      newInput(w, "For example: answer briefly, and in German.", rows, rows),
		temperature: newInput(w, "the model's", 1, 1),
		limit:       newInput(w, "none", 1, 1),
		mistake:     newRemark(),
	}
	var dismiss func()
	cancel := func() { dismiss() }
	save := func() {
		if options, ok := s.read(c.options()); ok {
			dismiss()
			c.ownSystem = true
			p.changeOptions(c, func(now *chats.Chat) { now.System, now.Options = strings.TrimSpace(s.system.Text), options })
		}
		w.redraw()
	}
	framed := func(field *input) *look.Box {
		field.onEnter, field.onEscape = save, cancel
		return field.frame(look.Column(0, field).Pad(2, 0), 8)
	}
	number := func(title, hint string, field *input) *look.Box {
		return look.Row(16, look.Grow(titled(title, hint)), framed(field).Wide(numberWidth))
	}
	w.window.Canvas().Unfocus() // or the page would keep a caret of its own
	dismiss = w.sheet(look.Column(14,
		look.NewLabel("Options for this chat", look.Strong(15)),
		look.Column(6, titled("System prompt", "The model reads this before every message. New chats start with the one in Settings."), framed(s.system)),
		number("Temperature", "From 0, for the likeliest words, to 2, for wild ones.", s.temperature),
		number("Reply limit", "The most tokens of a reply, with its thinking. A token is about three quarters of a word.", s.limit),
		s.mistake.Box,
		look.Row(8, look.Spacer(), look.NewButton(look.Outlined, "Cancel", nil, cancel), look.NewButton(look.Primary, "Save", nil, save)),
	).Card().Pad(20, 18), s.system)
	s.fill(c.system(), c.options())
}

func (s optionsSheet) fill(system string, o chats.Options) {
	s.system.fill(system)
	if o.Temperature != nil {
		s.temperature.fill(strconv.FormatFloat(*o.Temperature, 'f', -1, 64))
	}
	if o.MaxTokens > 0 {
		s.limit.fill(strconv.Itoa(o.MaxTokens))
	}
}

// read takes a decimal comma in the temperature, and thousands separators in the limit.
func (s optionsSheet) read(o chats.Options) (_ chats.Options, ok bool) {
	o.Temperature, o.MaxTokens = nil, 0
	if text := strings.TrimSpace(s.temperature.Text); text != "" {
		temperature, err := strconv.ParseFloat(strings.ReplaceAll(text, ",", "."), 64)
		if err != nil || !(temperature >= 0 && temperature <= mostTemperature) {
			s.mistake.say("The temperature must be a number from 0 to 2, such as 0.7, or empty.", theme.ColorNameError)
			return o, false
		}
		o.Temperature = &temperature
	}
	if text := strings.TrimSpace(s.limit.Text); text != "" {
		limit, err := strconv.Atoi(thousands.ReplaceAllString(text, "$1"))
		if err != nil || limit < 1 {
			s.mistake.say("The reply limit must be a whole number, such as 500, or empty.", theme.ColorNameError)
			return o, false
		}
		o.MaxTokens = limit
	}
	return o, true
}

var thousands = regexp.MustCompile(`[,. ](\d{3})`)
