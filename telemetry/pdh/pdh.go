// Package pdh reads Windows performance counters.
package pdh

import (
	"fmt"
	"unsafe"

	"shale/telemetry/internal/native"
	"shale/telemetry/internal/sensor"
)

const (
	moreData     = 0x800007D2
	doubleNoCap  = 0x200 | 0x8000 // PDH_FMT_DOUBLE | PDH_FMT_NOCAP100
	newDataValid = 1              // the higher of the two statuses that mean a value
)

// item is PDH_FMT_COUNTERVALUE_ITEM_W. Its name is an address inside the array's own buffer.
type item struct {
	name   uintptr
	status uint32
	value  float64
}

// Query is a set of counters that are collected together. One goroutine uses it at a time.
type Query struct {
	lib      *native.Library
	collect  native.Func // (PDH_HQUERY)
	array    native.Func // (PDH_HCOUNTER, DWORD format, DWORD* bytes, DWORD* count, PDH_FMT_COUNTERVALUE_ITEM_W*)
	handle   uintptr
	counters []uintptr
	buffer   []item
}

// Open opens the counters with these English paths, whatever the language of Windows.
func Open(load native.Loader, paths ...string) (*Query, error) {
	lib, err := load("pdh.dll")
	if err != nil {
		return nil, err
	}
	q := &Query{
		lib: lib, collect: lib.Func("PdhCollectQueryData"), array: lib.Func("PdhGetFormattedCounterArrayW"),
		counters: make([]uintptr, len(paths)),
	}
	// (LPCWSTR source, DWORD_PTR user, PDH_HQUERY*)
	if code := lib.Func("PdhOpenQueryW").Call(0, 0, uintptr(unsafe.Pointer(&q.handle))); code != 0 {
		lib.Close()
		return nil, fmt.Errorf("opening a PDH query: code %#x", uint32(code))
	}
	add := lib.Func("PdhAddEnglishCounterW") // (PDH_HQUERY, LPCWSTR path, DWORD_PTR user, PDH_HCOUNTER*)
	for i, path := range paths {
		if code := add.Call(q.handle, uintptr(unsafe.Pointer(sensor.Wide(path))), 0, uintptr(unsafe.Pointer(&q.counters[i]))); code != 0 {
			q.Close()
			return nil, fmt.Errorf("adding the counter %s: code %#x", path, uint32(code))
		}
	}
	return q, nil
}

// Close closes the query with its counters.
func (q *Query) Close() {
	q.lib.Func("PdhCloseQuery").Call(q.handle)
	q.lib.Close()
}

// Collect calls visit for each instance that has a value; counter is the position of its path. A rate has values
// from the second time on.
func (q *Query) Collect(visit func(counter int, instance string, value float64)) {
	if q.collect.Call(q.handle) != 0 {
		return
	}
	for i, counter := range q.counters {
		items := q.items(counter)
		if len(items) == 0 {
			continue
		}
		base := unsafe.Pointer(&q.buffer[0])
		chars := unsafe.Slice((*uint16)(base), uintptr(len(q.buffer))*unsafe.Sizeof(item{})/2)
		for _, it := range items {
			if at := (it.name - uintptr(base)) / 2; it.status <= newDataValid && at < uintptr(len(chars)) {
				visit(i, sensor.WideString(chars[at:]), it.value)
			}
		}
	}
}

// items asks for the size and then for the array, a few times if instances appear in between.
func (q *Query) items(counter uintptr) []item {
	const itemBytes = uint32(unsafe.Sizeof(item{}))
	for range 3 {
		var bytes, count uint32
		if uint32(q.array.Call(counter, doubleNoCap, uintptr(unsafe.Pointer(&bytes)), uintptr(unsafe.Pointer(&count)), 0)) != moreData {
			return nil
		}
		if need := int(bytes/itemBytes) + 1; need > len(q.buffer) {
			q.buffer = make([]item, need)
		}
		bytes = uint32(len(q.buffer)) * itemBytes
		code := q.array.Call(counter, doubleNoCap, uintptr(unsafe.Pointer(&bytes)), uintptr(unsafe.Pointer(&count)), uintptr(unsafe.Pointer(&q.buffer[0])))
		if code == 0 {
			return q.buffer[:min(int(count), len(q.buffer))]
		}
	}
	return nil
}
