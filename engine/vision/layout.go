package vision

import (
	"crypto/sha256"
	"fmt"
	"image"
	"math"

	"shale/engine/picture"
	"shale/internal/options"
)

// The special tokens around a picture's rows.
const (
	qwenStart = "<|vision_start|>"
	qwenEnd   = "<|vision_end|>"
	tileEdge  = "<fake_token_around_image>"
	overview  = "<global-img>"
)

// The range of a cap on one picture's tokens.
const (
	LeastTokens = options.LeastImageTokens // Qwen was trained on no fewer, and a tile of SmolVLM has as many
	MostTokens  = options.MostImageTokens
)

// mostTiles is as far as idefics3 has tokens to number tiles.
const mostTiles = 6

// Layout says how a picture stands in a prompt. It is known before the picture is encoded.
type Layout struct {
	Spans []Span
	After string // text that follows the last span

	picture *picture.Picture
	key     [sha256.Size]byte
	grid    image.Point // in tokens, without an overview
	scaled  image.Point // the pixels that idefics3 stretches to whole tiles
}

// Span is a run of rows that the transformer makes in one pass.
type Span struct {
	Before    string            // text that precedes it
	Key       [sha256.Size]byte // a hash of the encoder, the pixels and the layout
	Rows      int
	GridWidth int // the rows take multi-axis positions on a grid so wide; 0 gives each the next position
}

// Tokens is the number of rows in all spans.
func (l Layout) Tokens() int { return len(l.Spans) * l.Spans[0].Rows }

// Layout fits a picture under a cap on tokens.
func (f *File) Layout(p *picture.Picture, maxTokens int) Layout {
	l := Layout{picture: p}
	if f.Projector == qwen {
		l.grid = fitGrid(p.Size(), f.patch*f.merge, maxTokens)
		l.Spans, l.After = []Span{{Before: qwenStart, Rows: l.grid.X * l.grid.Y, GridWidth: l.grid.X}}, qwenEnd
	} else {
		f.tile(&l, maxTokens)
	}
	// A stored prompt cache outlives a load, so the key also tells encoders apart.
	l.key = sha256.Sum256(fmt.Appendf(nil, "%v %x %v", f.stamp, p.Digest(), l.grid))
	for i := range l.Spans {
		l.Spans[i].Key = sha256.Sum256(append(l.key[:], byte(i)))
	}
	return l
}

// fitGrid is the grid of tokens that is nearest to a picture's own size, within the limits.
func fitGrid(size image.Point, tokenPixels, maxTokens int) image.Point {
	w, h, unit := float64(size.X), float64(size.Y), float64(tokenPixels)
	x, y := math.RoundToEven(w/unit), math.RoundToEven(h/unit)
	if x*y < LeastTokens {
		gain := math.Sqrt(LeastTokens * unit * unit / (w * h))
		x, y = math.Ceil(w*gain/unit), math.Ceil(h*gain/unit)
	}
	if most := float64(maxTokens); x*y > most {
		loss := math.Sqrt(w * h / (most * unit * unit))
		x, y = min(max(math.Floor(w/loss/unit), 1), most), min(max(math.Floor(h/loss/unit), 1), most)
	}
	return image.Pt(int(x), int(y))
}

// tile cuts a picture into squares, followed by an overview of it all. It takes no more than the picture has pixels for.
func (f *File) tile(l *Layout, maxTokens int) {
	size, edge, side := l.picture.Size(), f.side*f.patch, f.side/f.merge
	rows, tiles := side*side, image.Point{}
	for n := 1; n <= f.mostTiles && (n-1)*edge < max(size.X, size.Y); n++ {
		scaled := withLongSide(size, n*edge)
		if more := scaled.Add(image.Pt(edge-1, edge-1)).Div(edge); n == 1 || (more.X*more.Y+1)*rows <= maxTokens {
			tiles, l.scaled = more, scaled
		}
	}
	gap := ""
	if tiles != image.Pt(1, 1) {
		for y := range tiles.Y {
			for x := range tiles.X {
				l.Spans, gap = append(l.Spans, Span{Before: fmt.Sprintf("%s%s<row_%d_col_%d>", gap, tileEdge, y+1, x+1), Rows: rows}), ""
			}
			gap = "\n"
		}
		gap = "\n\n"
	}
	l.Spans, l.After, l.grid = append(l.Spans, Span{Before: gap + tileEdge + overview, Rows: rows}), tileEdge, tiles.Mul(side)
}

// withLongSide scales a size as the processor of idefics3 does, which makes the short side even.
func withLongSide(size image.Point, long int) image.Point {
	aspect := float64(size.X) / float64(size.Y)
	even := func(side float64) int { return max(int(side)+int(side)%2, 1) }
	if size.X >= size.Y {
		return image.Pt(long, even(float64(long)/aspect))
	}
	return image.Pt(even(float64(long)*aspect), long)
}

// pixels returns what the transformer reads for each span.
func (f *File) pixels(l Layout) []*image.RGBA {
	size := l.grid.Mul(f.patch * f.merge)
	if f.Projector == qwen {
		return []*image.RGBA{l.picture.Resize(size, picture.Bicubic)}
	}
	whole, side := picture.Lanczos.Resize(l.picture.Resize(l.scaled, picture.Lanczos), size), f.side*f.patch
	var tiles []*image.RGBA
	for i := range len(l.Spans) - 1 {
		at := image.Pt(i%(size.X/side), i/(size.X/side)).Mul(side)
		tiles = append(tiles, whole.SubImage(image.Rect(0, 0, side, side).Add(at)).(*image.RGBA))
	}
	return append(tiles, picture.Lanczos.Resize(whole, image.Pt(side, side)))
}
