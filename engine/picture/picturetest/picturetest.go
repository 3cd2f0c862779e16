// Package picturetest draws pictures for tests, as PNG files.
package picturetest

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"math/rand/v2"
	"testing"

	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/gobold"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"
)

// Text is a few characters in black on 720 x 360 white pixels.
func Text(t testing.TB, text string) []byte {
	t.Helper()
	bold, err := opentype.Parse(gobold.TTF)
	if err != nil {
		t.Fatal(err)
	}
	face, err := opentype.NewFace(bold, &opentype.FaceOptions{Size: 160, DPI: 72})
	if err != nil {
		t.Fatal(err)
	}
	m := white(720, 360)
	pen := font.Drawer{Dst: m, Src: image.Black, Face: face}
	pen.Dot = fixed.P((720-pen.MeasureString(text).Round())/2, 240)
	pen.DrawString(text)
	return PNG(t, m)
}

// Shape is a "circle", "square" or "triangle" in "red", "green" or "blue", on 400 x 400 white pixels.
func Shape(t testing.TB, colour, shape string) []byte {
	t.Helper()
	ink := map[string]color.RGBA{"red": {R: 230, A: 255}, "green": {G: 170, A: 255}, "blue": {B: 230, A: 255}}[colour]
	const radius = 120
	m := white(400, 400)
	for y := -radius; y < radius; y++ {
		for x := -radius; x < radius; x++ {
			if shape == "square" || shape == "circle" && x*x+y*y < radius*radius || shape == "triangle" && 2*max(x, -x) < y+radius {
				m.SetRGBA(200+x, 200+y, ink)
			}
		}
	}
	return PNG(t, m)
}

// Pattern is gradients under random rectangles, so that no two parts are alike.
func Pattern(t testing.TB, width, height int, seed uint64) []byte {
	t.Helper()
	m, rng := white(width, height), rand.New(rand.NewPCG(seed, 0))
	for i := range width * height {
		m.Pix[4*i], m.Pix[4*i+1], m.Pix[4*i+2] = byte(i%width*255/width), byte(i/width*255/height), byte(seed*40)
	}
	for range 40 {
		at, ink := image.Pt(rng.IntN(width), rng.IntN(height)), color.RGBA{byte(rng.Int()), byte(rng.Int()), byte(rng.Int()), 255}
		box := image.Rect(0, 0, 1+rng.IntN(1+width/4), 1+rng.IntN(1+height/4)).Add(at)
		draw.Draw(m, box, image.NewUniform(ink), image.Point{}, draw.Src)
	}
	return PNG(t, m)
}

// PNG encodes any image.
func PNG(t testing.TB, m image.Image) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&file, m); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// Claiming returns a tiny PNG file whose header announces a size, and whose pixels are missing.
func Claiming(t testing.TB, size image.Point) []byte {
	t.Helper()
	const header, sizeAt, checksumAt = 12, 16, 29
	file := PNG(t, white(1, 1))
	binary.BigEndian.PutUint32(file[sizeAt:], uint32(size.X))
	binary.BigEndian.PutUint32(file[sizeAt+4:], uint32(size.Y))
	binary.BigEndian.PutUint32(file[checksumAt:], crc32.ChecksumIEEE(file[header:checksumAt]))
	return file
}

func white(width, height int) *image.RGBA {
	return &image.RGBA{Pix: bytes.Repeat([]byte{255}, 4*width*height), Stride: 4 * width, Rect: image.Rect(0, 0, width, height)}
}
