package monitor

import (
	"slices"
	"strings"

	"shale/engine"
	"shale/telemetry"
)

// devices are the cards that run the model.
func (f Frame) devices() []engine.Device {
	m := f.Stats.Model
	switch {
	case !f.loaded():
		return nil
	case len(m.Devices) == 0 && m.Device.Name != "":
		return []engine.Device{m.Device}
	}
	return m.Devices
}

func heldBytes(d engine.Device) int64 {
	return d.WeightBytes + d.KVBytes + d.ComputeBytes + d.CacheBytes
}

// engineCard finds the engine's device among the cards, by PCI address or else by name. It returns -1 rather than
// guess between twins.
func engineCard(device engine.Device, cards []telemetry.Card) int {
	if i := slices.IndexFunc(cards, func(c telemetry.Card) bool { return strings.EqualFold(c.PCI, device.PCI) }); i >= 0 && device.PCI != "" {
		return i
	}
	var named []int
	for i, card := range cards {
		if device.Name != "" && strings.EqualFold(plainName(card.Name), plainName(device.Name)) {
			named = append(named, i)
		}
	}
	if len(named) > 1 {
		// Windows, where a driver may give no address, tells how much of each card this process holds.
		named = slices.DeleteFunc(named, func(i int) bool { return cards[i].BudgetUsedBytes.Value <= heldBytes(device)/2 })
	}
	if len(named) != 1 {
		return -1
	}
	return named[0]
}

// plainName drops what drivers add in brackets, such as "(TM)" and "(RADV GFX1201)".
func plainName(name string) string {
	for {
		before, rest, _ := strings.Cut(name, "(")
		_, after, closed := strings.Cut(rest, ")")
		if !closed {
			return strings.Join(strings.Fields(name), " ")
		}
		name = before + " " + after
	}
}

// shortName leaves out the maker, so that the words that tell two products apart fit a narrow line.
func shortName(name string) string {
	name = plainName(name)
	for _, maker := range []string{"NVIDIA ", "GeForce ", "AMD ", "Intel "} {
		name = strings.TrimPrefix(name, maker)
	}
	return name
}
