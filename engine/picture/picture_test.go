package picture_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/bmp"

	"shale/engine/picture"
	"shale/engine/picture/picturetest"
	"shale/internal/fault"
)

// samples are the files that testdata/make.py writes.
func samples(t *testing.T) map[string][]byte {
	t.Helper()
	paths, _ := filepath.Glob("testdata/*")
	files := map[string][]byte{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files[filepath.Base(path)] = data
	}
	if delete(files, "make.py"); len(files) < 25 {
		t.Fatalf("got %d samples, want all 25", len(files))
	}
	return files
}

func decode(t *testing.T, data []byte) *picture.Picture {
	t.Helper()
	p, err := picture.Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestEveryKindComesOutUprightAndOnWhite(t *testing.T) {
	want := map[image.Point]color.RGBA{{24, 16}: {255, 0, 0, 255}, {72, 16}: {0, 255, 0, 255}, {24, 48}: {0, 0, 255, 255}, {72, 48}: {255, 255, 255, 255}}
	near := func(a, b uint8) bool { return max(a, b)-min(a, b) <= 6 }
	for name, data := range samples(t) {
		t.Run(name, func(t *testing.T) {
			p := decode(t, data)
			if kind := strings.Replace(filepath.Ext(name)[1:], "jpg", "jpeg", 1); p.Size() != image.Pt(96, 64) || p.MIME() != "image/"+kind {
				t.Fatalf("got %s of %v, want %s of 96 x 64", p.MIME(), p.Size(), kind)
			}
			m := p.Thumbnail(500)
			for at, w := range want {
				if got := m.RGBAAt(at.X, at.Y); !near(got.R, w.R) || !near(got.G, w.G) || !near(got.B, w.B) || got.A != 255 {
					t.Errorf("at %v: got %v, want %v", at, got, w)
				}
			}
		})
	}
}

func TestTheDigestIsOfThePixels(t *testing.T) {
	files := samples(t)
	first := decode(t, files["palette.png"])
	var trueColour bytes.Buffer
	if err := bmp.Encode(&trueColour, first.Thumbnail(96)); err != nil {
		t.Fatal(err)
	}
	files["true.bmp"] = trueColour.Bytes()
	for _, name := range []string{"clear.png", "true.bmp", "lzw.tiff", "clear.tiff", "clear-lossless.webp", "animated.gif", "turned-6.png"} {
		if decode(t, files[name]).Digest() != first.Digest() {
			t.Errorf("%s has another digest than the same pixels as palette.png", name)
		}
	}
	changed := first.Thumbnail(96)
	changed.Pix[len(changed.Pix)-2]--
	reshaped := &image.RGBA{Pix: first.Thumbnail(96).Pix, Stride: 4 * 64, Rect: image.Rect(0, 0, 64, 96)}
	for _, other := range []*image.RGBA{changed, reshaped} {
		if decode(t, picturetest.PNG(t, other)).Digest() == first.Digest() {
			t.Errorf("another picture of %v has the same digest", other.Rect.Size())
		}
	}
}

func TestPixelsComeBackAfterACollectionAndFromTheMemo(t *testing.T) {
	var memo picture.Memo
	data := samples(t)["turned-6.jpg"]
	want := decode(t, data).Thumbnail(30)
	for range 2 {
		p, err := memo.Decode(t.Context(), data)
		if runtime.GC(); err != nil || p.Digest() != decode(t, data).Digest() || !bytes.Equal(p.Thumbnail(30).Pix, want.Pix) || want.Rect.Dy() != 20 {
			t.Errorf("got %v, want the same picture of 30 x 20", err)
		}
	}
}

// claiming is a PNG file of a few bytes whose header gives a size.
func claiming(t *testing.T, width, height uint32) []byte {
	data := picturetest.Pattern(t, 1, 1, 1)
	binary.BigEndian.PutUint32(data[16:], width)
	binary.BigEndian.PutUint32(data[20:], height)
	binary.BigEndian.PutUint32(data[29:], crc32.ChecksumIEEE(data[12:29]))
	return data
}

func TestRefusalsNameTheCause(t *testing.T) {
	files := samples(t)
	const planes = "\x1c\x01\x03\x00\x01\x00\x00\x00" // TIFF's tag 284, up to its value
	half := func(name string) string { return string(files[name][:len(files[name])/2]) }
	for _, c := range []struct {
		data string
		kind fault.Kind
		says string
	}{
		{"", fault.Damaged, "empty"},
		{"\x00\x00\x00\x18ftypheic\x00\x00\x00\x00mif1heic", fault.Unsupported, "HEIC"},
		{"\x00\x00\x00\x1cftypavif\x00\x00\x00\x00avifmif1", fault.Unsupported, "AVIF"},
		{"\x00\x00\x00\x18ftypmp42\x00\x00\x00\x00isom", fault.Unsupported, "video"},
		{"\xef\xbb\xbf<?xml version=\"1.0\"?>\r\n<svg xmlns=", fault.Unsupported, "SVG"},
		{"\xff\xfe<\x00s\x00v\x00g\x00", fault.Unsupported, "SVG"},
		{"%PDF-1.7\n", fault.Unsupported, "PDF"},
		{"<!DOCTYPE html><html><svg>", fault.Unsupported, "web page"},
		{"BMW sales by quarter, in units", fault.Unsupported, "not in a picture format"},
		{strings.Replace(string(files["cmyk.jpg"]), "Adobe", "Other", 1), fault.Unsupported, "CMYK"},
		{strings.Replace(string(files["lzw.tiff"]), planes+"\x01", planes+"\x02", 1), fault.Unsupported, "a plane for each colour"},
		{string(claiming(t, 50000, 50000)), fault.Invalid, "50,000 x 50,000"},
		{string(claiming(t, 1, 1<<20)), fault.Invalid, "1 x 1,048,576"},
		{"\x89PNG" + strings.Repeat("x", picture.MaxBytes), fault.Invalid, "32 MiB"},
		{half("plain.jpg"), fault.Damaged, "JPEG file that is cut off"},
		{string(files["plain.jpg"][:len(files["plain.jpg"])-30]), fault.Damaged, "JPEG file that is cut off"},
		{half("clear.png"), fault.Damaged, "PNG file that is cut off"},
		{half("lossy.webp"), fault.Damaged, "WebP file that is cut off"},
		{string(files["animated.gif"][:100]), fault.Damaged, "GIF file that is cut off"},
		{half("palette.bmp"), fault.Damaged, "BMP file that is cut off"},
		{half("lzw.tiff"), fault.Damaged, "TIFF file that is cut off"},
	} {
		_, err := picture.Decode([]byte(c.data))
		if !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%.20q: got %v, want a fault of kind %s that says %q", c.data, err, c.kind, c.says)
		}
	}
}

func TestOpenNamesTheFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "测试 é.png")
	if _, err := picture.Open(path); !errors.Is(err, fault.NotFound) {
		t.Errorf("without the file: got %v", err)
	}
	if _, err := picture.Open(dir); !errors.Is(err, fault.Invalid) {
		t.Errorf("a folder: got %v", err)
	}
	for content, says := range map[string]string{"%PDF-1.4": "测试 é.png is a PDF file", string(samples(t)["lossy.webp"]): "<nil>"} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := picture.Open(path); !strings.HasPrefix(fmt.Sprint(err), says) {
			t.Errorf("got %v, want %s", err, says)
		}
	}
}

func TestDamagedFilesGiveAFaultOrAPicture(t *testing.T) {
	for name, data := range samples(t) {
		rng, whole := rand.New(rand.NewPCG(7, uint64(len(data)))), decode(t, data).Digest()
		for trial := range 24 {
			cut, damaged := trial%2 == 0, slices.Clone(data)
			if cut {
				damaged = data[:rng.IntN(len(data))]
			} else {
				damaged[rng.IntN(len(data))] ^= 1 << rng.IntN(8)
			}
			p, err := picture.Decode(damaged)
			if err != nil {
				if _, remedy := fault.Explain(err); remedy == "" {
					t.Errorf("%s, trial %d: got %v, want a fault with a remedy", name, trial, err)
				}
			} else if cut && p.Digest() != whole && name[:6] != "turned" || p.Thumbnail(8).Rect.Empty() {
				t.Errorf("%s cut to %d bytes: got a picture of %v that is not the whole one", name, len(damaged), p.Size())
			}
		}
	}
}

func TestResizeEqualsPillow(t *testing.T) {
	noise := image.NewRGBA(image.Rect(0, 0, 37, 23))
	for i := range 37 * 23 * 3 {
		noise.Pix[i/3*4+i%3], noise.Pix[i/3*4+3] = byte(i*i%251), 255
	}
	for _, c := range []struct {
		filter        picture.Filter
		width, height int
		want          string
	}{
		{picture.Bicubic, 100, 50, "460e0c931dc47856"},
		{picture.Bicubic, 9, 5, "e2375050b5b8de5c"},
		{picture.Bicubic, 37, 64, "b47846dffa257ed2"},
		{picture.Lanczos, 100, 50, "41f29ad852a2b277"},
		{picture.Lanczos, 9, 5, "89789201b68e80db"},
		{picture.Lanczos, 37, 64, "68a9b35643d614fd"},
	} {
		sum := sha256.Sum256(c.filter.Resize(noise, image.Pt(c.width, c.height)).Pix)
		if got := fmt.Sprintf("%x", sum[:8]); got != c.want {
			t.Errorf("filter %d to %d x %d: got %s, want %s", c.filter, c.width, c.height, got, c.want)
		}
	}
}

func TestThumbnailsKeepAPixel(t *testing.T) {
	for from, want := range map[image.Point]image.Point{{1, 1}: {1, 1}, {4000, 9}: {64, 1}, {2, 900}: {1, 64}} {
		if got := decode(t, picturetest.Pattern(t, from.X, from.Y, 1)).Thumbnail(64).Rect.Size(); got != want {
			t.Errorf("of %v: got %v, want %v", from, got, want)
		}
	}
}
