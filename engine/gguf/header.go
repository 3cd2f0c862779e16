package gguf

import (
	"bytes"
	"io"
	"math/bits"

	"shale/internal/fault"
	"shale/internal/sniff"
)

const (
	magic            = "GGUF"
	version          = 3 // version 2 has the same layout
	defaultAlignment = 32
	maxRecords       = 1 << 18 // keys or tensors in one file; the largest real models have a few thousand
)

// header is what one file says of itself.
type header struct {
	meta    Metadata
	tensors []Tensor
}

// readHeader parses a file of the given size and checks that its weights are all there. path is for messages.
func readHeader(file io.ReaderAt, size int64, path string) (header, error) {
	c := &cursor{file: file, path: path, size: size}
	if start := c.take(uint64(min(size, sniff.Bytes)), 1); c.err == nil {
		c.fail(checkMagic(path, start))
	}
	c.at = len(magic)
	c.checkVersion()
	tensors, keys := c.uint64(), c.uint64()
	if tensors > maxRecords || keys > maxRecords {
		c.damaged("it claims to hold %d tensors and %d settings", tensors, keys)
	}
	var h header
	for i := uint64(0); i < keys && c.err == nil; i++ {
		key := string(c.text())
		if _, twice := h.meta.values[key]; twice || key == "" {
			c.damaged("the name of setting %d is empty or repeated", i+1)
		}
		h.meta.put(key, c.value())
	}
	for i := uint64(0); i < tensors && c.err == nil; i++ {
		h.tensors = append(h.tensors, c.tensor())
	}
	if c.err == nil {
		c.place(h)
	}
	return h, c.err
}

func (c *cursor) checkVersion() {
	switch v := c.uint32(); {
	case v == 2 || v == version:
	case v != 0 && bits.ReverseBytes32(v) <= version:
		c.fail(fault.New(fault.Unsupported, "%s is a big-endian GGUF file, made for IBM mainframes.", c.path).
			Fix("Download the ordinary, little-endian file."))
	case v == 0:
		c.damaged("its version is 0")
	case v == 1:
		c.fail(fault.New(fault.Unsupported, "%s has GGUF version 1, which is no longer supported.", c.path).
			Fix("Download a newer file of this model."))
	default:
		c.fail(fault.New(fault.Unsupported, "%s has GGUF version %d, and Shale reads versions 2 and 3.", c.path, v).
			Fix("Update Shale, or choose another file of this model."))
	}
}

func (c *cursor) value() value {
	v, count := value{kind: kind(c.uint32())}, uint64(1)
	if v.kind == kindArray {
		v.array, v.kind, count = true, kind(c.uint32()), c.uint64()
	}
	start := c.at
	switch {
	case v.kind.width() > 0:
		c.take(count, v.kind.width())
	case v.kind != kindString:
		c.damaged("a setting has the unknown type %d", v.kind)
	case c.holds(count, 8):
		for i := uint64(0); i < count && c.err == nil; i++ {
			c.text()
		}
	}
	if c.err == nil {
		v.count, v.data = int(count), bytes.Clone(c.read[start:c.at])
	}
	return v
}

// tensor reads one description. Its offset still counts from the start of the weights.
func (c *cursor) tensor() Tensor {
	t := Tensor{Name: string(c.text())}
	dimensions := c.uint32()
	if dimensions > maxDimensions {
		c.damaged("a tensor has %d dimensions", dimensions)
		return t
	}
	for range dimensions {
		t.Shape = append(t.Shape, int64(c.uint64()))
	}
	t.Type, t.Offset = Type(c.uint32()), int64(c.uint64())
	if !t.Type.known() && t.Type < 1<<10 && len(t.Name) <= maxNameBytes { // a larger number is no fork's type
		c.fail(fault.New(fault.Unsupported, "%s stores tensor %q as %v, which Shale does not know.", c.path, t.Name, t.Type).
			Fix("Choose a standard quantization of this model, such as Q4_K_M."))
	}
	if err := t.check(); err != nil {
		c.damaged("%v", err)
	}
	return t
}

// place makes the tensors' offsets absolute. Like ggml, it wants them in order and without gaps.
func (c *cursor) place(h header) {
	align, ok := h.meta.alignment()
	if !ok {
		c.damaged("its alignment is not a power of two")
		return
	}
	start, next, end := roundUp(int64(c.at), align), int64(0), int64(0)
	for i := range h.tensors {
		t := &h.tensors[i]
		if t.Offset != next || next > 1<<60 {
			c.damaged("tensor %q does not follow the one before it", t.Name)
			return
		}
		next += roundUp(t.Bytes(), align)
		t.Offset += start
		end = t.Offset + t.Bytes()
	}
	if end > c.size {
		c.fail(fault.New(fault.Damaged, "%s is cut off: it lacks the last %s of its weights.", c.path, exactBytes(end-c.size)).
			Fix(downloadAgain))
	}
}

func (m Metadata) alignment() (int64, bool) {
	const key = "general.alignment"
	if _, ok := m.values[key]; !ok {
		return defaultAlignment, true
	}
	n, _ := m.Int(key)
	return n, n > 0 && n < 1<<32 && n&(n-1) == 0
}

func roundUp(n, align int64) int64 { return (n + align - 1) / align * align }
