package telemetry

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"shale/telemetry/internal/sensor"
)

// draft is a card while its readers' answers are being merged.
type draft struct {
	identity sensor.Identity
	readers  []string
	sample   sensor.Sample // from all readers, the most trusted first
	bus      sensor.Sample
	present  bool // some reader has not lost it
	gpu      bool // a known vendor's, or seen by more than the bus; a server's management chip is neither
}

// cards merges the sources' latest readings into the cards to show.
func (s *sampler) cards() []Card {
	drafts := map[string]*draft{}
	for _, src := range s.sources {
		for pci, f := range src.feeds {
			if drafts[pci] == nil {
				drafts[pci] = &draft{identity: f.identity, readers: []string{}}
			}
			drafts[pci].add(src.name, f)
		}
	}
	besideDiscrete := false
	for _, d := range drafts {
		besideDiscrete = besideDiscrete || d.gpu && d.present && !d.identity.Integrated.Value
	}
	var inUse []string
	if s.inUse != nil {
		inUse = s.inUse()
	}
	cards := []Card{}
	for pci, d := range drafts {
		used := slices.ContainsFunc(inUse, func(device string) bool {
			return strings.EqualFold(device, pci) || sameName(d.identity.Name, device)
		})
		if used || d.gpu && (!d.identity.Integrated.Value || !besideDiscrete || s.allCards) {
			cards = append(cards, s.card(d))
		}
	}
	slices.SortFunc(cards, discreteFirst)
	return cards
}

func discreteFirst(a, b Card) int {
	switch {
	case a.Integrated == b.Integrated:
		return strings.Compare(a.PCI, b.PCI)
	case a.Integrated:
		return 1
	}
	return -1
}

func (d *draft) add(reader string, f *feed) {
	d.identity.Name = cmp.Or(d.identity.Name, f.identity.Name)
	d.identity.Driver = cmp.Or(d.identity.Driver, f.identity.Driver)
	d.identity.Integrated = d.identity.Integrated.Or(f.identity.Integrated)
	d.identity.Capability = cmp.Or(d.identity.Capability, f.identity.Capability)
	d.present = d.present || f.device != nil
	d.gpu = d.gpu || reader != busReader || sensor.VendorName(f.identity.Vendor) != ""
	if !f.current() {
		return
	}
	d.readers = append(d.readers, reader)
	d.sample = fill(d.sample, f.sample)
	if reader == busReader {
		d.bus = f.sample
	}
}

// fill returns a, with what it does not know taken from b.
func fill(a, b sensor.Sample) sensor.Sample {
	return sensor.Sample{
		Asleep:             a.Asleep || b.Asleep,
		LoadPercent:        a.LoadPercent.Or(b.LoadPercent),
		VRAMUsedBytes:      a.VRAMUsedBytes.Or(b.VRAMUsedBytes),
		VRAMTotalBytes:     a.VRAMTotalBytes.Or(b.VRAMTotalBytes),
		GTTUsedBytes:       a.GTTUsedBytes.Or(b.GTTUsedBytes),
		GTTTotalBytes:      a.GTTTotalBytes.Or(b.GTTTotalBytes),
		BudgetUsedBytes:    a.BudgetUsedBytes.Or(b.BudgetUsedBytes),
		BudgetBytes:        a.BudgetBytes.Or(b.BudgetBytes),
		GTTBudgetUsedBytes: a.GTTBudgetUsedBytes.Or(b.GTTBudgetUsedBytes),
		GTTBudgetBytes:     a.GTTBudgetBytes.Or(b.GTTBudgetBytes),
		TemperatureCelsius: a.TemperatureCelsius.Or(b.TemperatureCelsius),
		PowerWatts:         a.PowerWatts.Or(b.PowerWatts),
		PowerLimitWatts:    a.PowerLimitWatts.Or(b.PowerLimitWatts),
		ReceiveBytesPerS:   a.ReceiveBytesPerS.Or(b.ReceiveBytesPerS),
		SendBytesPerS:      a.SendBytesPerS.Or(b.SendBytesPerS),
		Slot:               sensor.Fill(a.Slot, b.Slot),
		Now:                sensor.Fill(a.Now, b.Now),
		Card:               sensor.Fill(a.Card, b.Card),
	}
}

func (s *sampler) card(d *draft) Card {
	id, sample := d.identity, d.sample
	vendor := sensor.VendorName(id.Vendor)
	card := Card{
		PCI:                id.PCI,
		Name:               cmp.Or(id.Name, strings.TrimSpace(vendor+" GPU")),
		Vendor:             cmp.Or(vendor, "other"),
		Driver:             id.Driver,
		Integrated:         id.Integrated.Value,
		Capability:         id.Capability,
		Readers:            d.readers,
		LoadPercent:        sample.LoadPercent,
		VRAMUsedBytes:      sample.VRAMUsedBytes,
		VRAMTotalBytes:     sample.VRAMTotalBytes,
		GTTUsedBytes:       sample.GTTUsedBytes,
		GTTTotalBytes:      sample.GTTTotalBytes,
		BudgetUsedBytes:    sample.BudgetUsedBytes,
		BudgetBytes:        sample.BudgetBytes,
		GTTBudgetUsedBytes: sample.GTTBudgetUsedBytes,
		GTTBudgetBytes:     sample.GTTBudgetBytes,
		TemperatureCelsius: sample.TemperatureCelsius,
		PowerWatts:         sample.PowerWatts,
		PowerLimitWatts:    sample.PowerLimitWatts,
		Asleep:             sample.Asleep,
		Problem:            s.problem(d),
	}
	if !card.Integrated && d.present {
		if s.links[id.PCI] == nil {
			s.links[id.PCI] = &linkWatch{}
		}
		card.Link = s.links[id.PCI].next(sample, d.bus)
	} else {
		delete(s.links, id.PCI)
	}
	return card
}

// problem says why a card's readings are missing, if that is a driver's doing.
func (s *sampler) problem(d *draft) string {
	const hangs = "The driver is not answering. If this lasts, restart the computer."
	if !d.present {
		return "The card has vanished: it was unplugged, or its driver stopped. If it does not come back, restart the computer."
	}
	for _, src := range s.sources {
		f := src.feeds[d.identity.PCI]
		switch {
		case f != nil && f.read.hung():
			return hangs
		case f != nil && f.device == nil:
			return "The driver has lost the card. If it does not come back, restart the computer."
		case f != nil || !src.needed || src.vendor != d.identity.Vendor || d.identity.Integrated.Value:
		case src.scan.hung():
			return hangs
		case src.err != nil:
			return fmt.Sprintf("The card's sensors cannot be read: %v. Install or update the %s driver, then restart the computer.",
				src.err, sensor.VendorName(src.vendor))
		case src.scanned && !src.scan.running():
			return "The driver does not list this card. Check that it is enabled and supported, and in a container that it is passed in."
		}
	}
	driverless := !slices.ContainsFunc(s.sources, func(src *source) bool {
		return !src.scanned || src.name != busReader && src.serves(d.identity.PCI)
	})
	if driverless {
		return "No graphics driver that Shale can read has this card. Install the vendor's driver, then restart the computer."
	}
	return ""
}
