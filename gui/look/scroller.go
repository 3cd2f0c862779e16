package look

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/widget"
)

// endSlack is how near the end, in pixels, still counts as being there.
const endSlack = 4

// Scroller scrolls a Box up and down, and draws only what is in sight.
type Scroller struct {
	widget.BaseWidget
	// OnFollow, if set, hears that the user has left the end or come back to it.
	OnFollow func(following bool)

	content   *Box
	scroll    *container.Scroll
	follows   bool // Follow has been called
	following bool
	arranging bool // an offset that changes now is not the user's doing
}

// NewScroller returns a Scroller at the top of content.
func NewScroller(content *Box) *Scroller {
	s := &Scroller{content: content, scroll: container.NewVScroll(content)}
	s.ExtendBaseWidget(s)
	s.scroll.OnScrolled = s.scrolled
	return s
}

// Follow goes to the end and stays there as the content grows, until the user scrolls away.
func (s *Scroller) Follow() {
	s.follows = true
	s.setFollowing(true)
	s.Relayout()
}

// Hold stops following, so that content which unfolds stays in sight.
func (s *Scroller) Hold() {
	s.following = false
	s.Relayout()
	s.setFollowing(s.atEnd())
}

// Top goes to the start.
func (s *Scroller) Top() {
	s.scroll.ScrollToTop()
	s.clip()
}

// Reveal scrolls an object of the content to near the top.
func (s *Scroller) Reveal(object fyne.CanvasObject) {
	const lead = 60 // what stays in sight above it
	s.Relayout()
	if y, found := s.content.locate(object); found {
		s.scroll.Scrolled(&fyne.ScrollEvent{Scrolled: fyne.NewDelta(0, s.scroll.Offset.Y-y+lead)})
	}
}

// locate says how far down a child, or a child's child, lies.
func (b *Box) locate(object fyne.CanvasObject) (y float32, found bool) {
	for _, child := range b.children {
		if child == object {
			return child.Position().Y, true
		}
		if box, ok := child.(*Box); ok {
			if y, found := box.locate(object); found {
				return box.Position().Y + y, true
			}
		}
	}
	return 0, false
}

// Page scrolls by a number of screens, upwards if it is negative.
func (s *Scroller) Page(screens float32) {
	s.scroll.Scrolled(&fyne.ScrollEvent{Scrolled: fyne.NewDelta(0, -screens*s.Size().Height)})
}

func (s *Scroller) scrolled(fyne.Position) {
	if s.arranging {
		return
	}
	s.clip()
	if following := s.follows && s.atEnd(); following != s.following {
		s.setFollowing(following)
	}
}

func (s *Scroller) setFollowing(following bool) {
	s.following = following
	if s.OnFollow != nil {
		s.OnFollow(following)
	}
}

func (s *Scroller) end() float32 { return max(0, s.content.least.Height-s.Size().Height) }
func (s *Scroller) atEnd() bool  { return s.scroll.Offset.Y >= s.end()-endSlack }
func (s *Scroller) clip()        { s.content.Clip(s.scroll.Offset.Y, s.scroll.Offset.Y+s.Size().Height) }

// Relayout measures the content again.
func (s *Scroller) Relayout() {
	size := s.Size()
	if size.Width <= 0 {
		return
	}
	s.arranging = true
	defer func() { s.arranging = false }()

	before := s.content.least
	s.content.least = fyne.NewSize(0, s.content.HeightFor(size.Width))
	place(s.content, s.content.Position(), size.Max(s.content.least))
	s.scroll.Resize(size)
	offset := min(s.scroll.Offset.Y, s.end())
	if s.following {
		offset = s.end()
	}
	if offset != s.scroll.Offset.Y || before != s.content.least {
		s.scroll.Offset.Y = offset
		s.scroll.Base.Refresh() // only the bars: Scroll.Refresh would redraw all the content
	}
	s.clip()
}

// CreateRenderer implements fyne.Widget.
func (s *Scroller) CreateRenderer() fyne.WidgetRenderer {
	return scrollerRenderer{widget.NewSimpleRenderer(s.scroll), s, newWheelCover(s.scroll)}
}

type scrollerRenderer struct {
	fyne.WidgetRenderer
	scroller *Scroller
	cover    *wheelCover
}

func (r scrollerRenderer) Objects() []fyne.CanvasObject {
	return []fyne.CanvasObject{r.scroller.scroll, r.cover}
}

func (r scrollerRenderer) Layout(size fyne.Size) {
	r.cover.Resize(size)
	r.scroller.Relayout()
}
