package tray

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math"
	"strings"

	"golang.org/x/image/draw"

	"shale/assets"
	"shale/engine"
)

// The icon's geometry, in pixels.
const (
	iconSize    = 64
	badgeCentre = 48
	badgeRadius = 15
)

// encodeIcon returns the state's icon as the system wants it: ICO on Windows, PNG elsewhere.
func encodeIcon(state engine.State, goos string) ([]byte, error) {
	source, err := png.Decode(strings.NewReader(assets.IconPNG))
	if err != nil {
		return nil, fmt.Errorf("reading the app icon: %w", err)
	}
	icon := image.NewNRGBA(image.Rect(0, 0, iconSize, iconSize))
	draw.BiLinear.Scale(icon, icon.Bounds(), source, source.Bounds(), draw.Src, nil)
	for y := range iconSize {
		for x := range iconSize {
			icon.SetNRGBA(x, y, pixel(state, icon.NRGBAAt(x, y), float64(x-badgeCentre)+0.5, float64(y-badgeCentre)+0.5))
		}
	}
	var file bytes.Buffer
	if err := png.Encode(&file, icon); err != nil {
		return nil, fmt.Errorf("encoding the tray icon: %w", err)
	}
	if goos == "windows" {
		return wrapICO(file.Bytes()), nil
	}
	return file.Bytes(), nil
}

// pixel greys the icon when no model is loaded and otherwise adds a badge. x and y count from the badge's centre.
func pixel(state engine.State, c color.NRGBA, x, y float64) color.NRGBA {
	// On Linux, systray garbles the colour of a pixel that is partly transparent.
	if c.A < 0x80 {
		c = color.NRGBA{}
	} else {
		c.A = 0xff
	}
	if state == engine.Unloaded {
		grey := uint8(0x30 + (int(c.R)+int(c.G)+int(c.B))/5)
		return color.NRGBA{grey, grey, grey, c.A}
	}
	if math.Hypot(x, y) > badgeRadius {
		return c
	}
	fill, onSign := badge(state, x, y)
	if onSign {
		return color.NRGBA{0xff, 0xff, 0xff, 0xff}
	}
	return fill
}

// badge gives each state a sign as well as a colour: a ring, a triangle, an exclamation mark, or none for ready.
func badge(state engine.State, x, y float64) (fill color.NRGBA, onSign bool) {
	switch state {
	case engine.Loading:
		return color.NRGBA{0xe0, 0x91, 0x12, 0xff}, math.Abs(math.Hypot(x, y)-7) < 2
	case engine.Working:
		return color.NRGBA{0x2f, 0x81, 0xf7, 0xff}, x > -5 && math.Abs(y) < (9-x)*0.6
	case engine.Failed:
		return color.NRGBA{0xe0, 0x3e, 0x36, 0xff}, math.Abs(x) < 2.5 && math.Abs(y) < 10 && (y < 2 || y > 5)
	default:
		return color.NRGBA{0x2e, 0xb8, 0x5c, 0xff}, false
	}
}

// wrapICO makes an ICO file whose only image is a PNG.
func wrapICO(file []byte) []byte {
	const headerBytes = 22
	ico := []byte{
		0, 0, 1, 0, 1, 0, // reserved, type icon, one image
		iconSize, iconSize, 0, 0, 1, 0, 32, 0, // width, height, no palette, reserved, one plane, bits a pixel
	}
	ico = binary.LittleEndian.AppendUint32(ico, uint32(len(file)))
	ico = binary.LittleEndian.AppendUint32(ico, headerBytes)
	return append(ico, file...)
}
