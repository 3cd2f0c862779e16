package wire

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"shale/engine/chat"
)

// Content gathers a message's text, pictures and files from its parts. Texts that follow each other are joined by a newline.
type Content struct {
	// Fresh marks what the user has just sent. Only there is an attachment that Shale cannot read refused: in the
	// history or a tool's result, the refusal would come back on every later turn, so the model gets a note instead.
	Fresh bool

	text      []byte
	pictures  []chat.Picture
	files     []chat.File
	afterText bool
}

// Empty reports whether no part has been added.
func (c *Content) Empty() bool { return !c.afterText && len(c.pictures)+len(c.files) == 0 }

// Message returns what has been added.
func (c *Content) Message(role chat.Role) chat.Message {
	return chat.Message{Role: role, Text: string(c.text), Pictures: c.pictures, Files: c.files}
}

// AddText appends a text.
func (c *Content) AddText(text string) {
	if c.afterText {
		c.text = append(c.text, '\n')
	}
	c.text, c.afterText = append(c.text, text...), true
}

// AddTextPart appends the text of a part, which must have one.
func (c *Content) AddTextPart(field string, text *string) error {
	if text == nil {
		return Invalid(field+".text", "%s has no text. Send it in the field text.", field)
	}
	c.AddText(*text)
	return nil
}

// AddPictureURL appends the picture in a data URL. No other URL is fetched and no path is opened: whoever can put
// text in a request could otherwise read the user's files and network. The URL's media type is not trusted.
func (c *Content) AddPictureURL(field, url string) error {
	data, ok := inDataURL(url)
	if !ok {
		return c.leaveOut("A picture", Unsupported(field, "pictures from a web address, a path or a file id",
			"Send the picture's bytes in base64, as in data:image/png;base64,..."))
	}
	return c.AddPicture(field, data)
}

// AddPicture appends a picture in base64.
func (c *Content) AddPicture(field, encoded string) error {
	data, ok := fromBase64(encoded)
	if !ok {
		return c.leaveOut("A picture", Invalid(field, "The picture in %s is empty or not base64. Encode the whole file again.", field))
	}
	c.pictures, c.afterText = append(c.pictures, chat.Picture{At: len(c.text), Data: data}), false
	return nil
}

// AddFile appends a PDF or a text file in base64, which may be in a data URL. It is empty where a part gave an address
// or an id in its place. The engine reads it.
func (c *Content) AddFile(field, name, encoded string) error {
	if encoded == "" {
		return c.leaveOut("A file", Unsupported(field, "files from a web address or a file id", "Send the file's bytes in base64."))
	}
	if inside, ok := inDataURL(encoded); ok {
		encoded = inside
	}
	data, ok := fromBase64(encoded)
	if !ok {
		return c.leaveOut("A file", Invalid(field, "The file in %s is empty or not base64. Encode the whole file again.", field))
	}
	name = fmt.Sprintf("%.200s", cmp.Or(name, "document"))
	c.files = append(c.files, chat.File{At: len(c.text), Pictures: len(c.pictures), Name: name, Data: data, Fresh: c.Fresh})
	c.afterText = false
	return nil
}

func inDataURL(url string) (encoded string, ok bool) {
	header, encoded, found := strings.Cut(strings.TrimSpace(url), ",")
	if !found {
		return "", false
	}
	header = strings.ToLower(header)
	return encoded, strings.HasPrefix(header, "data:") && strings.HasSuffix(header, ";base64")
}

// fromBase64 takes either alphabet, with or without padding and line breaks.
func fromBase64(encoded string) (data []byte, ok bool) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if _, damaged := errors.AsType[base64.CorruptInputError](err); damaged {
		data, err = base64.RawStdEncoding.DecodeString(strings.Map(standardDigit, encoded))
	}
	return data, err == nil && len(data) > 0
}

func standardDigit(r rune) rune {
	switch {
	case r == '-':
		return '+'
	case r == '_':
		return '/'
	case r == '=' || unicode.IsSpace(r):
		return -1
	}
	return r
}

// AddUnknown stands for a part of a type that no model here takes, such as a sound.
func (c *Content) AddUnknown(field, kind string) error {
	what := fmt.Sprintf("content of the type %.40q", kind)
	return c.leaveOut("Some "+what, Unsupported(field, what, "Send text, pictures or PDFs."))
}

func (c *Content) leaveOut(what string, refusal error) error {
	if c.Fresh {
		return refusal
	}
	c.AddText("[" + what + " was left out here, since the server cannot read it.]")
	return nil
}
