package dxgi

import (
	"fmt"
	"strings"

	"shale/telemetry/internal/sensor"
	"shale/telemetry/pdh"
)

type loadDevice struct {
	adapter
	opened   bool
	counters *pdh.Query // nil where the counters are switched off
}

func (d *loadDevice) Close() {
	if d.counters != nil {
		d.counters.Close()
	}
}

func (d *loadDevice) Read() (sensor.Sample, error) {
	if err := d.check(); err != nil {
		return sensor.Sample{}, err
	}
	if !d.opened {
		d.opened = true
		d.counters, _ = pdh.Open(d.load, `\GPU Engine(*)\Utilization Percentage`)
	}
	engines, prefix := engineLoads{}, d.desc.luid.instance()
	if d.counters != nil {
		d.counters.Collect(func(_ int, instance string, percent float64) { engines.add(prefix, instance, percent) })
	}
	return sensor.Sample{LoadPercent: engines.busiest()}, nil
}

// engineLoads sums each engine's load over the processes. Every engine counts: compute work does not show under "3D".
type engineLoads map[string]float64

// add takes an instance such as pid_4_luid_0x00000000_0x0000C0DE_phys_0_eng_2_engtype_Compute_0.
func (e engineLoads) add(prefix, instance string, percent float64) {
	if rest, ours := after(instance, prefix); ours && percent >= 0 {
		engine, _, _ := strings.Cut(rest, "_engtype")
		e[engine] += percent
	}
}

func (e engineLoads) busiest() sensor.Reading[float64] {
	highest := 0.0
	for _, percent := range e {
		highest = max(highest, percent)
	}
	return sensor.If(min(highest, 100), len(e) > 0)
}

// instance returns the adapter's part of its counters' instance names, in lower case.
func (l luid) instance() string { return fmt.Sprintf("luid_0x%08x_0x%08x_", l.high, l.low) }

func after(instance, part string) (rest string, found bool) {
	_, rest, found = strings.Cut(strings.ToLower(instance), part)
	return rest, found
}
