// Package sysman reads Intel cards through Level Zero's system management API.
package sysman

import (
	"cmp"
	"os"
	"runtime"
	"unsafe"

	"shale/telemetry/internal/native"
	"shale/telemetry/internal/sensor"
)

// maxHandles bounds every list.
const maxHandles = 256

type driver struct{ api }

// Open loads and initialises Level Zero. It has no shutdown and its handles need no release, so once initialised it
// stays loaded.
func Open(load native.Loader) (sensor.Driver, error) {
	name := "libze_loader.so.1"
	if runtime.GOOS == "windows" {
		name = "ze_loader.dll"
	}
	lib, err := load(name)
	if err != nil {
		return nil, err
	}
	// With this variable a SYCL runtime starts Sysman the legacy way, and the two ways cannot share a process.
	prefix := "zes"
	if os.Getenv("ZES_ENABLE_SYSMAN") == "1" {
		prefix = "ze"
	}
	if err := lib.Require(prefix + "Init"); err != nil {
		lib.Close()
		return nil, err
	}
	d := &driver{bind(lib, prefix)}
	if code := d.initialize.Call(0); code != success {
		return nil, failure(code)
	}
	return d, nil
}

func (d *driver) Close() {}

func (d *driver) Scan() ([]sensor.Device, error) {
	var drivers [maxHandles]uintptr
	var count uint32
	code := d.drivers.Call(uintptr(unsafe.Pointer(&count)), 0)
	if count = min(count, maxHandles); code == success && count > 0 {
		code = d.drivers.Call(uintptr(unsafe.Pointer(&count)), uintptr(unsafe.Pointer(&drivers)))
	}
	if code != success {
		return nil, failure(code)
	}
	var devices []sensor.Device
	for _, driver := range drivers[:min(count, maxHandles)] {
		for _, handle := range list(d.devices, driver, uintptr(0)) {
			if dev := d.describe(handle); dev != nil {
				devices = append(devices, dev)
			}
		}
	}
	return devices, nil
}

func (d *driver) describe(handle uintptr) *device {
	info := deviceInfo{header: header{tag: deviceInfoType}, core: header{tag: coreInfoType}}
	pci := pciInfo{header: header{tag: pciInfoType}}
	// The loader lists NPUs too.
	if get(d.deviceInfo, handle, &info) != success || get(d.pciInfo, handle, &pci) != success || info.kind > gpuDevice {
		return nil
	}
	return &device{api: &d.api, handle: handle, card: outerLink(pci.generation, pci.width), identity: sensor.Identity{
		PCI:    sensor.Address(pci.domain, pci.bus, pci.device, pci.function),
		Name:   cmp.Or(sensor.CString(info.name[:]), sensor.CString(info.model[:])),
		Vendor: sensor.Intel,
		// Some drivers leave the core properties empty.
		Integrated: sensor.If(info.flags&integratedFlag != 0, info.vendor != 0),
	}}
}

// outerLink drops Gen1 x1, which is what an Arc card's inner link claims whatever the slot.
func outerLink(generation, width int32) sensor.Mode {
	if generation == 1 && width == 1 {
		return sensor.Mode{}
	}
	return sensor.NewMode(int(generation), int(width))
}

// get has f fill a struct.
func get[T any](f native.Func, handle uintptr, out *T) int32 {
	return f.Call(handle, uintptr(unsafe.Pointer(out)))
}

// list asks f for a count and then for the elements, each of which starts as blank. A failure gives none.
func list[T any](f native.Func, parent uintptr, blank T) []T {
	var count uint32
	if f.Call(parent, uintptr(unsafe.Pointer(&count)), 0) != success || count == 0 {
		return nil
	}
	count = min(count, maxHandles)
	elements := make([]T, count)
	for i := range elements {
		elements[i] = blank
	}
	if f.Call(parent, uintptr(unsafe.Pointer(&count)), uintptr(unsafe.Pointer(&elements[0]))) != success {
		return nil
	}
	return elements[:min(int(count), len(elements))]
}
