package prose

import (
	"reflect"
	"slices"
	"strings"

	"shale/gui/look"
)

// reparseShare bounds the work for each byte of a stream. An open tail is parsed again only when it has grown by
// this fraction of itself, so one huge block costs linear time too: 40 KiB of code advance a line at a time.
const reparseShare = 1024

// document is text that grows at its end. The blocks before the last safe cut are settled: they are never parsed
// or set again, unless the width changes.
type document struct {
	parse   func(source string) []block
	style   look.Style
	source  []byte
	blocks  []block
	set     []setBlock // a prefix of blocks, set for width
	width   float32
	natural float32 // the unwrapped width, or 0 until it is asked for
	growing bool    // it has been appended to

	colourings map[int]*colouring // of the blocks of code that have been drawn

	settledBytes, settledBlocks int
	parsedBytes                 int
	triedCut                    int // the last cut that was tested
}

// replace parses the whole text at once, which also resolves links that are defined after their use.
func (d *document) replace(text string) {
	*d = document{
		parse: d.parse, style: d.style, width: d.width, source: []byte(text), blocks: d.parse(text), parsedBytes: len(text),
		colourings: map[int]*colouring{},
	}
}

func (d *document) append(text string) {
	d.source, d.growing = append(d.source, text...), true
	if len(d.source)-d.parsedBytes <= (len(d.source)-d.settledBytes)/reparseShare {
		return
	}
	d.parsedBytes, d.natural = len(d.source), 0
	tail := string(d.source[d.settledBytes:])
	open := d.parse(tail)
	d.blocks = append(d.blocks[:d.settledBlocks], open...)
	d.set = d.set[:min(len(d.set), d.settledBlocks)]
	d.settle(tail, open)
}

// settle cuts the tail after its last blank line, if the two halves mean apart what they mean together. They do not
// inside a code block, for one.
func (d *document) settle(tail string, open []block) {
	cut := strings.LastIndex(tail[:max(0, strings.LastIndexByte(tail, '\n'))], "\n\n") + 2
	if cut < 2 || d.settledBytes+cut == d.triedCut || strings.ContainsAny(tail[cut:cut+1], " \t\n") {
		return
	}
	d.triedCut = d.settledBytes + cut
	head := d.parse(tail[:cut])
	if reflect.DeepEqual(slices.Concat(head, d.parse(tail[cut:])), open) {
		d.settledBytes += cut
		d.settledBlocks += len(head)
	}
}

// heightFor sets the blocks that are not yet set for width.
func (d *document) heightFor(width float32) float32 {
	if width != d.width {
		d.width, d.set = width, d.set[:0]
	}
	for len(d.set) < len(d.blocks) {
		d.set = append(d.set, typeset(d.blocks, len(d.set), d.style, width, d.height()))
	}
	return d.height()
}

func (d *document) height() float32 {
	if len(d.set) == 0 {
		return 0
	}
	return d.set[len(d.set)-1].bottom
}

// marksIn returns the marks that reach into a band, in the order of drawing.
func (d *document) marksIn(top, bottom float32) []mark {
	first, _ := slices.BinarySearchFunc(d.set, top, func(b setBlock, top float32) int { return int(b.bottom - top) })
	var marks []mark
	for _, b := range d.set[first:] {
		for _, m := range b.marks {
			if m.at.Y <= bottom && m.at.Y+m.size.Height >= top {
				marks = append(marks, m)
			}
		}
		if b.bottom > bottom {
			break
		}
	}
	return marks
}
