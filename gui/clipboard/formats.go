package clipboard

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image/png"
	"slices"
	"strings"
	"unicode/utf16"

	"golang.org/x/image/bmp"
)

// droppedFiles returns the paths in Windows' DROPFILES structure.
func droppedFiles(data []byte) []string {
	const headerBytes, wideOffset = 20, 16
	if len(data) < headerBytes || int64(binary.LittleEndian.Uint32(data)) > int64(len(data)) {
		return nil
	}
	list := data[binary.LittleEndian.Uint32(data):]
	names := string(list)
	if binary.LittleEndian.Uint32(data[wideOffset:]) != 0 {
		units := make([]uint16, len(list)/2)
		for i := range units {
			units[i] = binary.LittleEndian.Uint16(list[2*i:])
		}
		names = string(utf16.Decode(units))
	}
	names, _, _ = strings.Cut(names, "\x00\x00")
	return strings.FieldsFunc(names, func(r rune) bool { return r == 0 })
}

// bitmapToPNG packs Windows' CF_DIB, which is a BMP file without its first header. A screenshot of a 4K screen would
// otherwise be past the limit of a picture's bytes.
func bitmapToPNG(dib []byte) ([]byte, error) {
	const (
		fileHeaderBytes, infoBytes, maskBytes                   = 14, 40, 12
		widthAt, heightAt, depthAt, compressionAt, colorsUsedAt = 4, 8, 14, 16, 32
		bitFields                                               = 3
		usualMasks                                              = "\x00\x00\xff\x00\x00\xff\x00\x00\xff\x00\x00\x00"
	)
	le := binary.LittleEndian
	if len(dib) < infoBytes {
		return nil, errors.New("its bitmap is cut off")
	}
	info, start := slices.Clone(dib[:infoBytes]), int64(le.Uint32(dib))
	depth, colors := int64(le.Uint16(info[depthAt:])), int64(le.Uint32(info[colorsUsedAt:]))
	// Only the short header is kept, which also drops the alpha channel that most programs leave at zero.
	le.PutUint32(info, infoBytes)
	if le.Uint32(info[compressionAt:]) == bitFields && bytes.HasPrefix(dib[infoBytes:], []byte(usualMasks)) {
		le.PutUint32(info[compressionAt:], 0)
		start = max(start, infoBytes+maskBytes)
	}
	if depth > 8 {
		start, colors = start+4*colors, 0
	} else if colors == 0 {
		colors = 1 << depth
	}
	width, height := int64(int32(le.Uint32(info[widthAt:]))), int64(int32(le.Uint32(info[heightAt:])))
	if room := int64(len(dib)) - start; depth == 0 || width <= 0 || height == 0 || room/((width*depth+7)/8) < max(height, -height) {
		return nil, errors.New("its bitmap is cut off")
	}
	file := le.AppendUint32([]byte("BM\x00\x00\x00\x00\x00\x00\x00\x00"), uint32(fileHeaderBytes+infoBytes+4*colors))
	img, err := bmp.Decode(bytes.NewReader(slices.Concat(file, info, dib[start:])))
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, img)
	return out.Bytes(), err
}
