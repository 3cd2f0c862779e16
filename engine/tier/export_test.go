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
