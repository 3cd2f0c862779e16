// Package document is the one way in for text files and PDFs: the chat and the APIs read them with it. It loads no
// native library.
package document

import (
	"context"
	"path/filepath"
	"strings"

	"shale/internal/fault"
	"shale/internal/units"
	"shale/internal/userfile"
)

// The limits of one document.
const (
	MaxBytes     = 64 * units.MiB // of a PDF
	MaxTextBytes = 4 * units.MiB  // about a million tokens
	MaxPages     = 2000
	MaxScans     = 20
)

// Document is what a model gets of a file.
type Document struct {
	// Text is valid UTF-8 with "\n" between lines. Each page of a PDF begins with its number. It is empty if no page
	// has any text.
	Text  string
	Pages int // 0 unless it is a PDF
	// Scanned counts the pages that show something but hold no text. Scans are the first MaxScans of them, as JPEG files.
	Scanned int
	Scans   [][]byte
}

// Read takes a file's bytes, and goes by them alone: names and media types are often wrong. Unless ctx has ended, an
// error is a fault that names the file and the cause.
func Read(ctx context.Context, name string, data []byte) (Document, error) {
	switch {
	case len(data) > MaxBytes:
		return Document{}, tooManyBytes(name)
	case isPDF(data):
		return readPDF(ctx, name, data)
	}
	text, err := readText(name, data)
	return Document{Text: text}, err
}

// ReadFile returns the bytes of a file that is not too large to be a document.
func ReadFile(path string) ([]byte, error) {
	return userfile.Read(path, MaxBytes, tooManyBytes(filepath.Base(path)))
}

// Quote is how a prompt holds a file's text: under its name, in a fence that nothing in the text can close.
func Quote(name, text string) string {
	heading := "File: " + strings.Join(strings.Fields(name), " ")
	if text == "" {
		return heading
	}
	longest, run := 2, 0
	for i := range len(text) {
		if text[i] != '`' {
			run = 0
			continue
		}
		run++
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return heading + "\n" + fence + "\n" + text + "\n" + fence
}

const (
	chooseAnother = "Choose a text file, a PDF or a picture."
	takeAPart     = "Save the part that you need as a file of its own."
)

func tooManyBytes(name string) error {
	return fault.New(fault.Invalid, "%s is larger than the limit of %s.", name, units.Bytes(MaxBytes)).Fix(takeAPart)
}

func tooMuchText(name string) error {
	return fault.New(fault.Invalid, "%s holds more than the limit of %s of text.", name, units.Bytes(MaxTextBytes)).Fix(takeAPart)
}
