package adl

import (
	"unsafe"

	"shale/internal/units"
	"shale/telemetry/internal/sensor"
)

type device struct {
	*driver
	identity sensor.Identity

	opened bool
	index  uintptr
	fixed  sensor.Sample // what is read once
	stream stream
}

func (d *device) Identity() sensor.Identity { return d.identity }

func (d *device) Close() {
	d.lock()
	defer d.unlock()
	d.stopStream()
}

func (d *device) Read() (sensor.Sample, error) {
	if !d.tryLock() {
		// Another card's call hangs. This card's log is plain memory, and goes on.
		values, _ := d.stream.next()
		return values.sample(d.fixed), nil
	}
	defer d.unlock()
	index, listed := d.indexes[d.identity.PCI]
	if !listed {
		return sensor.Sample{}, failure(badIndex)
	}
	var usedMiB int32
	code := d.usage.Call(d.context, index, uintptr(unsafe.Pointer(&usedMiB)))
	if code == notInitialized || code == badIndex || code == adapterDisabled {
		return sensor.Sample{}, failure(code)
	}
	if !d.opened || index != d.index || d.stream.needsRestart() {
		d.open(index)
	}
	values, logging := d.stream.next()
	if !logging {
		values = d.ask()
	}
	sample := values.sample(d.fixed)
	sample.VRAMUsedBytes = sensor.If(int64(usedMiB)*units.MiB, code >= 0 && usedMiB >= 0)
	return sample, nil
}

func (d *device) open(index uintptr) {
	d.opened, d.index = true, index
	var memory memoryInfo
	if d.memory.Call(d.context, index, uintptr(unsafe.Pointer(&memory))) >= 0 {
		d.fixed.VRAMTotalBytes = sensor.If(memory.sizeBytes, memory.sizeBytes > 0)
	}
	var chipset chipsetInfo
	if d.chipset.Call(d.context, index, uintptr(unsafe.Pointer(&chipset))) >= 0 {
		// Speed types 2 to 6 are Gen1 to Gen5.
		d.fixed.Slot = sensor.Higher(d.fixed.Slot, sensor.NewMode(int(chipset.speedType)-1, int(chipset.lanes)))
		d.fixed.Card = sensor.NewMode(0, int(chipset.maxLanes))
	}
	d.stopStream()
	d.startStream()
}

// ask reads the sensors by the older call, for a log that has not started or has no first entry yet.
func (d *device) ask() sensorValues {
	out := queryOutput{size: int32(unsafe.Sizeof(queryOutput{}))}
	if d.query.Call(d.context, d.index, uintptr(unsafe.Pointer(&out))) < 0 {
		return nil
	}
	values := sensorValues{}
	for id, s := range out.sensors {
		if s.supported != 0 {
			values[id] = int(s.value)
		}
	}
	return values
}

// sensorValues holds the values that a card gave, by sensor id.
type sensorValues map[int]int

// first returns the first of the sensors whose value is plausible. A card may list a sensor that it lacks, with the
// value 0 or 65535.
func (v sensorValues) first(lowest, highest int, ids ...int) sensor.Reading[float64] {
	for _, id := range ids {
		if value, ok := v[id]; ok && value >= lowest && value <= highest {
			return sensor.Known(float64(value))
		}
	}
	return sensor.Reading[float64]{}
}

func (v sensorValues) sample(s sensor.Sample) sensor.Sample {
	s.LoadPercent = v.first(0, 100, loadPercent)
	s.TemperatureCelsius = v.first(1, 150, edgeCelsius, graphicsCelsius, memoryCelsius)
	s.PowerWatts = v.first(1, 2000, boardWatts, asicWatts)
	s.PowerLimitWatts = v.first(1, 2000, laptopLimit)
	if lanes := v[busLanes]; lanes > 0 {
		s.Now = sensor.NewMode(0, lanes)
		if speed, ok := v[busSpeed]; ok {
			s.Now = sensor.NewMode(speed+1, lanes)
		}
	}
	return s
}
