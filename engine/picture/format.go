package picture

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"strings"

	bmp "github.com/jsummers/gobmp"
	"golang.org/x/image/tiff"
	"golang.org/x/image/webp"

	"shale/internal/fault"
	"shale/internal/sniff"
	"shale/internal/units"
)

const saveAgain = "Save it again as PNG or JPEG."

// format is a kind of file that Shale reads.
type format struct {
	name, mime string
	config     func(io.Reader) (image.Config, error)
	decode     func(io.Reader) (image.Image, error)
	exif       func(file []byte) []byte // nil if the format has none
}

// identify goes by the bytes alone: names and media types are often wrong.
func identify(name string, data []byte) (format, error) {
	switch {
	case len(data) == 0:
		return format{}, fault.New(fault.Damaged, "%s is empty.", name).Fix("Save or download it again.")
	case len(data) > MaxBytes:
		return format{}, tooManyBytes(name)
	case sniff.Starts(data, "\xff\xd8\xff"):
		return format{"JPEG", "image/jpeg", jpeg.DecodeConfig, jpeg.Decode, jpegExif}, nil
	case sniff.Starts(data, "\x89PNG"):
		return format{"PNG", "image/png", png.DecodeConfig, png.Decode, pngExif}, nil
	case sniff.Starts(data, "RIFF????WEBP"):
		return format{"WebP", "image/webp", webp.DecodeConfig, decodeWebP, webpExif}, nil
	case sniff.Starts(data, "GIF8"):
		return format{"GIF", "image/gif", gif.DecodeConfig, decodeGIF, nil}, nil
	case sniff.Starts(data, "BM?????????????\x00"):
		return format{"BMP", "image/bmp", bmp.DecodeConfig, bmp.Decode, nil}, nil
	case sniff.Starts(data, "II*\x00", "MM\x00*"):
		return format{"TIFF", "image/tiff", tiff.DecodeConfig, tiff.Decode, func(file []byte) []byte { return file }}, nil
	}
	if other := sniff.Of(data); other != sniff.Unknown {
		return format{}, fault.New(fault.Unsupported, "%s is %s, which Shale cannot read.", name, other).Fix("Save it as %s.", Formats)
	}
	return format{}, fault.New(fault.Unsupported, "%s is not in a picture format that Shale knows.", name).Fix("Choose a %s file.", Formats)
}

func tooManyBytes(name string) error {
	return fault.New(fault.Invalid, "%s is larger than the limit of %s.", name, units.Bytes(MaxBytes)).Fix("Scale it down, or save it as JPEG.")
}

// catch turns a decoder's slip on a damaged file into a fault, since it must not end the app.
func (f format) catch(name string, err *error) {
	if cause := recover(); cause != nil {
		*err = f.explain(name, fmt.Errorf("%v", cause))
	}
}

// measure returns the pixels that a file's header announces, if they are within the limits.
func (f format) measure(name string, data []byte) (pixels int, err error) {
	defer f.catch(name, &err)
	config, err := f.config(bytes.NewReader(data))
	switch {
	case err != nil:
		return 0, f.explain(name, err)
	case config.Width <= 0 || config.Height <= 0:
		return 0, fault.New(fault.Damaged, "%s has no pixels.", name).Fix(saveAgain)
	case config.Width > MaxPixels/config.Height || max(config.Width, config.Height) > MaxSide:
		return 0, fault.New(fault.Invalid, "%s has %s x %s pixels, and the limit is %d megapixels and %s on a side.", name,
			units.Count(config.Width), units.Count(config.Height), MaxPixels/1_000_000, units.Count(MaxSide)).Fix("Scale it down or crop it.")
	}
	return config.Width * config.Height, nil
}

// read decodes a file into upright, opaque pixels, until ctx ends.
func (f format) read(ctx context.Context, name string, data []byte) (pixels *image.RGBA, err error) {
	defer f.catch(name, &err)
	count, err := f.measure(name, data)
	if err != nil {
		return nil, err
	}
	if f.name == "TIFF" && field(data, samplesTag) > 1 && field(data, planesTag) == 2 {
		return nil, f.explain(name, errors.New("unsupported: a plane for each colour")) // the decoder overlooks the tag
	}
	release, err := reserve(ctx, count)
	if err != nil {
		return nil, err
	}
	defer release()
	decoded, err := f.decode(stoppable{ctx, bytes.NewReader(data)})
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, f.explain(name, err)
	}
	pixels = flatten(decoded)
	if f.exif != nil {
		pixels = turn(pixels, field(f.exif(data), orientationTag))
	}
	return pixels, nil
}

func (f format) explain(name string, err error) error {
	// The decoders give most of their reasons as plain strings.
	has := func(words string) bool { return strings.Contains(err.Error(), words) }
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF), has("EOF"), has("not enough"), has("short "):
		return fault.New(fault.Damaged, "%s is a %s file that is cut off.", name, f.name).Fix("Save or download it again.")
	case has("APP14"):
		return fault.New(fault.Unsupported, "%s is a CMYK JPEG file that does not say how its colours are stored.", name).Fix("Save it again in RGB.")
	case has("unsupported"):
		return fault.New(fault.Unsupported, "%s is a kind of %s file that Shale cannot read (%w).", name, f.name, err).Fix(saveAgain)
	}
	return fault.New(fault.Damaged, "%s is a damaged %s file (%w).", name, f.name, err).Fix(saveAgain)
}

// decodeGIF puts the first frame, which may be smaller, on the file's canvas.
func decodeGIF(r io.Reader) (image.Image, error) {
	var head bytes.Buffer
	config, err := gif.DecodeConfig(io.TeeReader(r, &head))
	if err != nil {
		return nil, err
	}
	frame, err := gif.Decode(io.MultiReader(&head, r))
	if err != nil {
		return nil, err
	}
	return onWhite(image.Pt(config.Width, config.Height), frame, frame.Bounds().Min), nil
}
