package monitor

import (
	"fmt"
	"strconv"
	"strings"

	"fyne.io/fyne/v2/theme"

	"shale/engine"
	"shale/gui/look"
	"shale/internal/units"
	"shale/telemetry"
)

// cardList is a tile for each card, or the reason that there is none.
type cardList struct {
	content, grid *look.Box
	tiles         []*cardTile
	note          *banner
	changed       func()
}

func newCardList(changed func()) *cardList {
	l := &cardList{changed: changed, grid: look.Grid(gap, 590), note: newBanner(theme.InfoIcon(), look.Muted, look.Inset)}
	l.note.content.Pad(14, 12).Paint(look.Inset, "", 12)
	l.content = look.Column(gap, l.grid, l.note.content)
	return l
}

func (l *cardList) update(f Frame) {
	cards := f.Machine.Cards
	held := make([]*engine.Device, len(cards))
	var strays []string
	for _, d := range f.devices() {
		if i := f.Machine.Index(d.Key); i >= 0 && held[i] == nil {
			held[i] = &d
			continue
		}
		strays = append(strays, fmt.Sprintf("The model runs on %s, which could not be matched to a card's sensors. It holds %s of the model, %s of context, %s of work space and %s of expert cache.",
			d.Name, units.Bytes(d.WeightBytes), units.Bytes(d.KVBytes), units.Bytes(d.ComputeBytes), units.Bytes(d.CacheBytes)))
	}
	l.tiles = resize(l.grid, l.tiles, len(cards), func() *cardTile { return newCardTile(l.changed) }, func(t *cardTile) *look.Box { return t.content })
	for i, tile := range l.tiles {
		tile.update(f, i, held[i])
	}
	look.SetVisible(l.grid, len(cards) > 0)
	switch {
	case f.Machine.Time.IsZero():
		l.note.set("Looking for graphics cards…")
	case len(strays) > 0:
		l.note.set(strings.Join(strays, "\n"))
	case len(cards) == 0:
		l.note.set("No graphics card was found, so models run on the CPU. If this computer has one, install its driver; in a container, pass it in.")
	default:
		l.note.set("")
	}
}

// cardTile is one graphics card.
type cardTile struct {
	content, held                  *look.Box
	number, badge                  *chip
	name, address, link, linkNow   *look.Label
	load, vram, temperature, power *gauge
	split                          *breakdown
	problem, hint                  *banner
	details                        *look.Fold
}

func newCardTile(changed func()) *cardTile {
	t := &cardTile{
		number: newChip(), badge: newChip(), name: heading(""), address: caption(""),
		link: look.NewLabel("", look.Strong(13)), linkNow: caption(""),
		load: newGauge("Load"), vram: newGauge("VRAM"),
		temperature: newGauge("Temperature"), power: newGauge("Power"),
		problem: newBanner(theme.ErrorIcon(), theme.ColorNameError, look.ErrorTint),
		hint:    newBanner(theme.WarningIcon(), theme.ColorNameWarning, look.WarningTint),
		split: newBreakdown(key{"Model", look.Weights}, key{"Context", look.Context}, key{"Work space", look.WorkSpace},
			key{"Expert cache", look.ExpertsOnCard}, key{"Other programs", theme.ColorNameDisabled}),
	}
	t.details = look.NewFold("Details", look.Column(2, look.Row(8, caption("PCIe"), t.link, look.Grow(t.linkNow)), t.address), changed)
	t.held = look.Column(6, caption("What the VRAM holds"), t.split.content)
	t.content = look.Column(gap,
		look.Row(8, t.number.content, look.Grow(t.name), t.badge.content),
		t.problem.content,
		look.Grid(16, 125, t.load.content, t.vram.content, t.temperature.content, t.power.content),
		t.held,
		t.hint.content,
		t.details.Box).Card()
	return t
}

// update takes the engine's share of the card, or nil.
func (t *cardTile) update(f Frame, index int, device *engine.Device) {
	card, inUse := f.Machine.Cards[index], device != nil
	t.number.set(strconv.Itoa(index+1), look.Muted, look.Inset)
	t.name.SetText(card.Name)
	switch {
	case inUse && len(f.Stats.Model.Devices) > 1:
		t.badge.set("Runs part of the model", theme.ColorNamePrimary, look.PrimaryTint)
	case inUse:
		t.badge.set("Runs the model", theme.ColorNamePrimary, look.PrimaryTint)
	case card.Asleep:
		t.badge.set("Asleep", look.Muted, look.Inset)
	default:
		t.badge.set("", "", "")
	}
	t.problem.set(card.Problem)
	t.updateGauges(f, card)

	look.SetVisible(t.held, inUse)
	if inUse {
		used, total := memory(card)
		t.split.set(split(*device, used), float64(total.Value), func(v float64) string { return units.Bytes(int64(v)) })
	}

	link, _ := linkLine(card)
	setFigure(t.link, link)
	t.linkNow.SetText(linkActivity(card))
	t.address.SetText(dotted(card.PCI, driving(device, len(f.devices()))))
	t.hint.set(card.Link.Hint)
}

