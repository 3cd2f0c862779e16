package picture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"io"
	"slices"

	"golang.org/x/image/webp"
)

const riffHeader = 12

// chunk returns the content of the first RIFF chunk of a name, or nil.
func chunk(chunks []byte, name string) []byte {
	for len(chunks) >= 8 {
		end := 8 + min(int64(binary.LittleEndian.Uint32(chunks[4:])), int64(len(chunks)-8))
		if string(chunks[:4]) == name {
			return chunks[8:end]
		}
		chunks = chunks[min(end+end%2, int64(len(chunks))):]
	}
	return nil
}

func webpExif(file []byte) []byte { return chunk(file[riffHeader:], "EXIF") }

// decodeWebP adds to the library what it lacks: the first frame of an animation, and the range of lossy colours.
func decodeWebP(r io.Reader) (image.Image, error) {
	file, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	if int64(binary.LittleEndian.Uint32(file[4:]))+8 > int64(len(file)) {
		return nil, io.ErrUnexpectedEOF
	}
	canvas, err := webp.DecodeConfig(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	chunks, at := file[riffHeader:], image.Point{}
	if frame := chunk(chunks, "ANMF"); len(frame) > 16 {
		at, chunks = image.Pt(2*uint24(frame), 2*uint24(frame[3:])), frame[16:]
	}
	still, size, err := stillWebP(chunks)
	if err != nil {
		return nil, err
	}
	if at.X+size.X > canvas.Width || at.Y+size.Y > canvas.Height { // only the canvas was checked against the limit
		return nil, errors.New("a frame lies outside the canvas")
	}
	m, err := webp.Decode(bytes.NewReader(still))
	if err != nil {
		return nil, err
	}
	switch m := m.(type) {
	case *image.YCbCr:
		widen(m)
	case *image.NYCbCrA:
		widen(&m.YCbCr)
	}
	return onWhite(image.Pt(canvas.Width, canvas.Height), m, at), nil
}

// stillWebP makes a file of one frame's chunks.
func stillWebP(chunks []byte) (file []byte, size image.Point, err error) {
	pack := func(name string, parts ...[]byte) []byte {
		content := slices.Concat(parts...)
		return slices.Concat([]byte(name), binary.LittleEndian.AppendUint32(nil, uint32(len(content))), content, make([]byte, len(content)%2))
	}
	kind, alpha := "VP8L", []byte(nil)
	if chunk(chunks, kind) == nil {
		kind, alpha = "VP8 ", chunk(chunks, "ALPH")
	}
	frame := pack(kind, chunk(chunks, kind))
	file = pack("RIFF", []byte("WEBP"), frame)
	config, err := webp.DecodeConfig(bytes.NewReader(file))
	if w, h := config.Width-1, config.Height-1; alpha != nil {
		const hasAlpha = 0x10
		header := []byte{hasAlpha, 0, 0, 0, byte(w), byte(w >> 8), 0, byte(h), byte(h >> 8), 0}
		file = pack("RIFF", []byte("WEBP"), pack("VP8X", header), pack("ALPH", alpha), frame)
	}
	return file, image.Pt(config.Width, config.Height), err
}

func uint24(b []byte) int { return int(b[0]) | int(b[1])<<8 | int(b[2])<<16 }

// widen stretches video's range of values, which lossy WebP uses, to JPEG's, which image.YCbCr assumes. Otherwise
// white would come out grey.
func widen(m *image.YCbCr) {
	stretch := func(plane []byte, from, to, span float32) {
		var table [256]byte
		for v := range table {
			table[v] = byte(min(max((float32(v)-from)*255/span+to+0.5, 0), 255))
		}
		for i, v := range plane {
			plane[i] = table[v]
		}
	}
	stretch(m.Y, 16, 0, 219)
	stretch(m.Cb, 128, 128, 224)
	stretch(m.Cr, 128, 128, 224)
}
