package wire

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"shale/engine/chat"
)

// Content gathers a message's text and pictures from its parts. Texts that follow each other are joined by a newline.
type Content struct {
	// Fresh marks what the user has just sent. Only there is an attachment that Shale cannot read refused: in the
	// history or a tool's result, the refusal would come back on every later turn, so the model gets a note instead.
	Fresh bool

	text      []byte
	pictures  []chat.Picture
	afterText bool
}

// Empty reports whether no part has been added.
func (c *Content) Empty() bool { return !c.afterText && len(c.pictures) == 0 }

// Message returns what has been added.
func (c *Content) Message(role chat.Role) chat.Message {
	return chat.Message{Role: role, Text: string(c.text), Pictures: c.pictures}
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
	header, data, _ := strings.Cut(strings.TrimSpace(url), ",")
	if header = strings.ToLower(header); !strings.HasPrefix(header, "data:") || !strings.HasSuffix(header, ";base64") {
		return c.leaveOut("A picture", Unsupported(field, "pictures from a web address, a path or a file id",
			"Send the picture's bytes in base64, as in data:image/png;base64,..."))
	}
	return c.AddPicture(field, data)
}

// AddPicture appends a picture in base64 of either alphabet, with or without padding and line breaks.
func (c *Content) AddPicture(field, encoded string) error {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if _, damaged := errors.AsType[base64.CorruptInputError](err); damaged {
		data, err = base64.RawStdEncoding.DecodeString(strings.Map(standardDigit, encoded))
	}
	if err != nil || len(data) == 0 {
		return c.leaveOut("A picture", Invalid(field, "The picture in %s is empty or not base64. Encode the whole file again.", field))
	}
	c.pictures, c.afterText = append(c.pictures, chat.Picture{At: len(c.text), Data: data}), false
	return nil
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

// AddUnknown stands for a part of a type that no model here takes, such as a PDF file or a sound.
func (c *Content) AddUnknown(field, kind string) error {
	what := fmt.Sprintf("content of the type %.40q", kind)
	return c.leaveOut("Some "+what, Unsupported(field, what, "Send text or pictures."))
}

func (c *Content) leaveOut(what string, refusal error) error {
	if c.Fresh {
		return refusal
	}
	c.AddText("[" + what + " was left out here, since the server cannot read it.]")
	return nil
}
