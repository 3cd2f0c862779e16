package clipboard

import (
	"bytes"
	"encoding/binary"
	"image/color"
	"image/png"
	"math/rand/v2"
	"slices"
	"testing"
	"unicode/utf16"
)

func TestLocalFiles(t *testing.T) {
	got := localFiles("copy\n# a comment\r\nfile:///home/a%20b/%E7%9B%B4.png\r\nhttps://example.com/x.png\nfile://other/x\nfile://localhost/c.png\x00")
	if want := []string{"/home/a b/直.png", "/c.png"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func packed(values ...uint32) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return data
}

func dropFiles(names string) []byte {
	data, _ := binary.Append(packed(20, 0, 0, 0, 1), binary.LittleEndian, utf16.Encode([]rune(names)))
	return data
}

func TestDroppedFiles(t *testing.T) {
	got := droppedFiles(dropFiles("C:\\a b.png\x00C:\\直.png\x00\x00slack"))
	if want := []string{`C:\a b.png`, `C:\直.png`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// bitmap is one pixel wide: red above blue, stored from the bottom, with the fourth byte left at zero.
func bitmap(headerBytes, depth, compression uint32, between ...uint32) []byte {
	return slices.Concat(packed(headerBytes, 1, 2, 1|depth<<16, compression, 0, 0, 0, 0, 0), packed(between...), packed(0x0000ff, 0xff0000))
}

func TestBitmapToPNG(t *testing.T) {
	masks := []uint32{0xff0000, 0xff00, 0xff}
	for name, dib := range map[string][]byte{
		"24 bits": bitmap(40, 24, 0), "32 bits": bitmap(40, 32, 0), "a screenshot's masks": bitmap(40, 32, 3, masks...),
		"a long header": bitmap(124, 32, 3, slices.Concat(masks, make([]uint32, 18))...),
	} {
		data, err := bitmapToPNG(dib)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		img, err := png.Decode(bytes.NewReader(data))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		got := [2]color.Color{color.RGBAModel.Convert(img.At(0, 0)), color.RGBAModel.Convert(img.At(0, 1))}
		if want := [2]color.Color{color.RGBA{R: 255, A: 255}, color.RGBA{B: 255, A: 255}}; got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestMangledFormatsGiveAPictureOrAnError(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	mangled := func(data []byte) []byte {
		for range 3 {
			data[random.IntN(len(data))] = byte(random.IntN(256))
		}
		return data[:len(data)-random.IntN(2)*random.IntN(len(data))]
	}
	for range 500 {
		droppedFiles(mangled(dropFiles("C:\\a.png\x00\x00")))
		dib := mangled(bitmap(40, 32, 3, 0xff0000, 0xff00, 0xff))
		if data, err := bitmapToPNG(dib); err == nil && !bytes.HasPrefix(data, []byte("\x89PNG")) {
			t.Fatalf("got %q for %q, want a PNG or an error", data, dib)
		}
	}
}
