package telemetry

import (
	"fmt"

	"shale/telemetry/internal/sensor"
)

// A card that is this busy for this many samples in a row has left its power-saving link modes.
const (
	busyPercent = 80
	busySamples = 3
)

// linkWatch tells a slow slot from a link that saves power, by remembering what one card's link has done.
type linkWatch struct {
	slot, card, path LinkMode // kept while the card sleeps or its driver hangs
	peak             LinkMode
	busyRun          int
	proven           bool // the card has been busy, so peak is all that the link gives
}

// next takes the merged sample and the bus reader's own. The bus sees both ends of the link, so its word on what
// they can do goes first; a vendor's library is the fresher source for what the link does now.
func (w *linkWatch) next(all, bus sensor.Sample) Link {
	w.slot = sensor.Fill(bus.Slot, sensor.Fill(all.Slot, w.slot))
	w.card = sensor.Fill(bus.Card, sensor.Fill(all.Card, w.card))
	w.path = sensor.Fill(bus.Path, w.path)
	w.peak = sensor.Higher(w.peak, all.Now)
	w.busyRun++
	if all.LoadPercent.Value < busyPercent || !sensor.Complete(all.Now) {
		w.busyRun = 0
	}
	w.proven = w.proven || w.busyRun >= busySamples

	link := Link{
		Slot: atLeast(w.slot, w.peak), Now: all.Now, Card: atLeast(w.card, w.peak),
		ReceiveBytesPerS: all.ReceiveBytesPerS, SendBytesPerS: all.SendBytesPerS,
	}
	limit, remedy := "its slot gives it", "A faster slot would speed up models that do not fit in VRAM."
	if w.proven {
		if sensor.Slower(w.peak, link.Slot) {
			limit, remedy = "under load its link reaches only", "Check the slot, any riser, and the firmware's PCIe settings."
		}
		link.Slot = w.peak
	}
	if sensor.Slower(w.path, link.Slot) {
		link.Slot = w.path
		limit, remedy = "a bridge on the way to the CPU gives it", "A slot wired to the CPU would be faster."
	}
	if sensor.Slower(link.Slot, link.Card) {
		link.Hint = fmt.Sprintf("The card can do %v, but %s %v. %s", link.Card, limit, link.Slot, remedy)
	}
	return link
}

// atLeast raises a claimed ability to what has been seen. What is not claimed stays unknown, since what has been
// seen may be an idle link.
func atLeast(claimed, seen LinkMode) LinkMode {
	best := sensor.Higher(claimed, seen)
	return LinkMode{
		Generation: sensor.If(best.Generation.Value, claimed.Generation.Known),
		Width:      sensor.If(best.Width.Value, claimed.Width.Known),
	}
}
