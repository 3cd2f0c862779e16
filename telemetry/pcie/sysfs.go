package pcie

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"shale/telemetry/internal/pcifs"
	"shale/telemetry/internal/sensor"
)

type sysfsBus struct {
	root  string
	bus   *pcifs.Bus
	names map[model]string // the lists are large, so each model is looked up once
}

// OpenSysfs returns a reader of Linux's PCI bus in the file system at root, which is "/" outside tests.
func OpenSysfs(root string) sensor.Driver {
	return &sysfsBus{root, pcifs.NewBus(root), map[model]string{}}
}

func (b *sysfsBus) Close() {}

func (b *sysfsBus) Scan() ([]sensor.Device, error) {
	dirs, err := b.bus.Cards()
	var devices []sensor.Device
	for _, dir := range dirs {
		gpu := sysfsNode{dir}
		m := model{revision: uint8(dir.Int("revision").Value)}
		m.vendor, m.device = gpu.ids()
		if b.names[m] == "" {
			b.names[m] = m.name(b.root)
		}
		devices = append(devices, newDevice(gpu, b.names[m]))
	}
	return devices, err
}

type sysfsNode struct{ dir pcifs.Dir }

func (n sysfsNode) ids() (vendor, device uint16) {
	return uint16(n.dir.Int("vendor").Value), uint16(n.dir.Int("device").Value)
}

func (n sysfsNode) address() string { return n.dir.Name() }

func (n sysfsNode) best() sensor.Mode { return n.mode("max_link_speed", "max_link_width") }

func (n sysfsNode) now() sensor.Mode { return n.mode("current_link_speed", "current_link_width") }

func (n sysfsNode) mode(speed, width string) sensor.Mode {
	return sensor.NewMode(generation(n.dir.Text(speed)), int(n.dir.Int(width).Value))
}

// generation reads a speed such as "16.0 GT/s PCIe" or "8 GT/s". It returns 0 for "Unknown".
func generation(speed string) int {
	number, _, _ := strings.Cut(speed, " ")
	rate, _ := strconv.ParseFloat(number, 64)
	return slices.Index([]float64{2.5, 5, 8, 16, 32, 64, 128}, rate) + 1
}

func (n sysfsNode) parent() node {
	if above := pcifs.Dir(filepath.Dir(string(n.dir))); above.Has("class") && above.Has("vendor") {
		return sysfsNode{above}
	}
	return nil
}

func (n sysfsNode) state() (asleep bool, gone error) {
	if !n.dir.Has("class") {
		return false, errors.New("the card is no longer on the bus")
	}
	return n.dir.Asleep(), nil
}
