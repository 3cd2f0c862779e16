// Package pcie lists the graphics cards on the PCI bus and follows each one's link to its slot and on to the CPU.
package pcie

import (
	"strings"

	"shale/telemetry/internal/sensor"
)

// node is a device or a bridge, as one OS shows it.
type node interface {
	ids() (vendor, device uint16)
	address() string
	// best and now describe the link above an endpoint or upstream port, and below a root or downstream port.
	best() sensor.Mode
	now() sensor.Mode
	// parent returns the PCI bridge above, or nil.
	parent() node
	state() (asleep bool, gone error)
}

// maxDepth bounds a climb through bridges.
const maxDepth = 16

type device struct {
	identity sensor.Identity
	gpu      node
	port     node // the card's end of the slot's link
	fixed    sensor.Sample
	surveyed bool
}

func newDevice(gpu node, name string) *device {
	vendor, _ := gpu.ids()
	d := &device{gpu: gpu, port: gpu, identity: sensor.Identity{PCI: gpu.address(), Name: name, Vendor: vendor}}
	// Radeon and Arc cards have a switch on board, and the GPU's own link only goes to that.
	for range 2 {
		if above := d.port.parent(); above != nil && onCard(above) {
			d.port = above
		}
	}
	d.identity.Integrated = sensor.If(d.port == gpu, d.port != gpu || integrated(gpu))
	return d
}

// onCard knows the ports of the cards' own switches. AMD's CPUs and chipsets have another vendor id than its GPUs.
func onCard(bridge node) bool {
	const amdCPU = 0x1022
	switch vendor, id := bridge.ids(); vendor {
	case sensor.AMD:
		return id>>8 == 0x14 // Vega 20 and later; older ids are ATI's chipsets
	case amdCPU:
		return id == 0x1470 || id == 0x1471 // Vega 10
	case sensor.Intel:
		return id == 0x490f || id == 0x4910 || id>>3 == 0x4fa0>>3 || id>>4 == 0xe2f // DG1, Alchemist, Battlemage
	}
	return false
}

// integrated knows the fixed places of the GPUs in Intel's and AMD's processors.
func integrated(gpu node) bool {
	vendor, _ := gpu.ids()
	if vendor == sensor.Intel {
		return gpu.address() == "0000:00:02.0"
	}
	above := gpu.parent()
	return vendor == sensor.AMD && above != nil && strings.HasSuffix(above.address(), ":00:08.1")
}

func (d *device) Identity() sensor.Identity { return d.identity }

func (d *device) Close() {}

func (d *device) Read() (sensor.Sample, error) {
	asleep, gone := d.gpu.state()
	if gone == nil && !asleep && !d.surveyed {
		d.surveyed = true
		d.survey()
	}
	s := d.fixed
	s.Asleep = asleep
	if gone == nil && !asleep && d.port != nil {
		s.Now = d.port.now()
	}
	return s, gone
}

// survey finds what the card, its slot and the bridges beyond can do.
func (d *device) survey() {
	card := d.port.best()
	if card.Generation.Value == 1 {
		// No such card is that slow. This is an idle NVIDIA card, or at x1 the inner link of an unknown Arc.
		card.Generation = sensor.Reading[int]{}
		if card.Width.Value == 1 {
			d.port = nil
			return
		}
	}
	d.fixed.Card = card
	if !card.Width.Known && d.identity.Vendor == sensor.AMD {
		// Windows may say nothing of bridges. A Radeon's inner link has the card's generation, but always 16 lanes.
		d.fixed.Card.Generation = d.gpu.best().Generation
	}
	slot := d.port.parent()
	if slot == nil {
		return
	}
	// A virtual machine's port claims what it likes, even less than the link is doing.
	best, now := slot.best(), d.port.now()
	if sensor.Complete(now) && sensor.Lower(now, best) != now {
		return
	}
	d.fixed.Slot, d.fixed.Path = sensor.Lower(card, best), slowestAbove(slot)
}

// slowestAbove returns the slowest link between a switch's downstream port and the CPU. Each switch on the way, such
// as a chipset, adds an upstream port and the port that it hangs from.
func slowestAbove(port node) sensor.Mode {
	var slowest sensor.Mode
	for range maxDepth {
		upstream := port.parent()
		if upstream == nil {
			break
		}
		if port = upstream.parent(); port == nil {
			break
		}
		// Thunderbolt and USB4 tunnels claim Gen1, whatever they carry.
		hop := sensor.Lower(upstream.best(), port.best())
		if sensor.Complete(hop) && hop.Generation.Value > 1 && (!sensor.Complete(slowest) || sensor.Slower(hop, slowest)) {
			slowest = hop
		}
	}
	return slowest
}
