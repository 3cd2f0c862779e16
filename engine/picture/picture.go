// Package picture is the one way in for pictures: the chat pane, the command line and the APIs all decode with it.
// It loads no native library.
package picture

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"image"
	"io"
	"path/filepath"
	"weak"

	"shale/internal/units"
	"shale/internal/userfile"
)

// The limits of one picture. All are checked before any pixel is decoded.
const (
	MaxBytes  = 32 * units.MiB
	MaxPixels = 67_000_000 // takes the photos of a "64-megapixel" camera
	MaxSide   = 1 << 16
)

// Formats names what Decode takes, for messages and hints.
const Formats = "JPEG, PNG, WebP, GIF, BMP or TIFF"

// Unnamed is how the faults of Decode begin.
const Unnamed = "The picture"

// Extensions lists the file name endings of Formats, for a file dialog. Decode itself goes by the bytes.
func Extensions() []string {
	return []string{".jpg", ".jpeg", ".jfif", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff"}
}

// Picture is a file that is known to decode: upright, opaque, and the first frame if it has several. It never
// changes, and is safe for concurrent use.
type Picture struct {
	facts
	format format
	data   []byte
	// A conversation may hold a hundred screenshots, so pixels are kept only until the next garbage collection.
	pixels weak.Pointer[image.RGBA]
}

// facts are what decoding finds out.
type facts struct {
	size   image.Point
	digest [sha256.Size]byte
}

// Decode reads a picture from a file's bytes, which it keeps. Every error is a fault that names the cause.
func Decode(data []byte) (*Picture, error) { return decode(context.Background(), Unnamed, data) }

func decode(ctx context.Context, name string, data []byte) (*Picture, error) {
	f, err := identify(name, data)
	if err != nil {
		return nil, err
	}
	pixels, err := f.read(ctx, name, data)
	if err != nil {
		return nil, err
	}
	p := &Picture{format: f, data: data, pixels: weak.Make(pixels)}
	p.size = pixels.Rect.Size()
	hash := sha256.New()
	hash.Write(binary.LittleEndian.AppendUint64(nil, uint64(p.size.X)))
	hash.Write(pixels.Pix)
	hash.Sum(p.digest[:0])
	return p, nil
}

// Open is Decode for a file. Its faults name the file.
func Open(path string) (*Picture, error) {
	name := filepath.Base(path)
	data, err := userfile.Read(path, MaxBytes, tooManyBytes(name))
	if err != nil {
		return nil, err
	}
	return decode(context.Background(), name, data)
}

// Read is Decode for a stream, of which it takes little more than MaxBytes. Its faults use the name.
func Read(name string, r io.Reader) (*Picture, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if err != nil {
		return nil, userfile.Unreadable(name, err)
	}
	return decode(context.Background(), name, data)
}

// Size is the upright picture's width and height.
func (p *Picture) Size() image.Point { return p.size }

// Digest is a hash of the pixels: equal for the same picture in another file or lossless format.
func (p *Picture) Digest() [sha256.Size]byte { return p.digest }

// Bytes is the file as it came. The caller must not change it.
func (p *Picture) Bytes() []byte { return p.data }

// MIME is the file's real media type, such as "image/png".
func (p *Picture) MIME() string { return p.format.mime }

// Resize returns new pixels of exactly the given size, which must be positive.
func (p *Picture) Resize(size image.Point, f Filter) *image.RGBA {
	pixels := p.pixels.Value()
	if pixels == nil {
		pixels, _ = p.format.read(context.Background(), "", p.data) // it has decoded before
	}
	return f.Resize(pixels, size)
}

// Thumbnail returns the picture scaled down, if need be, to fit a square.
func (p *Picture) Thumbnail(side int) *image.RGBA {
	long := max(p.size.X, p.size.Y, side)
	return p.Resize(image.Pt(max(p.size.X*side/long, 1), max(p.size.Y*side/long, 1)), Bicubic)
}
