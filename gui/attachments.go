package gui

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/dialog"
	"fyne.io/fyne/v2/storage"

	"shale/engine/picture"
	"shale/gui/chats"
	"shale/gui/clipboard"
	"shale/gui/look"
	"shale/internal/fault"
)

const (
	mostPictures   = 12 // in one message
	attachmentSide = 64
	pastedName     = "Pasted picture"
)

// attachments are the pictures of the message that is being written.
type attachments struct {
	page    *chatPage
	content *look.Box
	items   []*attachment
	pasting int // reads of the clipboard that are under way
	// onReady is called once when nothing is being read any more, unless a picture is refused. It may be nil.
	onReady func()
}

type attachment struct {
	picture chats.Picture // has no digest until it has been decoded
	view    *thumbnail
	gone    bool // removed or refused, perhaps while an edit had put it aside
}

// pictureSource is a picture before it is read.
type pictureSource struct {
	name string
	read func() (*picture.Picture, error)
}

func newAttachments(p *chatPage) *attachments {
	a := &attachments{page: p, content: look.Column(6).Pad(6, 4)}
	a.set(nil)
	return a
}

func (a *attachments) set(items []*attachment) {
	const perLine = 6
	a.items = slices.DeleteFunc(items, func(item *attachment) bool { return item.gone })
	var lines []fyne.CanvasObject
	for some := range slices.Chunk(a.items, perLine) {
		var line []fyne.CanvasObject
		for _, item := range some {
			line = append(line, item.view)
		}
		lines = append(lines, look.Row(8, line...))
	}
	a.content.SetChildren(lines...)
	look.SetVisible(a.content, len(a.items) > 0)
}

func (a *attachments) newItem(p chats.Picture) *attachment {
	item := &attachment{picture: p}
	item.view = newThumbnail(attachmentSide, func() {
		a.onReady = nil
		a.remove(item)
		a.page.window.redraw()
	})
	return item
}

func (a *attachments) remove(item *attachment) {
	item.gone = true
	a.set(a.items)
}

// restore attaches the pictures of a message that was sent.
func (a *attachments) restore(pictures []chats.Picture) {
	var items []*attachment
	for _, p := range pictures {
		item := a.newItem(p)
		a.page.transcript.previews.fill(item.view, p, func() {})
		items = append(items, item)
	}
	a.set(items)
}

func (a *attachments) reading() bool {
	return a.pasting > 0 || slices.ContainsFunc(a.items, func(item *attachment) bool { return item.picture.SHA256 == "" })
}

// take empties the attachments.
func (a *attachments) take() (pictures []chats.Picture) {
	for _, item := range a.items {
		pictures = append(pictures, item.picture)
	}
	a.set(nil)
	return pictures
}

func (a *attachments) addFiles(paths []string) {
	var sources []pictureSource
	for _, path := range paths {
		sources = append(sources, pictureSource{filepath.Base(path), func() (*picture.Picture, error) { return picture.Open(path) }})
	}
	a.add(sources...)
}

// add shows a frame for each picture at once, and fills or removes it when the picture has been decoded.
func (a *attachments) add(sources ...pictureSource) {
	p := a.page
	if total := len(a.items) + len(sources); total > mostPictures {
		a.refuse(fault.New(fault.Invalid, "A message takes up to %d pictures, and these would make it %d.", mostPictures, total).
			Fix("Add fewer, and send the rest in the next message."))
		return
	}
	p.report(nil)
	var items []*attachment
	for range sources {
		items = append(items, a.newItem(chats.Picture{}))
	}
	a.set(append(a.items, items...))
	p.window.work(func() {
		var refused []error
		for i, source := range sources {
			decoded, err := source.read()
			if err != nil {
				refused = append(refused, err)
				all := joinFaults(refused)
				p.post(func() { a.remove(items[i]); a.refuse(all) })
				continue
			}
			stored, preview := chats.NewPicture(source.name, decoded.Bytes()), decoded.Thumbnail(previewSide)
			p.post(func() {
				items[i].picture = stored
				items[i].view.set(preview)
				p.transcript.previews.remember(stored, preview)
				a.settle()
			})
		}
	})
}

func (a *attachments) refuse(err error) {
	a.onReady = nil
	a.page.report(err)
}

func (a *attachments) settle() {
	if ready := a.onReady; ready != nil && !a.reading() {
		a.onReady = nil
		ready()
	}
}

// joinFaults lists every cause, and then each remedy once.
func joinFaults(errs []error) error {
	var causes, remedies []string
	for _, err := range errs {
		cause, remedy := fault.Explain(err)
		if causes = append(causes, cause); !slices.Contains(remedies, remedy) {
			remedies = append(remedies, remedy)
		}
	}
	return &fault.Error{Kind: fault.Invalid, Cause: strings.Join(causes, "\n"), Remedy: strings.Join(remedies, " ")}
}

// paste takes the clipboard's pictures, or else puts its text into the input.
func (a *attachments) paste(text string, into *input) {
	if text != "" && !clipboard.MayNameFiles(text) {
		into.paste(text)
		return
	}
	p := a.page
	a.pasting++
	p.window.work(func() {
		content, err := p.readClipboard(p.window.ctx, picture.MaxBytes)
		p.post(func() {
			a.pasting--
			switch {
			case len(content.Files) > 0:
				a.addFiles(content.Files)
			case text != "":
				into.paste(text)
			case err != nil:
				a.refuse(err)
			case content.Picture != nil:
				read := func() (*picture.Picture, error) {
					return picture.Read("The pasted picture", bytes.NewReader(content.Picture))
				}
				a.add(pictureSource{pastedName, read})
			}
			a.settle()
		})
	})
}

func (a *attachments) pick() {
	w := a.page.window
	chooser := dialog.NewFileOpen(func(file fyne.URIReadCloser, err error) {
		if err != nil {
			w.showUnreadable(err)
		} else if file != nil {
			_ = file.Close() // nothing was read from it
			a.addFiles([]string{filepath.FromSlash(file.URI().Path())})
		}
	}, w.window)
	chooser.SetFilter(storage.NewExtensionFileFilter(picture.Extensions()))
	w.showChooser(chooser)
}
