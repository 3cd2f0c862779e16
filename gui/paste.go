package gui

import (
	"slices"
	"strings"

	"shale/engine/document"
	"shale/engine/picture"
	"shale/gui/chats"
	"shale/gui/clipboard"
	"shale/internal/fault"
	"shale/internal/textfile"
	"shale/internal/units"
)

// For each key, Fyne's entry takes time in proportion to its text, and to the square of the paragraph that is typed in.
// So a paste goes beside the input, as a chip, if it is long or would make the input slower than a frame.
const (
	mostPasteBytes     = 2000
	mostPasteLines     = 25
	mostInputBytes     = 6000
	mostParagraphBytes = 1200
)

func slowToEdit(text string, paragraphBytes int) bool {
	return len(text) > mostInputBytes || slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool { return len(line) > paragraphBytes })
}

const (
	pastedPictureName = "Pasted picture"
	pastedTextName    = "Pasted text"
)

// paste takes the clipboard's files or its picture, or else its text.
func (p *chatPage) paste(text string) {
	d := p.chat.writing()
	if text != "" && !clipboard.MayNameFiles(text) {
		p.pasteText(d, text)
		return
	}
	d.pasting++
	p.window.work(func() {
		content, err := p.readClipboard(p.window.ctx, picture.MaxBytes)
		p.post(func() {
			d.pasting--
			switch {
			case len(content.Files) > 0:
				p.addFiles(d, content.Files)
			case text != "":
				p.pasteText(d, text)
			case err != nil:
				p.refuse(d, err)
			case content.Picture != nil:
				p.add(d, attachmentSource{pastedPictureName, func() ([]byte, error) { return content.Picture, nil }})
			}
			d.settle()
		})
	})
}

func (p *chatPage) pasteText(d *draft, text string) {
	const snippetBytes = 200 // which always goes to the caret
	long := len(text) > mostPasteBytes || strings.Count(text, "\n") > mostPasteLines ||
		len(text) > snippetBytes && slowToEdit(d.text+text, mostParagraphBytes)
	switch {
	case !long && p.chat.writing() == d:
		p.composer.input.paste(text)
	case strings.TrimSpace(text) == "":
	case len(text) > document.MaxTextBytes:
		p.refuse(d, fault.New(fault.Invalid, "The pasted text is larger than the limit of %s.", units.Bytes(document.MaxTextBytes)).
			Fix("Copy only the part that you need."))
	case p.hasRoom(d, 1):
		item := &attachment{file: new(pastedFile(text))}
		p.showFile(d, item, pastedTextName)
		d.items = append(d.items, item)
		p.changed(d)
	}
}

func pastedFile(text string) chats.File {
	file := chats.NewFile(pastedTextName, document.Document{Text: strings.TrimRight(textfile.Decode([]byte(text)), "\n")})
	file.Pasted = true
	return file
}

// moveToInput puts a chip's text before what has been typed, where the model would have got it.
func (p *chatPage) moveToInput(d *draft, item *attachment, text string) {
	d.text = strings.TrimRight(text+"\n\n"+d.text, "\n")
	p.remove(d, item)
	p.showDraft()
}
