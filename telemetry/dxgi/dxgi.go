// Package dxgi reads any vendor's cards on Windows, through DXGI and the GPU performance counters.
package dxgi

import (
	"unsafe"

	"shale/telemetry/internal/native"
	"shale/telemetry/internal/sensor"
)

type driver struct {
	load      native.Loader
	dxgi, gdi *native.Library
	newDevice func(adapter) sensor.Device

	listing  *object // the factory that adapters came from; it tells when they have changed
	adapters []adapter
}

type adapter struct {
	*driver
	identity sensor.Identity
	desc     description
}

func (a adapter) Identity() sensor.Identity { return a.identity }

// OpenMemory opens a reader of the cards' memory and of this process's budget.
func OpenMemory(load native.Loader) (sensor.Driver, error) {
	return open(load, func(a adapter) sensor.Device { return &memoryDevice{adapter: a} })
}

// OpenLoad opens a reader of the cards' load. It walks every engine of every process, so it is best kept for cards
// that have no other.
func OpenLoad(load native.Loader) (sensor.Driver, error) {
	return open(load, func(a adapter) sensor.Device { return &loadDevice{adapter: a} })
}

func open(load native.Loader, newDevice func(adapter) sensor.Device) (sensor.Driver, error) {
	dxgi, err := load("dxgi.dll")
	if err != nil {
		return nil, err
	}
	gdi, err := load("gdi32.dll")
	if err != nil {
		dxgi.Close()
		return nil, err
	}
	return &driver{load: load, dxgi: dxgi, gdi: gdi, newDevice: newDevice}, nil
}

func (d *driver) Close() {
	d.forget()
	d.gdi.Close()
	d.dxgi.Close()
}

func (d *driver) forget() {
	if d.listing != nil {
		d.listing.release()
	}
	d.listing, d.adapters = nil, nil
}

func (d *driver) Scan() ([]sensor.Device, error) {
	if d.listing == nil || d.listing.methods[isCurrent].Call(d.listing.this()) == 0 {
		d.forget()
		factory, err := d.newFactory()
		if err != nil {
			return nil, err
		}
		d.listing = factory
		eachAdapter(factory, func(a *object, desc *description) {
			if identity, ok := locate(d.gdi, desc); ok {
				identity.Driver = a.driverVersion()
				d.adapters = append(d.adapters, adapter{d, identity, *desc})
			}
		})
	}
	var devices []sensor.Device
	for _, a := range d.adapters {
		devices = append(devices, d.newDevice(a))
	}
	return devices, nil
}

func (d *driver) newFactory() (*object, error) {
	var factory *object
	create := d.dxgi.Func("CreateDXGIFactory1") // (GUID*, void**)
	if code := create.Call(uintptr(unsafe.Pointer(factory1ID())), uintptr(unsafe.Pointer(&factory))); code < 0 {
		return nil, failure(code)
	}
	return factory, nil
}

// eachAdapter lends visit each adapter that is hardware.
func eachAdapter(factory *object, visit func(*object, *description)) {
	for index := uintptr(0); ; index++ {
		var a *object
		if factory.methods[enumAdapters].Call(factory.this(), index, uintptr(unsafe.Pointer(&a))) < 0 {
			return
		}
		var desc description
		if a.methods[getDescription].Call(a.this(), uintptr(unsafe.Pointer(&desc))) >= 0 && desc.flags&softwareFlag == 0 {
			visit(a, &desc)
		}
		a.release()
	}
}

// check fails once the adapter's driver has stopped. It comes back under another LUID.
func (a adapter) check() error {
	open := kernelAdapter{luid: a.desc.luid}
	if code := a.gdi.Func("D3DKMTOpenAdapterFromLuid").Call(uintptr(unsafe.Pointer(&open))); code != 0 {
		return failure(code)
	}
	a.gdi.Func("D3DKMTCloseAdapter").Call(uintptr(unsafe.Pointer(&open.handle)))
	return nil
}
