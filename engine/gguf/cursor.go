package gguf

import (
	"encoding/binary"
	"io"
	"slices"

	"shale/internal/fault"
	"shale/internal/units"
)

// maxHeaderBytes bounds what a damaged length can make us read. A header with 250,000 tokens takes 11 MB.
const maxHeaderBytes = 256 * units.MiB

const downloadAgain = "Download or copy the file again."

// cursor walks through a header. After the first error it returns zeros, so callers check err once a record.
type cursor struct {
	file io.ReaderAt
	path string
	size int64
	read []byte // the start of the file, as far as it has been read
	at   int
	err  error
}

func (c *cursor) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *cursor) damaged(format string, args ...any) {
	c.fail(fault.New(fault.Damaged, "%s is damaged: "+format+".", append([]any{c.path}, args...)...).Fix(downloadAgain))
}

// holds reports whether count more records of at least width bytes each can follow, and fails if not.
func (c *cursor) holds(count uint64, width int) bool {
	if c.err != nil {
		return false
	}
	if count > uint64((maxHeaderBytes-c.at)/width) {
		c.damaged("its header gives the impossible count %d", count)
	} else if missing := int64(c.at+int(count)*width) - c.size; missing > 0 {
		c.fail(fault.New(fault.Damaged, "%s is cut off inside its header: the header alone lacks at least %s.",
			c.path, exactBytes(missing)).Fix(downloadAgain))
	}
	return c.err == nil
}

// take returns the next count records of width bytes.
func (c *cursor) take(count uint64, width int) []byte {
	if !c.holds(count, width) {
		return nil
	}
	start, end := c.at, c.at+int(count)*width
	if have := len(c.read); end > have {
		want := int(min(int64(max(end, 2*have, 256*units.KiB)), c.size, maxHeaderBytes))
		c.read = slices.Grow(c.read, want-have)[:want]
		if n, err := c.file.ReadAt(c.read[have:], int64(have)); n < want-have {
			c.fail(unreadable(c.path, err))
			return nil
		}
	}
	c.at = end
	return c.read[start:end]
}

func (c *cursor) uint32() uint32 {
	if b := c.take(1, 4); b != nil {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

func (c *cursor) uint64() uint64 {
	if b := c.take(1, 8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

func (c *cursor) text() []byte { return c.take(c.uint64(), 1) }

// exactBytes writes a size to the byte, since "1.0 GiB of 1.0 GiB" hides a small loss.
func exactBytes(n int64) string {
	switch {
	case n == 1:
		return "1 byte"
	case n < units.MiB:
		return units.Count(int(n)) + " bytes"
	}
	return units.Count(int(n)) + " bytes (" + units.Bytes(n) + ")"
}
