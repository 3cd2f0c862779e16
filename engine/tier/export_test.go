package tier

import "shale/engine/ggml"

// BeforeAllocating has the cache call f before it asks the driver for memory. An error from f stands for the driver's.
func (t *Tier) BeforeAllocating(f func() error) {
	t.store.newBuffer = func(bytes int64) (ggml.Buffer, error) {
		if err := f(); err != nil {
			return ggml.Buffer{}, err
		}
		return t.device.Allocate(bytes)
	}
}

// Overread has the cache treat the card as CUDA's: its kernels read past a matrix's end, and its zeroing waits for no stream.
func (t *Tier) Overread() {
	t.store.overreads = func(*ggml.Tensor) bool { return true }
	t.store.zero = func(to *ggml.Tensor, offset, bytes int64) { t.lib.Write(to, offset, make([]byte, bytes)) }
}
