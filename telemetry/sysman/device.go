package sysman

import (
	"math"
	"runtime"
	"unsafe"

	"shale/telemetry/internal/sensor"
)

type device struct {
	*api
	handle   uintptr
	identity sensor.Identity
	card     sensor.Mode
	lost     error

	// The card's parts, found by the first Read. A handle is 0 where the card has no such part.
	opened      bool
	modules     []module
	groups      []meter
	thermometer uintptr
	power       meter
}

type module struct {
	handle    uintptr
	sizeBytes uint64 // 0 if only the state has it
}

type meter struct {
	handle uintptr
	rate   sensor.Rate
}

func (d *device) Identity() sensor.Identity { return d.identity }

func (d *device) Close() {}

// ok reports whether a call gave a value, and notes a lost card.
func (d *device) ok(code int32) bool {
	if code == deviceLost {
		d.lost = failure(code)
	}
	return code == success
}

func (d *device) Read() (sensor.Sample, error) {
	if !d.opened {
		d.opened = true
		d.findModules()
		d.findEngines()
		d.findThermometer()
		d.findPower()
	}
	s := sensor.Sample{Card: d.card, LoadPercent: d.load()}
	s.VRAMUsedBytes, s.VRAMTotalBytes = d.vram()
	var celsius float64
	if d.thermometer != 0 && d.ok(get(d.temperature, d.thermometer, &celsius)) {
		s.TemperatureCelsius = sensor.If(celsius, celsius > 0 && celsius < 200)
	}
	if d.power.handle != 0 {
		s.PowerWatts, s.PowerLimitWatts = d.watts(), d.limitWatts()
	}
	if link := (pciState{header: header{tag: pciStateType}}); d.ok(get(d.pciState, d.handle, &link)) {
		s.Now = outerLink(link.generation, link.width)
	}
	return s, d.lost
}

// findModules leaves out system memory, whose figures are the host's and say nothing of the GPU.
func (d *device) findModules() {
	for _, handle := range list(d.memories, d.handle, uintptr(0)) {
		info := memoryInfo{header: header{tag: memoryInfoType}}
		if d.ok(get(d.memoryInfo, handle, &info)) && info.location == deviceMemory {
			d.modules = append(d.modules, module{handle, info.sizeBytes})
		}
	}
}

func (d *device) findEngines() {
	for _, handle := range list(d.engines, d.handle, uintptr(0)) {
		info := engineInfo{header: header{tag: engineInfoType}}
		if !d.ok(get(d.engineInfo, handle, &info)) {
			continue
		}
		switch info.kind {
		case allEngines, allCompute, oneCompute, oneRender, allRender:
			d.groups = append(d.groups, meter{handle: handle})
		}
	}
}

func (d *device) findThermometer() {
	for _, handle := range list(d.thermometers, d.handle, uintptr(0)) {
		info := thermometerInfo{header: header{tag: thermometerInfoType}}
		if d.ok(get(d.thermometerInfo, handle, &info)) && (info.kind == gpuSensor || info.kind == globalSensor && d.thermometer == 0) {
			d.thermometer = handle
		}
	}
}

// findPower takes one domain: the card's, else the package's, which is a part of it, else one without a name.
func (d *device) findPower() {
	best := 0
	for _, handle := range list(d.powerDomains, d.handle, uintptr(0)) {
		extension := &powerExtension{header: header{tag: powerExtensionType}, defaultLimit: &powerLimit{header: header{tag: powerLimitType}}}
		info := powerInfo{header: header{powerInfoType, unsafe.Pointer(extension)}}
		var pinned runtime.Pinner // the driver follows these pointers
		pinned.Pin(extension)
		pinned.Pin(extension.defaultLimit)
		ok := d.ok(get(d.powerInfo, handle, &info))
		pinned.Unpin()
		if rank := map[uint32]int{cardDomain: 3, packageDomain: 2, 0: 1}[extension.domain]; ok && !info.onSubdevice && rank > best {
			best, d.power.handle = rank, handle
		}
	}
}

// load is that of the busiest group: "all engines" is a mean in which idle video engines hide a full compute load.
func (d *device) load() sensor.Reading[float64] {
	var busiest sensor.Reading[float64]
	for i := range d.groups {
		var c counter
		if !d.ok(get(d.activity, d.groups[i].handle, &c)) {
			continue
		}
		if share := d.groups[i].rate.Next(c.count, c.microseconds); share.Known && share.Value >= busiest.Value {
			busiest = share
		}
	}
	return sensor.Percent(busiest)
}

func (d *device) vram() (used, total sensor.Reading[int64]) {
	usedKnown := true
	for _, m := range d.modules {
		// Windows may succeed without writing the free bytes. Linux shows all as free to a user without CAP_PERFMON.
		state := memoryState{header: header{tag: memoryStateType}, freeBytes: math.MaxUint64}
		ok := d.ok(get(d.memoryState, m.handle, &state))
		size := state.sizeBytes
		if size == 0 {
			size = m.sizeBytes
		}
		total.Value += int64(size)
		used.Value += int64(size - state.freeBytes)
		usedKnown = usedKnown && ok && state.freeBytes < size
	}
	return sensor.If(used.Value, usedKnown && total.Value > 0), sensor.If(total.Value, total.Value > 0)
}

func (d *device) watts() sensor.Reading[float64] {
	var c counter
	if !d.ok(get(d.energy, d.power.handle, &c)) {
		return sensor.Reading[float64]{}
	}
	return d.power.rate.Next(c.count, c.microseconds)
}

func (d *device) limitWatts() sensor.Reading[float64] {
	for _, l := range list(d.powerLimits, d.power.handle, powerLimit{header: header{tag: powerLimitType}}) {
		if l.level == sustainedLevel && l.unit == milliwattUnit && l.enabled && l.limit > 0 {
			return sensor.Known(float64(l.limit) / 1000)
		}
	}
	return sensor.Reading[float64]{}
}
