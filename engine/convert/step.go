package convert

import (
	"encoding/binary"
	"io"
	"math"

	"shale/engine/gguf"
)

// rowOrder says which stored row becomes the given row of the output. In a vector, each value is a row.
type rowOrder func(row int64) int64

// step writes one tensor of the output.
type step struct {
	gguf.Tensor
	from     source
	fromType gguf.Type
	order    rowOrder  // nil keeps the stored order
	computed []float32 // the values, if they are not stored
}

func (s step) write(w io.Writer, buffer []byte) error {
	if s.computed != nil {
		return binary.Write(w, binary.LittleEndian, s.computed)
	}
	file, _, err := open(s.from.path)
	if err != nil {
		return err
	}
	defer file.Close()
	if s.order == nil {
		return s.copy(w, file, s.from.Range[0], s.from.Range[1], buffer)
	}
	columns := s.Shape[0]
	if len(s.Shape) == 1 {
		columns = 1
	}
	rows, rowBytes := s.Bytes()/s.Type.RowBytes(columns), s.fromType.RowBytes(columns)
	for row := int64(0); row < rows; {
		first, run := s.order(row), int64(1)
		for row+run < rows && s.order(row+run) == first+run {
			run++
		}
		at := s.from.Range[0] + first*rowBytes
		if err := s.copy(w, file, at, at+run*rowBytes, buffer); err != nil {
			return err
		}
		row += run
	}
	return nil
}

func (s step) copy(w io.Writer, file io.ReaderAt, at, end int64, buffer []byte) error {
	for at < end {
		piece := buffer[:min(end-at, int64(len(buffer)))]
		if n, err := file.ReadAt(piece, at); n < len(piece) {
			return unreadable(err)
		}
		at += int64(len(piece))
		if s.Type != s.fromType {
			piece = widen(piece, s.fromType)
		}
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

// widen turns 16-bit floats into 32-bit ones, which holds each of them exactly.
func widen(narrow []byte, typ gguf.Type) []byte {
	wide := make([]byte, 0, 2*len(narrow))
	for i := 0; i < len(narrow); i += 2 {
		bits := uint32(binary.LittleEndian.Uint16(narrow[i:]))
		if typ == gguf.BF16 {
			bits <<= 16
		} else {
			bits = widenHalf(bits)
		}
		wide = binary.LittleEndian.AppendUint32(wide, bits)
	}
	return wide
}

func widenHalf(half uint32) uint32 {
	sign, exponent, fraction := half>>15<<31, half>>10&0x1f, half&0x3ff
	switch exponent {
	case 0:
		return sign | math.Float32bits(float32(fraction)/(1<<24))
	case 0x1f:
		return sign | 0xff<<23 | fraction<<13
	}
	return sign | (exponent+127-15)<<23 | fraction<<13
}
