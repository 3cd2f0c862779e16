package gui

import (
	"image"
	"math"
	"slices"
	"sync"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"shale/engine/picture"
	"shale/gui/chats"
	"shale/gui/look"
)

const (
	thumbnailRadius = 10
	// previewSide is the longer side of a preview, in pixels of the picture: enough for a dense screen.
	previewSide = 480
	// mostPreviews bounds their memory to about 20 MiB.
	mostPreviews = 24
)

// thumbnail is a picture in a rounded frame, with an icon in its place until it has been decoded.
type thumbnail struct {
	widget.BaseWidget
	size   fyne.Size
	widens bool // it takes the picture's shape, within limits
	image  *canvas.Image
	icon   *look.Icon
	ground *look.Box
	border *look.Box
	remove *look.Button // nil if it cannot be removed
}

func newThumbnail(side float32, onRemove func()) *thumbnail {
	t := &thumbnail{
		size:   fyne.NewSquareSize(side),
		image:  &canvas.Image{FillMode: canvas.ImageFillContain},
		icon:   look.NewIcon(theme.MediaPhotoIcon(), look.Muted, 22),
		border: look.Column(0).Paint("", look.Line, thumbnailRadius),
	}
	t.ground = look.Row(0, look.Spacer(), t.icon, look.Spacer()).Paint(look.Inset, "", thumbnailRadius)
	t.image.Hide()
	if onRemove != nil {
		t.remove = look.NewButton(look.Outlined, "", theme.CancelIcon(), onRemove).Inset(2, 2)
	}
	t.ExtendBaseWidget(t)
	return t
}

// set shows the picture, or for nil that it is lost.
func (t *thumbnail) set(preview *image.RGBA) {
	if preview == nil {
		t.icon.Set(theme.BrokenImageIcon(), theme.ColorNameError)
		return
	}
	if size := preview.Rect.Size(); t.widens {
		t.size.Width = float32(int(t.size.Height * min(2.5, max(0.5, float32(size.X)/float32(size.Y)))))
	}
	if size := preview.Rect.Size(); math.Abs(float64(t.size.Height)*float64(size.X)/float64(size.Y)-float64(t.size.Width)) < thumbnailRadius {
		t.image.FillMode, t.image.CornerRadius = canvas.ImageFillStretch, thumbnailRadius // it reaches the frame's corners
	}
	t.icon.Hide()
	t.image.Image = preview
	t.image.Show()
	t.image.Refresh()
}

func (t *thumbnail) CreateRenderer() fyne.WidgetRenderer {
	layers := container.NewStack(t.ground, t.image, t.border)
	if t.remove != nil {
		layers.Add(look.Column(0, look.Row(0, look.Spacer(), t.remove)).Pad(3, 3))
	}
	return widget.NewSimpleRenderer(layers)
}

func (t *thumbnail) MinSize() fyne.Size { return t.size }

// previews decodes the pictures of sent messages as they come into sight.
type previews struct {
	page     *chatPage
	known    map[string]*image.RGBA // by digest
	decoding sync.Mutex             // one at a time, since a photo's pixels take much memory
}

func newPreviews(p *chatPage) *previews { return &previews{page: p, known: map[string]*image.RGBA{}} }

// row shows the pictures of a message, or is nil for none. It calls changed when one has got its size.
func (v *previews) row(pictures []chats.Picture, changed func()) *look.Box {
	const alone, together, perLine = 132, 92, 4
	if len(pictures) == 0 {
		return nil
	}
	var lines []fyne.CanvasObject
	for some := range slices.Chunk(pictures, perLine) {
		var line []fyne.CanvasObject
		for _, p := range some {
			t := newThumbnail(together, nil)
			if len(pictures) == 1 {
				t.size, t.widens = fyne.NewSquareSize(alone), true
			}
			v.fill(t, p, changed)
			line = append(line, t)
		}
		lines = append(lines, look.Row(0, look.Spacer(), look.Row(6, line...)))
	}
	return look.Column(6, lines...)
}

func (v *previews) fill(t *thumbnail, stored chats.Picture, changed func()) {
	if preview := v.known[stored.SHA256]; preview != nil {
		t.set(preview)
		return
	}
	v.page.window.work(func() {
		preview := v.decode(stored)
		v.page.post(func() {
			v.remember(stored, preview)
			t.set(preview)
			changed()
		})
	})
}

// decode returns nil for a picture that is lost. The next request that needs it says why.
func (v *previews) decode(stored chats.Picture) *image.RGBA {
	v.decoding.Lock()
	defer v.decoding.Unlock()
	data, err := v.page.store.ReadPicture(stored)
	if err != nil || v.page.window.ctx.Err() != nil {
		return nil
	}
	decoded, err := picture.Decode(data)
	if err != nil {
		return nil
	}
	return decoded.Thumbnail(previewSide)
}

func (v *previews) remember(stored chats.Picture, preview *image.RGBA) {
	if len(v.known) >= mostPreviews {
		clear(v.known)
	}
	v.known[stored.SHA256] = preview
}
