package sysfs

import (
	"os"
	"path/filepath"
	"time"

	"shale/telemetry/internal/sensor"
)

// arc is an Intel GPU, discrete or not.
type arc struct {
	card
	root         string
	began        time.Time
	energy, idle sensor.Rate
	render       *os.File // xe's render node, once it has been opened
}

func (a *arc) Identity() sensor.Identity {
	return sensor.Identity{PCI: a.dir.Name(), Vendor: sensor.Intel, Driver: a.driver()}
}

func (a *arc) Close() {
	if a.render != nil {
		_ = a.render.Close() // nothing was written
	}
}

func (a *arc) Read() (sensor.Sample, error) {
	awake, err := a.awake()
	if !awake {
		a.energy, a.idle = sensor.Rate{}, sensor.Rate{}
		return sensor.Sample{Asleep: true}, err
	}
	var s sensor.Sample
	hwmon, microseconds := a.sensors(), uint64(time.Since(a.began).Microseconds())
	// xe has the whole card in its first channel and the package in its second; some cards have only one.
	if microjoules := scaled(hwmon, 0, 1, "energy1_input", "energy2_input"); microjoules.Known {
		s.PowerWatts = a.energy.Next(uint64(microjoules.Value), microseconds)
	}
	s.PowerLimitWatts = scaled(hwmon, 1, 1e6, "power1_max", "power2_max", "power1_cap", "power2_cap", "power1_rated_max", "power2_rated_max")
	s.TemperatureCelsius = scaled(hwmon, 1, 1e3, "temp1_input", "temp2_input", "temp3_input")
	// Time out of the idle state stands in for load, which it overstates when that is light.
	if idleMs := a.idleMs(); idleMs.Known {
		idle := a.idle.Next(uint64(idleMs.Value)*1000, microseconds)
		s.LoadPercent = sensor.Percent(sensor.If(1-idle.Value, idle.Known))
	}
	if a.module == "xe" {
		s.VRAMUsedBytes, s.VRAMTotalBytes = parseRegions(a.regions())
	}
	return s, nil
}

func (a *arc) idleMs() sensor.Reading[int64] {
	if a.module == "xe" {
		return a.dir.Int("tile0/gt0/gtidle/idle_residency_ms")
	}
	drm := a.dir.First("drm", "card", nil)
	return drm.Int("gt/gt0/rc6_residency_ms").Or(drm.Int("power/rc6_residency_ms"))
}

// regions asks xe for its memory regions, which are not in sysfs. The user needs access to the render node.
func (a *arc) regions() []byte {
	if a.render == nil {
		node := a.dir.First("drm", "renderD", nil)
		if node == "" {
			return nil
		}
		if a.render, _ = os.Open(filepath.Join(a.root, "dev/dri", node.Name())); a.render == nil {
			return nil
		}
	}
	return queryRegions(a.render)
}
