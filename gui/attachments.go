package gui

import (
	"bytes"
	"context"
	"errors"
	"image"
	"path/filepath"
	"slices"
	"strings"

	"fyne.io/fyne/v2"

	"shale/engine/document"
	"shale/engine/picture"
	"shale/gui/chats"
	"shale/gui/filedialog"
	"shale/internal/fault"
)

const (
	mostAttachments = 12 // in one message
	attachmentSide  = 64
)

// attachment is a picture or a file of a draft. It is neither while it is being read.
type attachment struct {
	picture *chats.Picture
	file    *chats.File
	view    fyne.CanvasObject
	chip    *chip // nil for a picture
}

// attachmentSource is a file before it is read.
type attachmentSource struct {
	name string
	read func() ([]byte, error)
}

func (p *chatPage) showPicture(d *draft, item *attachment) *thumbnail {
	view := newThumbnail(attachmentSide, func() { p.remove(d, item) })
	item.view, item.chip = view, nil
	return view
}

func (p *chatPage) showFile(d *draft, item *attachment, name string) {
	open := func() {
		if item.file != nil {
			p.preview(*item.file, func(text string) { p.moveToInput(d, item, text) })
		}
	}
	item.chip = newChip(name, open, func() { p.remove(d, item) })
	item.view = item.chip.content
}

// changed follows each change to a draft's attachments.
func (p *chatPage) changed(d *draft) {
	p.keepUnsent(d.chat)
	if p.chat.writing() == d {
		p.composer.showAttachments(d.items)
	}
}

func (p *chatPage) remove(d *draft, item *attachment) {
	d.onReady = nil
	d.items = slices.DeleteFunc(d.items, func(other *attachment) bool { return other == item })
	p.changed(d)
}

func (p *chatPage) addFiles(d *draft, paths []string) {
	var sources []attachmentSource
	for _, path := range paths {
		sources = append(sources, attachmentSource{filepath.Base(path), func() ([]byte, error) { return document.ReadFile(path) }})
	}
	p.add(d, sources...)
}

// hasRoom refuses more attachments than a message takes.
func (p *chatPage) hasRoom(d *draft, more int) bool {
	total := len(d.items) + more
	if total > mostAttachments {
		p.refuse(d, fault.New(fault.Invalid, "A message takes up to %d files and pictures, and these would make it %d.", mostAttachments, total).
			Fix("Add fewer, and send the rest in the next message."))
		return false
	}
	p.report(nil)
	return true
}

// add shows a chip for each file at once, and fills or removes it when the file has been read.
func (p *chatPage) add(d *draft, sources ...attachmentSource) {
	if !p.hasRoom(d, len(sources)) {
		return
	}
	var items []*attachment
	for _, source := range sources {
		item := &attachment{}
		p.showFile(d, item, source.name)
		items = append(items, item)
	}
	d.items = append(d.items, items...)
	p.changed(d)
	p.window.work(func() {
		var refused []error
		for i, source := range sources {
			content, preview, err := p.readAttachment(p.window.ctx, source)
			if err != nil {
				refused = append(refused, err)
				all := joinFaults(refused)
				p.post(func() {
					p.remove(d, items[i])
					p.refuse(d, all)
				})
				continue
			}
			p.post(func() { p.fill(d, items[i], content, preview) })
		}
	})
}

// readAttachment goes by the bytes. Only for a file that is refused does the name choose between two reasons.
func (p *chatPage) readAttachment(ctx context.Context, source attachmentSource) (content attachment, preview *image.RGBA, err error) {
	data, err := source.read()
	if err != nil {
		return content, nil, err
	}
	decoded, pictureErr := picture.Read(source.name, bytes.NewReader(data))
	if pictureErr == nil {
		content.picture = new(chats.NewPicture(source.name, data))
		return content, decoded.Thumbnail(previewSide), nil
	}
	read, err := p.readDocument(ctx, source.name, data)
	if errors.Is(err, fault.Unsupported) && isPictureName(source.name) {
		err = pictureErr
	}
	content.file = new(chats.NewFile(source.name, read))
	return content, nil, err
}

func isPictureName(name string) bool {
	others := []string{".heic", ".heif", ".avif", ".jxl", ".psd", ".ico"}
	return name == pastedPictureName || slices.Contains(append(picture.Extensions(), others...), strings.ToLower(filepath.Ext(name)))
}

func (p *chatPage) fill(d *draft, item *attachment, content attachment, preview *image.RGBA) {
	item.picture, item.file = content.picture, content.file
	if item.picture != nil {
		p.showPicture(d, item).set(preview)
		p.transcript.previews.remember(*item.picture, preview)
	}
	p.changed(d)
	d.settle()
}

func (p *chatPage) refuse(d *draft, err error) {
	d.onReady = nil
	p.report(err)
}

// joinFaults lists every cause, and then each remedy once.
func joinFaults(errs []error) error {
	var causes, remedies []string
	for _, err := range errs {
		cause, remedy := fault.Explain(err)
		causes = append(causes, cause)
		if !slices.Contains(remedies, remedy) {
			remedies = append(remedies, remedy)
		}
	}
	return &fault.Error{Kind: fault.Invalid, Cause: strings.Join(causes, "\n"), Remedy: strings.Join(remedies, " ")}
}

// pickAttachment offers every file, since text has any ending.
func (p *chatPage) pickAttachment() {
	d := p.chat.writing()
	p.window.pick(filedialog.Request{Kind: filedialog.Files, Title: "Attach a file or a picture"}, func(paths []string) { p.addFiles(d, paths) })
}
