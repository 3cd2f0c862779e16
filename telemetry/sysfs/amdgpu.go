package sysfs

import "shale/telemetry/internal/sensor"

type radeon struct{ card }

func (r *radeon) Identity() sensor.Identity {
	return sensor.Identity{
		PCI: r.dir.Name(), Name: r.dir.Text("product_name"), Vendor: sensor.AMD, Driver: r.driver(),
		// Only APUs have a northbridge voltage.
		Integrated: sensor.If(true, r.sensors().Has("in1_input")),
	}
}

func (r *radeon) Close() {}

func (r *radeon) Read() (sensor.Sample, error) {
	awake, err := r.awake()
	if err != nil {
		return sensor.Sample{}, err
	}
	// The kernel keeps the memory figures itself, so they do not wake the card.
	s := sensor.Sample{
		Asleep:        !awake,
		VRAMUsedBytes: r.dir.Int("mem_info_vram_used"), VRAMTotalBytes: r.dir.Int("mem_info_vram_total"),
		GTTUsedBytes: r.dir.Int("mem_info_gtt_used"), GTTTotalBytes: r.dir.Int("mem_info_gtt_total"),
	}
	if !awake {
		return s, nil
	}
	hwmon := r.sensors()
	if load := scaled(r.dir, 0, 1, "gpu_busy_percent"); load.Value <= 100 {
		s.LoadPercent = load
	}
	s.TemperatureCelsius = scaled(hwmon, 1, 1e3, "temp1_input", "temp3_input", "temp2_input") // edge, memory, hotspot
	s.PowerWatts = scaled(hwmon, 0, 1e6, "power1_average", "power1_input")
	s.PowerLimitWatts = scaled(hwmon, 1, 1e6, "power1_cap")
	return s, nil
}
