package picture

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/draw"
)

// flatten returns opaque pixels, with white behind whatever is transparent.
func flatten(m image.Image) *image.RGBA {
	size := m.Bounds().Size()
	if o, ok := m.(interface{ Opaque() bool }); !ok || !o.Opaque() {
		return onWhite(size, m, image.Point{})
	}
	if rgba, ok := m.(*image.RGBA); ok && rgba.Rect.Min == (image.Point{}) && len(rgba.Pix) == 4*size.X*size.Y {
		return rgba
	}
	flat := image.NewRGBA(image.Rectangle{Max: size})
	draw.Draw(flat, flat.Rect, m, m.Bounds().Min, draw.Src)
	return flat
}

func onWhite(size image.Point, m image.Image, at image.Point) *image.RGBA {
	canvas := image.NewRGBA(image.Rectangle{Max: size})
	draw.Draw(canvas, canvas.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(canvas, image.Rectangle{Min: at, Max: at.Add(m.Bounds().Size())}, m, m.Bounds().Min, draw.Over)
	return canvas
}

// turn undoes an EXIF orientation.
func turn(m *image.RGBA, orientation int) *image.RGBA {
	if orientation < 2 || orientation > 8 {
		return m
	}
	size, across, down, origin := m.Rect.Size(), 4, m.Stride, 0 // the steps through m for a step in the result
	if orientation >= 5 {
		size, across, down = image.Pt(size.Y, size.X), down, across
	}
	if o := orientation; o == 2 || o == 3 || o == 6 || o == 7 {
		origin, across = origin+(size.X-1)*across, -across
	}
	if o := orientation; o == 3 || o == 4 || o == 7 || o == 8 {
		origin, down = origin+(size.Y-1)*down, -down
	}
	upright := image.NewRGBA(image.Rectangle{Max: size})
	for y := range size.Y {
		row := upright.Pix[y*upright.Stride:]
		for x := range size.X {
			*(*[4]byte)(row[4*x:]) = [4]byte(m.Pix[origin+y*down+x*across:])
		}
	}
	return upright
}

// Tags of TIFF, whose form EXIF data has too.
const (
	orientationTag = 274
	samplesTag     = 277
	planesTag      = 284
)

// field reads a tag's number. It is 1, the default of these tags, if the tag is missing or the data damaged.
func field(exif []byte, tag uint16) int {
	const entryBytes, long = 12, 4
	exif = bytes.TrimPrefix(exif, []byte(exifStart))
	if len(exif) < 8 {
		return 1
	}
	var order binary.ByteOrder = binary.LittleEndian
	if exif[0] == 'M' {
		order = binary.BigEndian
	}
	at := int64(order.Uint32(exif[4:]))
	if at+2 > int64(len(exif)) {
		return 1
	}
	entries := exif[at+2:]
	for range min(int(order.Uint16(exif[at:])), len(entries)/entryBytes) {
		switch {
		case order.Uint16(entries) != tag:
			entries = entries[entryBytes:]
		case order.Uint16(entries[2:]) == long:
			return int(order.Uint32(entries[8:]))
		default:
			return int(order.Uint16(entries[8:]))
		}
	}
	return 1
}

const exifStart = "Exif\x00\x00"

func jpegExif(file []byte) []byte {
	const app1, scan = 0xe1, 0xda
	for rest := file[2:]; len(rest) >= 4 && rest[0] == 0xff && rest[1] != scan; {
		if rest[1] == 0xff { // a fill byte
			rest = rest[1:]
			continue
		}
		end := min(max(2+int(binary.BigEndian.Uint16(rest[2:])), 4), len(rest))
		if rest[1] == app1 && bytes.HasPrefix(rest[4:end], []byte(exifStart)) {
			return rest[4:end]
		}
		rest = rest[end:]
	}
	return nil
}

func pngExif(file []byte) []byte {
	for rest := file[8:]; len(rest) >= 12; {
		end := 8 + min(int64(binary.BigEndian.Uint32(rest)), int64(len(rest)-12))
		if string(rest[4:8]) == "eXIf" {
			return rest[8:end]
		}
		rest = rest[end+4:]
	}
	return nil
}
