package ggml

import (
	"unsafe"

	"shale/internal/fault"
)

// Stream is a ggml_backend_t: a queue of work on one device. Its calls return before the work has run, so host
// memory given to them must be a Buffer's and stay as it is until then.
type Stream struct {
	lib     *Library
	ptr     uintptr
	compute function
}

// NewStream opens a queue on the device. The caller closes it.
func (d Device) NewStream() (Stream, error) {
	ptr := d.lib.fn.devInit.call(d.ptr, 0) // ggml_backend_t ggml_backend_dev_init(dev, const char * params)
	if ptr == 0 {
		return Stream{}, fault.New(fault.Runtime, "%s does not start.", d.Description).Fix("Update the graphics driver.")
	}
	return Stream{lib: d.lib, ptr: ptr, compute: d.lib.fn.compute}, nil
}

// Close waits for the stream and frees it. Closing the zero Stream does nothing.
func (s *Stream) Close() {
	if s.ptr != 0 {
		s.Synchronize()
		s.lib.fn.free.call(s.ptr) // void ggml_backend_free(ggml_backend_t)
	}
	*s = Stream{}
}

// UseThreads has a CPU stream compute on a ggml_threadpool_t.
func (s Stream) UseThreads(cpu Device, pool uintptr, threads int) {
	cpu.procedure("ggml_backend_set_n_threads").call(s.ptr, uintptr(threads)) // void f(backend, int)
	cpu.procedure("ggml_backend_cpu_set_threadpool").call(s.ptr, pool)        // void f(backend, ggml_threadpool_t)
}

// Synchronize waits until everything queued has run.
func (s Stream) Synchronize() { s.lib.fn.synchronize.call(s.ptr) } // void ggml_backend_synchronize(backend)

// Compute queues a graph. The Graph may be reused at once, but not its tensors' memory. The CPU computes before
// Compute returns.
func (s Stream) Compute(g *Graph) error {
	// enum ggml_status ggml_backend_graph_compute_async(ggml_backend_t, struct ggml_cgraph *)
	if status := int32(s.compute.call(s.ptr, uintptr(unsafe.Pointer(g)))); status != 0 {
		return fault.New(fault.Runtime, "The device failed to compute (ggml status %d).", status).
			Fix("Load the model again. If it recurs, update the graphics driver.")
	}
	return nil
}

// Rows describes a copy of Count equal pieces that are evenly spaced on both sides. All sizes are in bytes.
type Rows struct {
	Count, Bytes             int64
	TensorStride, HostStride int64
}

// Upload queues a copy from the host to an offset of a tensor.
func (s Stream) Upload(to *Tensor, offset int64, from []byte) {
	// void ggml_backend_tensor_set_async(backend, tensor, const void * data, size_t offset, size_t size)
	s.lib.fn.set.call(s.ptr, to.handle(), address(from), uintptr(offset), uintptr(len(from)))
}

// UploadRows queues several pieces as one copy.
func (s Stream) UploadRows(to *Tensor, offset int64, from []byte, r Rows) {
	s.copyRows(s.lib.fn.set2D, to, offset, from, r)
}

// Download queues a copy from the start of a tensor to the host.
func (s Stream) Download(to []byte, from *Tensor) {
	// void ggml_backend_tensor_get_async(backend, tensor, void * data, size_t offset, size_t size)
	s.lib.fn.get.call(s.ptr, from.handle(), address(to), 0, uintptr(len(to)))
}

// DownloadRows queues several pieces as one copy.
func (s Stream) DownloadRows(to []byte, from *Tensor, r Rows) {
	s.copyRows(s.lib.fn.get2D, from, 0, to, r)
}

// void ggml_backend_tensor_{set,get}_2d_async(backend, tensor, void * data, size_t offset, size_t size,
// size_t n_copies, size_t stride_tensor, size_t stride_data)
func (s Stream) copyRows(f function, t *Tensor, offset int64, host []byte, r Rows) {
	host = host[:(r.Count-1)*r.HostStride+r.Bytes] // ggml checks the tensor's bounds, but cannot check these
	f.call(s.ptr, t.handle(), address(host), uintptr(offset), uintptr(r.Bytes), uintptr(r.Count),
		uintptr(r.TensorStride), uintptr(r.HostStride))
}

// Copy queues a copy between two tensors of one layout on the stream's device.
func (s Stream) Copy(to, from *Tensor) {
	// void ggml_backend_tensor_copy_async(backend_src, backend_dst, const tensor * src, tensor * dst)
	s.lib.fn.copy.call(s.ptr, s.ptr, from.handle(), to.handle())
}

func address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// Event marks a point in a stream.
type Event struct {
	lib *Library
	ptr uintptr
}

// NewEvent returns an event, or false if the device has none. The caller closes it.
func (d Device) NewEvent() (Event, bool) {
	ptr := d.lib.fn.eventNew.call(d.ptr) // ggml_backend_event_t ggml_backend_event_new(ggml_backend_dev_t)
	return Event{d.lib, ptr}, ptr != 0
}

// Record moves the event to the stream's present end, and hands all that is queued to the device.
func (s Stream) Record(e Event) { s.lib.fn.eventRecord.call(e.ptr, s.ptr) } // void f(event, backend)

// After holds back the stream's further work until the event is reached. The caller does not wait.
func (s Stream) After(e Event) { s.lib.fn.eventWait.call(s.ptr, e.ptr) } // void f(backend, event)

// Synchronize waits until the event is reached. Vulkan also recycles the event's earlier records here.
func (e Event) Synchronize() { e.lib.fn.eventSync.call(e.ptr) } // void ggml_backend_event_synchronize(event)

// Close frees the event. Closing the zero Event does nothing.
func (e *Event) Close() {
	if e.ptr != 0 {
		e.lib.fn.eventFree.call(e.ptr) // void ggml_backend_event_free(event)
	}
	*e = Event{}
}
