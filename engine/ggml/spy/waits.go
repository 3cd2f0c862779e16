package spy

import (
	"bytes"
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"shale/engine/ggml"
)

// watcher tells an order what a device is asked to do.
type watcher struct {
	hooks
	ops ggml.Ops

	mu      sync.Mutex // the tier's writers are threads
	order   *order
	sources map[*source]bool // of the uploads that the host has not waited for
	link    *Link
}

// source is host memory, and what it held when an upload was queued.
type source struct {
	address uintptr
	values  []byte
}

// OnWaits fails the test if two uses of the card's memory conflict, and neither waits for the other. No logit shows that
// reliably: software Vulkan runs all streams in one queue, and a real card is usually lucky.
//
// It sees the streams and buffers that are made from now on. Like the slowest of cards, it delivers a download only when
// the host has waited for it, and needs the source of an upload to stay as it is until then. It does not follow kernels
// into pinned memory.
func OnWaits(t testing.TB, lib *ggml.Library, device ggml.Device) *Link {
	w := &watcher{ops: lib.Ops, order: newOrder(), sources: map[*source]bool{}, link: newLink()}
	w.hookDuring(t, word(device.Handle(), deviceInitStream), w.initStream)
	w.hookDuring(t, word(device.Handle(), deviceAwaitEvent), w.awaitEvent)
	w.onAllocation(t, device, w.watchBuffer)
	t.Cleanup(func() {
		slices.Sort(w.order.races)
		for _, race := range slices.Compact(w.order.races) {
			t.Error(race)
		}
	})
	return w.link
}

func hostBytes(address, size uintptr) []byte { return unsafe.Slice(at[byte](address), size) }

func (w *watcher) note(change func(*order)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(w.order)
}

// noting returns a wrapper that tells the order of each call, before it is made.
func (w *watcher) noting(tell func(o *order, a, b, c, d, e uintptr)) func(function) function {
	return func(call function) function {
		return func(a, b, c, d, e uintptr) uintptr {
			w.note(func(o *order) { tell(o, a, b, c, d, e) })
			return call(a, b, c, d, e)
		}
	}
}

func (w *watcher) awaitEvent(call function) function {
	return w.noting(func(o *order, _, event, _, _, _ uintptr) { o.await(o.events[event]) })(call)
}

func (w *watcher) watchBuffer(made uintptr, _ int64) {
	direct := func(writes bool) func(function) function {
		return w.noting(func(o *order, _, tensor, _, offset, size uintptr) {
			o.onHost(part(at[ggml.Tensor](tensor), offset, size, writes, "the host's use of"))
		})
	}
	free := w.noting(func(o *order, buffer, _, _, _, _ uintptr) {
		o.onHost(access{buffer: buffer, to: math.MaxInt64, writes: true, what: "freeing a buffer"})
	})
	w.hook(word(made, bufferFree), free)
	w.hook(word(made, bufferFill), direct(true))
	w.hook(word(made, bufferWrite), direct(true))
	w.hook(word(made, bufferRead), direct(false))
}

func (w *watcher) initStream(call function) function {
	return func(device, params, _, _, _ uintptr) uintptr {
		stream := call(device, params, 0, 0, 0)
		if stream == 0 {
			return 0
		}
		peek := peeker(bound(*word(stream, streamDownload)), bound(*word(stream, streamAwait)))
		*word(stream, streamUploadRows) = 0 // ggml then copies the rows one by one
		*word(stream, streamDownloadRows) = 0
		w.hook(word(stream, streamUpload), w.noting(w.upload))
		w.hook(word(stream, streamDownload), func(function) function { return w.download(peek) })
		w.hook(word(stream, streamCompute), func(call function) function { return w.compute(call, peek) })
		w.hook(word(stream, streamCopy), w.noting(func(o *order, _, stream, from, to, _ uintptr) {
			o.queue(stream, nil, whole(at[ggml.Tensor](from), false, "a copy from"), whole(at[ggml.Tensor](to), true, "a copy to"))
		}))
		w.hook(word(stream, streamAwait), w.noting(func(o *order, stream, _, _, _, _ uintptr) { o.await(o.end(stream)) }))
		w.hook(word(stream, streamRecord), w.noting(func(o *order, stream, event, _, _, _ uintptr) { o.record(stream, event) }))
		w.hook(word(stream, streamAfter), w.noting(func(o *order, stream, event, _, _, _ uintptr) { o.after(stream, event) }))
		return stream
	}
}

// peek reads a part of a tensor at a stream's present end. The order does not learn of that.
type peek func(stream uintptr, t *ggml.Tensor, offset, size uintptr) []byte

func peeker(download, await function) peek {
	return func(stream uintptr, t *ggml.Tensor, offset, size uintptr) []byte {
		values := make([]byte, size)
		var pinner runtime.Pinner
		defer pinner.Unpin()
		pinner.Pin(&values[0])
		download(stream, uintptr(unsafe.Pointer(t)), uintptr(unsafe.Pointer(&values[0])), offset, size)
		await(stream, 0, 0, 0, 0)
		return values
	}
}

func (w *watcher) upload(o *order, stream, tensor, from, offset, size uintptr) {
	a := part(at[ggml.Tensor](tensor), offset, size, true, "an upload to")
	s := &source{from, slices.Clone(hostBytes(from, size))}
	w.sources[s] = true
	o.queue(stream, func() {
		delete(w.sources, s)
		if !bytes.Equal(hostBytes(from, size), s.values) {
			o.races = append(o.races, "the host changes the source of "+a.what)
		}
	}, a)
	w.link.upload(stream, o.end(stream), size)
}

func (w *watcher) download(peek peek) function {
	return func(stream, tensor, to, offset, size uintptr) uintptr {
		t := at[ggml.Tensor](tensor)
		values := peek(stream, t, offset, size)
		w.note(func(o *order) {
			o.queue(stream, func() { w.deliver(to, values) }, part(t, offset, size, false, "a download from"))
		})
		return 0
	}
}

// deliver ends a download. What it changes of an upload's source is not the host's doing.
func (w *watcher) deliver(to uintptr, values []byte) {
	copy(hostBytes(to, uintptr(len(values))), values)
	for s := range w.sources {
		if from := max(to, s.address); from < to+uintptr(len(values)) && from < s.address+uintptr(len(s.values)) {
			copy(s.values[from-s.address:], values[from-to:])
		}
	}
}

func (w *watcher) compute(call function, peek peek) function {
	return func(stream, graph, _, _, _ uintptr) uintptr {
		accesses := graphAccesses(w.ops, at[ggml.Graph](graph).Nodes(), func(ids *ggml.Tensor) []byte { return peek(stream, ids, 0, extent(ids)) })
		w.note(func(o *order) {
			o.queue(stream, nil, accesses...)
			w.link.computes[stream] = len(accesses) > 0 || w.link.computes[stream]
		})
		return call(stream, graph, 0, 0, 0)
	}
}
