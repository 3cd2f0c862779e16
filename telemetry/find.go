package telemetry

import (
	"slices"
	"strings"
)

// Find returns the index in Cards of an engine's device: the card at that PCI address, or else the only card of that
// name. It returns -1 if there is none, or if twins cannot be told apart.
func (s Snapshot) Find(pci, name string) int {
	if i := slices.IndexFunc(s.Cards, func(c Card) bool { return pci != "" && strings.EqualFold(c.PCI, pci) }); i >= 0 {
		return i
	}
	named := func(c Card) bool { return sameName(c.Name, name) }
	i := slices.IndexFunc(s.Cards, named)
	if i >= 0 && slices.ContainsFunc(s.Cards[i+1:], named) {
		return -1
	}
	return i
}

// Index returns the place in Cards of the card with the key that a plan gives it, or -1.
func (s Snapshot) Index(key string) int {
	return slices.IndexFunc(s.Cards, func(c Card) bool { return c.PCI == key })
}

// sameName allows for the remark that Mesa adds to a device's name: "AMD Radeon RX 9070 XT (RADV GFX1201)".
func sameName(card, device string) bool {
	card, device = strings.ToLower(card), strings.ToLower(strings.TrimSpace(device))
	return card != "" && (device == card || strings.HasPrefix(device, card+" ("))
}
