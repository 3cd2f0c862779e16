package ggml

// WindowStep is a page. A window may lack what its memory has after the last whole one.
const WindowStep = 4096

// Window is pinned memory as the device's kernels see it. They read and write it over the link, with no copy queued.
type Window struct {
	Buffer // for Tensor.Place
	owned  bool
}

// Window returns a window on pinned memory, or false if the backend has none. card is any buffer of the device, and
// outlives the window, as does pinned. The caller closes it.
func (d Device) Window(pinned, card Buffer) (Window, bool) {
	if d.lib.fn.bufferType.call(pinned.ptr) != d.lib.fn.devHost.call(d.ptr) { // the driver has refused to pin it
		return Window{}, false
	}
	if d.Backend == CUDA { // which gives pinned memory the same address on both sides
		return Window{Buffer: Buffer{lib: d.lib, ptr: card.ptr, base: pinned.base, size: pinned.size}}, true
	}
	fromPointer := at[deviceTable](d.ptr).fromPointer
	if fromPointer == 0 {
		return Window{}, false
	}
	bytes := uintptr(pinned.size / WindowStep * WindowStep)
	b := d.lib.buffer(fromPointer.call(d.ptr, pinned.base, bytes, bytes), false)
	return Window{Buffer: b, owned: true}, b.ptr != 0
}

// Close does nothing to the zero Window.
func (w *Window) Close() {
	if w.owned {
		w.Buffer.Close()
	}
	*w = Window{}
}
