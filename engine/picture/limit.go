package picture

import (
	"bytes"
	"context"
	"runtime"

	"golang.org/x/sync/semaphore"
)

// smallPixels is a picture that can be decoded beside one of the largest, which takes over half a gigabyte.
const smallPixels = 16_000_000

// decoding holds the pixels that this process is decoding.
var decoding = semaphore.NewWeighted(MaxPixels + smallPixels)

// Pixels returns how many pixels Decode would make of a file, from its header. It is 0 for one that is refused there.
func Pixels(data []byte) int {
	f, err := identify(Unnamed, data)
	if err != nil {
		return 0
	}
	pixels, _ := f.measure(Unnamed, data)
	return pixels
}

// reserve waits until so many pixels may be decoded.
func reserve(ctx context.Context, pixels int) (release func(), err error) {
	if err := decoding.Acquire(ctx, int64(pixels)); err != nil {
		return nil, err
	}
	if pixels > smallPixels {
		runtime.GC() // or the last large picture's memory would stay taken beside this one's
	}
	return func() { decoding.Release(int64(pixels)) }, nil
}

// stoppable is a file that cannot be read on once its context ends, which stops a decoder within the picture.
type stoppable struct {
	ctx  context.Context
	file *bytes.Reader
}

func (s stoppable) Read(p []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.file.Read(p)
}

// ReadAt spares TIFF's decoder a copy of the file.
func (s stoppable) ReadAt(p []byte, offset int64) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.file.ReadAt(p, offset)
}
