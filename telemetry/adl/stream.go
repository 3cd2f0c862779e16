package adl

import (
	"runtime/debug"
	"unsafe"
)

const (
	sampleRateMs = 1000
	// A log that has not changed for this many reads has stalled, as it does in deep idle.
	stalledReads = 3
	// A stalled log is restarted once in this many reads.
	restartReads = 5
)

// stream is a card's running log, which the driver writes into shared memory.
type stream struct {
	handle    uint32   // 0 unless the log runs
	log       *logData // nil unless the log runs
	index     uintptr  // the row that it was started on
	last      logData
	unchanged int
}

func (d *device) startStream() {
	input := d.sensors(d.index)
	input.sampleRateMs = sampleRateMs
	var handle uint32
	if input.ids[0] == 0 || d.createDevice.Call(d.context, d.index, uintptr(unsafe.Pointer(&handle))) < 0 {
		return
	}
	var out startOutput
	if d.start.Call(d.context, d.index, uintptr(unsafe.Pointer(input)), uintptr(unsafe.Pointer(&out)), uintptr(handle)) < 0 {
		d.destroyDevice.Call(d.context, uintptr(handle))
		return
	}
	d.stream.handle, d.stream.log, d.stream.index = handle, out.log, d.index
}

func (d *device) stopStream() {
	if d.stream.handle == 0 {
		return
	}
	d.stream.log = nil
	d.stop.Call(d.context, d.stream.index, uintptr(d.stream.handle))
	d.destroyDevice.Call(d.context, uintptr(d.stream.handle))
	d.stream.handle = 0
}

func (s *stream) needsRestart() bool { return s.unchanged%restartReads == stalledReads }

// next returns the log's values, or none while it stalls. Logging is false until the log has had an entry.
func (s *stream) next() (values sensorValues, logging bool) {
	if data, ok := s.copy(); ok && data.updated != 0 && data != s.last {
		s.last, s.unchanged = data, 0
	} else if s.last.updated != 0 {
		s.unchanged++
	}
	if s.last.updated == 0 || s.unchanged >= stalledReads {
		return nil, s.last.updated != 0
	}
	values = sensorValues{}
	for _, entry := range s.last.values {
		if entry.id == 0 {
			break
		}
		values[int(entry.id)] = int(entry.value)
	}
	return values, true
}

// copy survives a driver that was removed and took the log's memory with it.
func (s *stream) copy() (data logData, ok bool) {
	if s.log == nil {
		return data, false
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { ok = recover() == nil }()
	return *s.log, true
}
