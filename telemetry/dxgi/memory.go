package dxgi

import (
	"unsafe"

	"shale/telemetry/internal/sensor"
	"shale/telemetry/pdh"
)

// memoryDevice takes the budget from DXGI. DXGI's usage is this process's only, so the card's comes from the counters.
type memoryDevice struct {
	adapter
	opened   bool
	budget   *object    // IDXGIAdapter3; nil before Windows 10
	counters *pdh.Query // nil where the counters are switched off
}

func (d *memoryDevice) open() {
	d.opened = true
	d.counters, _ = pdh.Open(d.load, `\GPU Adapter Memory(*)\Dedicated Usage`, `\GPU Adapter Memory(*)\Shared Usage`)
	factory, err := d.newFactory()
	if err != nil {
		return
	}
	defer factory.release()
	eachAdapter(factory, func(a *object, desc *description) {
		if desc.luid == d.desc.luid && d.budget == nil {
			a.methods[queryInterface].Call(a.this(), uintptr(unsafe.Pointer(adapter3ID())), uintptr(unsafe.Pointer(&d.budget)))
		}
	})
}

func (d *memoryDevice) Close() {
	if d.budget != nil {
		d.budget.release()
	}
	if d.counters != nil {
		d.counters.Close()
	}
}

func (d *memoryDevice) Read() (sensor.Sample, error) {
	if err := d.check(); err != nil {
		return sensor.Sample{}, err
	}
	if !d.opened {
		d.open()
	}
	s := sensor.Sample{VRAMTotalBytes: sensor.Known(int64(d.desc.vramBytes)), GTTTotalBytes: sensor.Known(int64(d.desc.sharedBytes))}
	s.BudgetUsedBytes, s.BudgetBytes = d.readBudget(localMemory)
	s.GTTBudgetUsedBytes, s.GTTBudgetBytes = d.readBudget(nonLocalMemory)
	if d.counters != nil {
		used, prefix := []*sensor.Reading[int64]{&s.VRAMUsedBytes, &s.GTTUsedBytes}, d.desc.luid.instance()
		d.counters.Collect(func(counter int, instance string, bytes float64) {
			if _, ours := after(instance, prefix); ours {
				*used[counter] = sensor.Known(used[counter].Value + int64(bytes))
			}
		})
	}
	return s, nil
}

func (d *memoryDevice) readBudget(group uintptr) (used, budget sensor.Reading[int64]) {
	var info memoryInfo
	ok := d.budget != nil && d.budget.methods[queryMemory].Call(d.budget.this(), 0, group, uintptr(unsafe.Pointer(&info))) >= 0
	return sensor.If(int64(info.usedBytes), ok), sensor.If(int64(info.budgetBytes), ok)
}
