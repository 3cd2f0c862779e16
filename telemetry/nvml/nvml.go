// Package nvml reads NVIDIA cards through the driver's management library.
package nvml

import (
	"fmt"
	"runtime"
	"strings"
	"unsafe"

	"shale/telemetry/internal/native"
	"shale/telemetry/internal/sensor"
)

type driver struct {
	lib *native.Library
	api
}

// Open loads and initialises NVML, which is thread-safe and counts its users.
func Open(load native.Loader) (sensor.Driver, error) {
	name := "libnvidia-ml.so.1"
	if runtime.GOOS == "windows" {
		name = "nvml.dll"
	}
	lib, err := load(name)
	if err != nil {
		return nil, err
	}
	d := &driver{lib, bind(lib)}
	if err = lib.Require("nvmlInit_v2", "nvmlShutdown", "nvmlDeviceGetPciInfo_v3"); err == nil {
		if code := d.initialize.Call(); code != success {
			err = failure(code)
		}
	}
	if err != nil {
		lib.Close()
		return nil, err
	}
	return d, nil
}

func (d *driver) Close() {
	d.shutdown.Call()
	d.lib.Close()
}

func (d *driver) Scan() ([]sensor.Device, error) {
	var count uint32
	if code := d.count.Call(uintptr(unsafe.Pointer(&count))); code != success {
		return nil, failure(code)
	}
	var version [80]byte
	d.lib.Func("nvmlSystemGetDriverVersion").Call(uintptr(unsafe.Pointer(&version)), uintptr(len(version))) // (char*, unsigned)
	var devices []sensor.Device
	for index := range uintptr(count) {
		var handle uintptr
		var pci pciInfo
		// The count includes cards that are lost, or that this container may not open.
		if d.handle.Call(index, uintptr(unsafe.Pointer(&handle))) != success ||
			d.pci.Call(handle, uintptr(unsafe.Pointer(&pci))) != success {
			continue
		}
		var name [96]byte
		d.name.Call(handle, uintptr(unsafe.Pointer(&name)), uintptr(len(name)))
		var major, minor int32
		d.capability.Call(handle, uintptr(unsafe.Pointer(&major)), uintptr(unsafe.Pointer(&minor)))
		devices = append(devices, &device{api: &d.api, card: handle, identity: sensor.Identity{
			PCI: pci.address(), Name: sensor.CString(name[:]), Vendor: sensor.NVIDIA, Driver: sensor.CString(version[:]),
			Capability: int(10*major + minor),
		}})
	}
	return devices, nil
}

// address takes the function from the text, the only place that has it.
func (p *pciInfo) address() string {
	var function uint32
	if _, digit, ok := strings.Cut(sensor.CString(p.busID[:]), "."); ok {
		_, _ = fmt.Sscanf(digit, "%1x", &function) // a GPU is function 0 unless the text says otherwise
	}
	return sensor.Address(p.domain, p.bus, p.device, function)
}

// device is one card. Its handle needs no release.
type device struct {
	*api
	card     uintptr
	identity sensor.Identity
	lost     error
}

func (d *device) Identity() sensor.Identity { return d.identity }

func (d *device) Close() {}

func (d *device) Read() (sensor.Sample, error) {
	var s sensor.Sample
	var load utilization
	if d.ok(d.utilization.Call(d.card, uintptr(unsafe.Pointer(&load)))) {
		s.LoadPercent = sensor.If(float64(load.gpu), load.gpu <= 100)
	}
	s.VRAMUsedBytes, s.VRAMTotalBytes = d.vram()
	s.TemperatureCelsius = d.temperature()
	s.PowerWatts, s.PowerLimitWatts = watts(d.number(d.power)), watts(d.number(d.powerLimit))
	maxWidth := d.number(d.maxWidth).Value
	s.Now = sensor.NewMode(d.number(d.generation).Value, d.number(d.width).Value)
	s.Slot = sensor.NewMode(d.number(d.slotGeneration).Value, maxWidth)
	s.Card = sensor.NewMode(d.number(d.cardGeneration).Value, maxWidth)
	s.ReceiveBytesPerS, s.SendBytesPerS = d.traffic(receivedBytes), d.traffic(sentBytes)
	return s, d.lost
}

// ok reports whether a call gave a value. Most failures blank that value only; some mean that the card is gone.
func (d *device) ok(code int32) bool {
	if code == gpuLost || code == uninitialized || code == noDriver {
		d.lost = failure(code)
	}
	return code == success
}

func (d *device) number(get native.Func) sensor.Reading[int] {
	var value uint32
	ok := d.ok(get.Call(d.card, uintptr(unsafe.Pointer(&value))))
	return sensor.If(int(value), ok)
}

func watts(milliwatts sensor.Reading[int]) sensor.Reading[float64] {
	return sensor.If(float64(milliwatts.Value)/1000, milliwatts.Known)
}

// vram prefers the second version, which leaves the driver's reserve out of "used", as nvidia-smi does.
func (d *device) vram() (used, total sensor.Reading[int64]) {
	second := memory2{version: memory2Version}
	if d.ok(d.memory2.Call(d.card, uintptr(unsafe.Pointer(&second)))) {
		return sensor.Known(int64(second.used)), sensor.Known(int64(second.total))
	}
	var first memory
	ok := d.ok(d.memory.Call(d.card, uintptr(unsafe.Pointer(&first))))
	return sensor.If(int64(first.used), ok), sensor.If(int64(first.total), ok)
}

func (d *device) temperature() sensor.Reading[float64] {
	t := temperature{version: temperatureVersion, sensor: dieSensor}
	ok := d.ok(d.thermal.Call(d.card, uintptr(unsafe.Pointer(&t)))) ||
		d.ok(d.oldThermal.Call(d.card, dieSensor, uintptr(unsafe.Pointer(&t.celsius))))
	return sensor.If(float64(t.celsius), ok)
}

// traffic takes 20 ms, for which the driver counts bytes.
func (d *device) traffic(direction uintptr) sensor.Reading[float64] {
	var kibPerS uint32
	ok := d.ok(d.throughput.Call(d.card, direction, uintptr(unsafe.Pointer(&kibPerS))))
	return sensor.If(float64(kibPerS)*1024, ok)
}
