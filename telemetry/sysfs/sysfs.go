// Package sysfs reads the cards of Linux's amdgpu, xe and i915 drivers.
package sysfs

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"shale/telemetry/internal/pcifs"
	"shale/telemetry/internal/sensor"
)

type driver struct {
	root string
	bus  *pcifs.Bus
}

// Open returns a reader of the file system at root, which is "/" outside tests.
func Open(root string) sensor.Driver { return &driver{root, pcifs.NewBus(root)} }

func (d *driver) Close() {}

func (d *driver) Scan() ([]sensor.Device, error) {
	dirs, err := d.bus.Cards()
	var devices []sensor.Device
	for _, dir := range dirs {
		c := card{dir: dir, module: dir.Driver(), kernel: pcifs.Dir(filepath.Join(d.root, "proc/sys/kernel")).Text("osrelease")}
		switch c.module {
		case "amdgpu":
			devices = append(devices, &radeon{c})
		case "xe", "i915":
			devices = append(devices, &arc{card: c, root: d.root, began: time.Now()})
		}
	}
	return devices, err
}

// card is what the drivers have in common.
type card struct {
	dir    pcifs.Dir
	module string
	kernel string // its release, which is the module's version
	hwmon  pcifs.Dir
}

func (c *card) driver() string { return strings.TrimSuffix(c.module+", Linux "+c.kernel, ", Linux ") }

// sensors returns the card's hwmon folder, or "". It may appear after the driver does.
func (c *card) sensors() pcifs.Dir {
	if c.hwmon == "" {
		c.hwmon = c.dir.First("hwmon", "hwmon", func(d pcifs.Dir) bool { return d.Text("name") == c.module })
	}
	return c.hwmon
}

// awake reports whether the card may be read, and fails once its driver has let go of it.
func (c *card) awake() (bool, error) {
	if c.dir.Driver() != c.module {
		return false, fmt.Errorf("%s no longer drives the card", c.module)
	}
	if !c.hwmon.Has("name") { // a reloaded driver's folder has another number
		c.hwmon = ""
	}
	return !c.dir.Asleep(), nil
}

// scaled returns the first of the attributes that holds at least lowest, divided by unit.
func scaled(dir pcifs.Dir, lowest int64, unit float64, names ...string) sensor.Reading[float64] {
	for _, name := range names {
		if n := dir.Int(name); n.Known && n.Value >= lowest {
			return sensor.Known(float64(n.Value) / unit)
		}
	}
	return sensor.Reading[float64]{}
}