// driving names the backend that drives a card, and its layers if the model has several cards.
func driving(d *engine.Device, cards int) string {
	switch {
	case d == nil:
		return ""
	case cards == 1 || d.Layers == 0:
		return d.Backend
	case d.Layers == 1:
		return dotted(d.Backend, fmt.Sprintf("layer %d", d.FirstLayer))
	}
	return dotted(d.Backend, fmt.Sprintf("layers %d to %d", d.FirstLayer, d.FirstLayer+d.Layers-1))
}

func (t *cardTile) updateGauges(f Frame, card telemetry.Card) {
	const hotCelsius = 100
	t.load.set(written(card.LoadPercent, percent), "")
	t.load.spark.set(f.cardMinute(card.PCI, func(c telemetry.Card) reading { return c.LoadPercent }), 100)

	used, total := memory(card)
	t.vram.title.SetText("VRAM")
	if sharesMemory(card) {
		t.vram.title.SetText("VRAM and shared RAM")
	}
	t.vram.set(partOf(written(used, units.Bytes), written(total, units.Bytes), "size"))
	t.vram.spark.set(f.cardMinute(card.PCI, func(c telemetry.Card) reading {
		used, _ := memory(c)
		return asFloat(used)
	}), float64(total.Value))

	t.temperature.set(written(card.TemperatureCelsius, celsius), "")
	t.temperature.spark.set(f.cardMinute(card.PCI, func(c telemetry.Card) reading { return c.TemperatureCelsius }), hotCelsius)

	t.power.set(partOf(written(card.PowerWatts, watts), written(card.PowerLimitWatts, watts), "limit"))
	t.power.spark.set(f.cardMinute(card.PCI, func(c telemetry.Card) reading { return c.PowerWatts }), card.PowerLimitWatts.Value)
}

// partOf words a figure and its bound, with their unit once if they share it: "212", "of 300 W".
func partOf(part, whole, bound string) (value, beside string) {
	switch {
	case part == unknown:
		return part, ""
	case whole == unknown:
		return part, bound + " " + unknown
	}
	_, unit, _ := strings.Cut(whole, " ")
	return strings.TrimSuffix(part, " "+unit), "of " + whole
}

func sharesMemory(card telemetry.Card) bool { return card.Integrated && card.GTTTotalBytes.Known }

// memory is the pool that a model on the card draws on. An integrated GPU's is mostly shared RAM.
func memory(card telemetry.Card) (used, total telemetry.Reading[int64]) {
	if !sharesMemory(card) {
		return card.VRAMUsedBytes, card.VRAMTotalBytes
	}
	used, total = card.GTTUsedBytes, card.GTTTotalBytes
	if card.VRAMTotalBytes.Value > 0 {
		total.Value += card.VRAMTotalBytes.Value
		used.Value += card.VRAMUsedBytes.Value
		used.Known = used.Known && card.VRAMUsedBytes.Known
	}
	return used, total
}

// split is the engine's four shares of a card's memory, then the rest of what is in use. If the card reports less
// than the engine holds, as when some has been moved to RAM, the rest cannot be told.
func split(d engine.Device, used telemetry.Reading[int64]) []reading {
	var parts []reading
	for _, bytes := range []int64{d.WeightBytes, d.KVBytes, d.ComputeBytes, d.CacheBytes} {
		parts = append(parts, telemetry.Known(float64(bytes)))
	}
	rest := used.Value - d.HeldBytes()
	return append(parts, reading{Value: float64(rest), Known: used.Known && rest >= 0})
}

// linkActivity says what the link does at the moment, where that adds to what it can do.
func linkActivity(card telemetry.Card) string {
	const idlePercent = 20
	link := card.Link
	below := func(now, slot telemetry.Reading[int]) bool { return now.Known && now.Value < slot.Value }
	slower := below(link.Now.Generation, link.Slot.Generation) || below(link.Now.Width, link.Slot.Width)
	var now, traffic string
	switch {
	case slower && card.LoadPercent.Known && card.LoadPercent.Value < idlePercent:
		now = "idle at " + link.Now.String() + " to save power"
	case slower, link.Slot == (telemetry.LinkMode{}) && link.Now != link.Slot:
		now = "now " + link.Now.String()
	}
	if link.ReceiveBytesPerS.Known || link.SendBytesPerS.Known {
		traffic = written(link.ReceiveBytesPerS, perSecond) + " in, " + written(link.SendBytesPerS, perSecond) + " out"
	}
	return dotted(now, traffic)
}
