// Package pcifs finds graphics cards in Linux's sysfs and reads their attributes.
package pcifs

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"shale/telemetry/internal/sensor"
)

// Dir is a folder of sysfs. Any attribute in it may be absent or fail to read.
type Dir string

// Path returns the path of a file in the folder.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// Name returns the folder's own name, which for a PCI device is its address.
func (d Dir) Name() string { return filepath.Base(string(d)) }

// Text returns an attribute, or "".
func (d Dir) Text(name string) string {
	if d == "" {
		return ""
	}
	data, _ := os.ReadFile(d.Path(name))
	return strings.TrimSpace(string(data))
}

// Int returns an attribute that is a whole number, decimal or with 0x.
func (d Dir) Int(name string) sensor.Reading[int64] {
	text, base := d.Text(name), 10
	if digits, hex := strings.CutPrefix(text, "0x"); hex {
		text, base = digits, 16
	}
	n, err := strconv.ParseInt(text, base, 64)
	return sensor.If(n, err == nil)
}

// Has reports whether an attribute exists, without reading it.
func (d Dir) Has(name string) bool {
	_, err := os.Lstat(d.Path(name))
	return d != "" && err == nil
}

// First returns the first subfolder of folder whose name begins with prefix and that keep accepts, or "".
func (d Dir) First(folder, prefix string, keep func(Dir) bool) Dir {
	entries, _ := os.ReadDir(d.Path(folder))
	for _, entry := range entries {
		if sub := Dir(filepath.Join(d.Path(folder), entry.Name())); strings.HasPrefix(entry.Name(), prefix) && (keep == nil || keep(sub)) {
			return sub
		}
	}
	return ""
}

// Driver returns the name of the kernel driver that has the device, or "".
func (d Dir) Driver() string {
	target, err := os.Readlink(d.Path("driver"))
	if err != nil {
		return ""
	}
	return filepath.Base(target)
}

// Asleep reports whether the device is powered down. Reading its other attributes would fail, or wake it.
func (d Dir) Asleep() bool { return d.Text("power/runtime_status") == "suspended" }

// Bus lists the graphics cards of one machine.
type Bus struct {
	devices Dir
	other   map[string]bool // addresses that hold something else, so that a scan need not open them again
	count   int
}

// NewBus returns the bus of the file system at root, which is "/" outside tests.
func NewBus(root string) *Bus { return &Bus{devices: Dir(filepath.Join(root, "sys/bus/pci/devices"))} }

// Cards returns the cards' folders, in which a device's parent folder is the bridge above it.
func (b *Bus) Cards() ([]Dir, error) {
	entries, err := os.ReadDir(string(b.devices))
	if err != nil {
		return nil, fmt.Errorf("listing PCI devices: %w", err)
	}
	if len(entries) != b.count || b.other == nil {
		b.count, b.other = len(entries), map[string]bool{}
	}
	var cards []Dir
	for _, entry := range entries {
		if b.other[entry.Name()] {
			continue
		}
		dir := Dir(b.devices.Path(entry.Name()))
		if !dir.isCard() {
			b.other[entry.Name()] = true
		} else if resolved, err := filepath.EvalSymlinks(string(dir)); err == nil {
			cards = append(cards, Dir(resolved))
		}
	}
	return cards, nil
}

// isCard accepts display controllers and AMD's accelerators, but not the virtual functions that share a card.
func (d Dir) isCard() bool {
	const display, accelerator = 0x03, 0x12
	class := d.Int("class").Value >> 16
	return (class == display || class == accelerator && d.Int("vendor").Value == sensor.AMD) && !d.Has("physfn")
}
