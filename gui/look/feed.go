package look

import (
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/widget"
)

// spareRows is how many rows stay built on either side of those in sight.
const spareRows = 2

// Feed scrolls through any number of rows of different heights. It builds, measures and draws only those in sight,
// and guesses the height of a row until it has been seen. Fyne's List needs every height beforehand.
type Feed struct {
	widget.BaseWidget
	// OnFollow, if set, hears that the user has left the end or come back to it.
	OnFollow func(following bool)

	build   func(row int) *Box
	guess   func(row int) float32
	heights []float32
	built   map[int]*Box
	first   int // the first row in sight

	sheet     *feedSheet
	scroll    *container.Scroll
	follows   bool // Follow has been called
	following bool
	arranging bool // an offset that changes now is not the user's doing
}

// NewFeed returns a Feed without rows. A row is built anew when it comes back into sight.
func NewFeed(build func(row int) *Box, guess func(row int) float32) *Feed {
	f := &Feed{build: build, guess: guess, built: map[int]*Box{}, sheet: &feedSheet{}}
	f.sheet.ExtendBaseWidget(f.sheet)
	f.scroll = container.NewVScroll(f.sheet)
	f.scroll.OnScrolled = f.scrolled
	f.ExtendBaseWidget(f)
	return f
}

// Replace keeps the first rows, and has new ones follow them up to a total. Call Relayout afterwards.
func (f *Feed) Replace(keep, total int) {
	f.heights = f.heights[:min(keep, total, len(f.heights))]
	for row := range f.built {
		if row >= len(f.heights) {
			delete(f.built, row)
		}
	}
	for row := len(f.heights); row < total; row++ {
		f.heights = append(f.heights, f.guess(row))
	}
}

// Follow goes to the end and stays there as the rows grow, until the user scrolls away.
func (f *Feed) Follow() {
	f.follows = true
	f.setFollowing(true)
	f.Relayout()
}

// Hold stops following, so that content which unfolds stays in sight.
func (f *Feed) Hold() {
	f.following = false
	f.Relayout()
	f.setFollowing(f.follows && f.atEnd())
}

// Built returns the widget of a row, or nil if it has none now.
func (f *Feed) Built(row int) *Box { return f.built[row] }

// TopOf returns how far below the top of the screen a row begins.
func (f *Feed) TopOf(row int) float32 { return f.top(row) - f.scroll.Offset.Y }

// Reveal has a row begin so far below the top of the screen, or as near to there as the ends allow.
func (f *Feed) Reveal(row int, top float32) {
	f.following = false
	f.arrange(min(row, len(f.heights)), -top)
	f.setFollowing(f.follows && f.atEnd())
}

// Page scrolls by a number of screens, upwards if it is negative.
func (f *Feed) Page(screens float32) {
	f.scroll.Scrolled(&fyne.ScrollEvent{Scrolled: fyne.NewDelta(0, -whole(screens*f.Size().Height))})
}

func (f *Feed) scrolled(fyne.Position) {
	if f.arranging {
		return
	}
	was := f.following
	f.following = f.follows && f.atEnd()
	f.Relayout()
	if f.following != was {
		f.setFollowing(f.following)
	}
}

func (f *Feed) setFollowing(following bool) {
	f.following = following
	if f.OnFollow != nil {
		f.OnFollow(following)
	}
}

func (f *Feed) top(row int) (y float32) {
	for _, height := range f.heights[:row] {
		y += height
	}
	return y
}

func (f *Feed) end() float32 { return max(0, f.top(len(f.heights))-f.Size().Height) }
func (f *Feed) atEnd() bool  { return f.scroll.Offset.Y >= f.end()-endSlack }

// inSight returns the rows from first to before last that a screen at offset shows.
func (f *Feed) inSight(offset float32) (first, last int) {
	for y := float32(0); last < len(f.heights) && y < offset+f.Size().Height; last++ {
		if y += f.heights[last]; y <= offset {
			first++
		}
	}
	return first, last
}

