// Package clipboard reads what Fyne's clipboard cannot: a copied picture, or copied files.
package clipboard

import (
	"context"
	"net/url"
	"strings"
	"time"

	"shale/internal/fault"
	"shale/internal/units"
)

// patience is how long the program that holds the clipboard may take to hand it over.
const patience = 10 * time.Second

// Content is what the clipboard holds besides text: files, or else a picture, or neither.
type Content struct {
	Files   []string // paths
	Picture []byte   // an image file
}

// Read blocks until the clipboard has answered. A picture of more than mostBytes is a fault.
func Read(ctx context.Context, mostBytes int) (Content, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return read(ctx, mostBytes)
}

// MayNameFiles reports whether the clipboard's text could be how a file manager words copied files. Any other text is
// what the user means to paste, even if a picture of it comes along, as from a spreadsheet.
func MayNameFiles(text string) bool {
	return strings.HasPrefix(text, "/") || strings.HasPrefix(text, "file:") || strings.HasPrefix(text, "x-special/")
}

// localFiles returns the paths in a text/uri-list. It passes over comments, remote addresses, and the line "copy" with
// which GNOME begins its own list.
func localFiles(list string) (paths []string) {
	for line := range strings.Lines(list) {
		address, err := url.Parse(strings.Trim(line, " \r\n\x00"))
		if err == nil && address.Scheme == "file" && address.Path != "" && (address.Host == "" || address.Host == "localhost") {
			paths = append(paths, address.Path)
		}
	}
	return paths
}

func tooLarge(mostBytes int) error {
	return fault.New(fault.Invalid, "The picture on the clipboard is larger than %s.", units.Bytes(int64(mostBytes))).Fix("Copy a smaller one.")
}

func unreadable(err error) error {
	return fault.New(fault.Runtime, "The clipboard cannot be read: %w.", err).Fix("Copy the picture again, or save it and drop the file here.")
}
