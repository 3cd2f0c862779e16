// Package adl reads AMD cards on Windows through the driver's display library and its power management log.
package adl

import (
	"time"
	"unsafe"

	"shale/telemetry/internal/native"
	"shale/telemetry/internal/sensor"
)

// maxRows bounds the adapter list. A card has one row for each of its outputs.
const maxRows = 250

type driver struct {
	lib, runtime *native.Library
	api
	context uintptr

	// turn is held during every call, since ADL is not thread-safe, and guards the fields below. It is a channel so
	// that one card can give up waiting for another that hangs.
	turn    chan struct{}
	indexes map[string]uintptr // by PCI address; nil before the first scan
}

// Open loads ADL and creates its context.
func Open(load native.Loader) (sensor.Driver, error) {
	lib, err := load("atiadlxx.dll")
	if err != nil {
		return nil, err
	}
	// ADL wants an allocator of C memory. Giving it C's own spares a Go callback, which could never be freed.
	runtime, err := load("msvcrt.dll")
	if err != nil {
		lib.Close()
		return nil, err
	}
	d := &driver{lib: lib, runtime: runtime, api: bind(lib), turn: make(chan struct{}, 1)}
	if err = lib.Require("ADL2_Main_Control_Create", "ADL2_Main_Control_Destroy"); err == nil {
		const presentOnly = 1
		if code := d.create.Call(uintptr(runtime.Func("malloc")), presentOnly, uintptr(unsafe.Pointer(&d.context))); code < 0 {
			err = failure(code)
		}
	}
	if err != nil {
		lib.Close()
		runtime.Close()
		return nil, err
	}
	return d, nil
}

func (d *driver) Close() {
	d.destroy.Call(d.context)
	d.lib.Close()
	d.runtime.Close()
}

func (d *driver) lock()   { d.turn <- struct{}{} }
func (d *driver) unlock() { <-d.turn }

func (d *driver) tryLock() bool {
	select {
	case d.turn <- struct{}{}:
		return true
	case <-time.After(200 * time.Millisecond):
		return false
	}
}

func (d *driver) Scan() ([]sensor.Device, error) {
	d.lock()
	defer d.unlock()
	if d.indexes != nil {
		d.refresh.Call(d.context)
	}
	rows, err := d.rows()
	if err != nil {
		return nil, err
	}
	d.indexes = map[string]uintptr{}
	var devices []sensor.Device
	// Of a card's rows, take one that has sensors if there is one.
	for _, needSensors := range []bool{true, false} {
		for i := range rows {
			row, index := &rows[i], uintptr(rows[i].index)
			pci := sensor.Address(0, uint32(row.bus), uint32(row.device), uint32(row.function))
			if _, seen := d.indexes[pci]; seen || !row.radeon() || needSensors && d.sensors(index).ids[0] == 0 {
				continue
			}
			d.indexes[pci] = index
			devices = append(devices, &device{driver: d, identity: sensor.Identity{
				PCI: pci, Name: sensor.CString(row.name[:]), Vendor: sensor.AMD, Integrated: d.integrated(index),
			}})
		}
	}
	return devices, nil
}

func (d *driver) rows() ([]adapterInfo, error) {
	var count int32
	if code := d.count.Call(d.context, uintptr(unsafe.Pointer(&count))); code < 0 {
		return nil, failure(code)
	}
	if count <= 0 {
		return nil, nil
	}
	rows := make([]adapterInfo, min(count, maxRows))
	for i := range rows {
		rows[i].size = int32(unsafe.Sizeof(rows[i]))
	}
	if code := d.adapters.Call(d.context, uintptr(unsafe.Pointer(&rows[0])), uintptr(len(rows))*unsafe.Sizeof(rows[0])); code < 0 {
		return nil, failure(code)
	}
	return rows, nil
}

// radeon knows AMD's id in the decimal digits that ADL gives it, negative on some APUs. Other vendors have rows too.
func (a *adapterInfo) radeon() bool {
	return a.bus >= 0 && (a.vendor == 1002 || a.vendor == -1002 || a.vendor == sensor.AMD)
}

func (d *driver) integrated(index uintptr) sensor.Reading[bool] {
	var types, valid int32
	code := d.family.Call(d.context, index, uintptr(unsafe.Pointer(&types)), uintptr(unsafe.Pointer(&valid)))
	types &= valid
	return sensor.If(types&integratedFamily != 0, code >= 0 && types&(integratedFamily|discreteFamily) != 0)
}

// sensors returns the sensors that a row can log.
func (d *driver) sensors(index uintptr) *sensorList {
	var list sensorList
	if d.support.Call(d.context, index, uintptr(unsafe.Pointer(&list))) < 0 {
		return &sensorList{}
	}
	return &sensorList{ids: list.ids}
}