// Relayout measures the rows in sight again. A row that was on the screen stays where the user has put it, however
// wrong the guesses above it turn out.
func (f *Feed) Relayout() {
	offset := f.scroll.Offset.Y
	anchor, last := f.inSight(offset)
	if anchor < f.first && f.first < last {
		anchor = f.first
	}
	f.arrange(anchor, offset-f.top(anchor))
}

// arrange scrolls to a distance below the top of the anchor row, or to the end while following.
func (f *Feed) arrange(anchor int, below float32) {
	size := f.Size()
	if size.Width <= 0 || size.Height <= 0 {
		return
	}
	f.arranging = true
	defer func() { f.arranging = false }()
	var offset float32
	var first, last int
	for settled := false; !settled; settled = f.measure(first, last) {
		if offset = max(0, min(f.top(anchor)+below, f.end())); f.following {
			offset = f.end()
		}
		first, last = f.inSight(offset)
	}
	f.draw(first, last, offset)

	before := f.sheet.height
	f.sheet.height = f.top(len(f.heights))
	f.sheet.Resize(size.Max(f.sheet.MinSize()))
	f.scroll.Resize(size)
	if offset != f.scroll.Offset.Y || before != f.sheet.height {
		f.scroll.Offset.Y = offset
		f.scroll.Base.Refresh() // only the bars: Scroll.Refresh would redraw all the content
	}
}

// measure stops at the first row whose height is news, since that may push the others out of sight.
func (f *Feed) measure(first, last int) (settled bool) {
	for i := range last - first {
		row := first + i
		if f.following {
			row = last - 1 - i
		}
		if f.built[row] == nil {
			f.built[row] = f.build(row)
		}
		if height := -whole(-f.built[row].HeightFor(f.Size().Width)); height != f.heights[row] {
			f.heights[row] = height
			return false
		}
	}
	return true
}

func (f *Feed) draw(first, last int, offset float32) {
	f.first = first
	var drawn []fyne.CanvasObject
	y := f.top(first)
	for row := first; row < last; row++ {
		box := f.built[row]
		returns := !box.Size().IsZero() && !slices.Contains(f.sheet.rows, fyne.CanvasObject(box))
		place(box, fyne.NewPos(0, y), fyne.NewSize(f.Size().Width, f.heights[row]))
		box.Clip(offset-y, offset-y+f.Size().Height)
		if returns {
			box.Refresh() // it may have missed a change of theme
		}
		drawn, y = append(drawn, box), y+f.heights[row]
	}
	for row := range f.built {
		if row < first-spareRows || row >= last+spareRows {
			delete(f.built, row)
		}
	}
	if !slices.Equal(drawn, f.sheet.rows) {
		f.sheet.rows = drawn
		canvas.Refresh(f.sheet)
	}
}

// MinSize is nothing: a Feed takes the room that it is given.
func (f *Feed) MinSize() fyne.Size { return fyne.Size{} }

// CreateRenderer implements fyne.Widget.
func (f *Feed) CreateRenderer() fyne.WidgetRenderer {
	return feedRenderer{widget.NewSimpleRenderer(f.scroll), f}
}

type feedRenderer struct {
	fyne.WidgetRenderer
	feed *Feed
}

func (r feedRenderer) Layout(fyne.Size) { r.feed.Relayout() }

// feedSheet is as high as all rows together, and holds those in sight.
type feedSheet struct {
	widget.BaseWidget
	height float32
	rows   []fyne.CanvasObject
}

func (s *feedSheet) MinSize() fyne.Size                  { return fyne.NewSize(0, s.height) }
func (s *feedSheet) CreateRenderer() fyne.WidgetRenderer { return feedSheetRenderer{s} }

type feedSheetRenderer struct{ *feedSheet }

func (r feedSheetRenderer) Destroy()                     {}
func (r feedSheetRenderer) Layout(fyne.Size)             {}
func (r feedSheetRenderer) Objects() []fyne.CanvasObject { return r.rows }

func (r feedSheetRenderer) Refresh() {
	for _, row := range r.rows {
		row.Refresh()
	}
}
