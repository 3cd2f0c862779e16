// Package sniff says what a file really is, for the message that refuses it. Names and media types are often wrong, and
// a failed download leaves a web page or a pointer under the file's name.
package sniff

import (
	"strings"
)

// Kind is a kind of file, as a sentence names it: "It is a web page".
type Kind string

// The kinds for which a caller has advice of its own. Of names more.
const (
	Unknown     Kind = ""
	WebPage     Kind = "a web page"
	LFSPointer  Kind = "a Git LFS pointer"
	Safetensors Kind = "a safetensors file"
	OldGGML     Kind = "in the old GGML format"
	Zip         Kind = "a zip archive or a PyTorch checkpoint"
)

// Bytes is how much of a file's start Of looks at.
const Bytes = 1024

// Of names the kind of a file that starts like this. It knows what people have in place of a model or of a picture.
func Of(start []byte) Kind {
	start = start[:min(len(start), Bytes)]
	text := strings.ToLower(strings.ReplaceAll(string(start), "\x00", "")) // of UTF-16 too
	opening := []byte(strings.TrimLeft(text, "\ufeff\ufffd \t\r\n"))
	box := Starts(start, "????ftyp")
	brands := text[:min(len(text), 48)]
	switch {
	case Starts(start, "????\x00\x00\x00\x00{"):
		return Safetensors
	case Starts(start, "lmgg", "fmgg", "tjgg", "algg"):
		return OldGGML
	case Starts(start, "PK\x03\x04"):
		return Zip
	case box && strings.Contains(brands, "avi"):
		return "an AVIF file"
	case box && (strings.Contains(brands, "hei") || strings.Contains(brands, "mif1") || strings.Contains(brands, "msf1")):
		return "a HEIC file"
	case box, Starts(start, "\x1a\x45\xdf\xa3", "RIFF????AVI "):
		return "a video"
	case Starts(start, "\xff\x0a", "????JXL "):
		return "a JPEG XL file"
	case Starts(start, "????jP  ", "\xff\x4f\xff\x51"):
		return "a JPEG 2000 file"
	case Starts(start, "8BPS"):
		return "a Photoshop file"
	case Starts(start, "\x00\x00\x01\x00"):
		return "an icon (ICO) file"
	case Starts(start, "II+\x00", "MM\x00+"):
		return "a BigTIFF file"
	case Starts(opening, "%pdf-"):
		return "a PDF file"
	case Starts(opening, "version https://git-lfs"):
		return LFSPointer
	case !Starts(opening, "<"):
		return Unknown
	case strings.Contains(text, "<!doctype html"), strings.Contains(text, "<html"):
		return WebPage
	case strings.Contains(text, "<svg"):
		return "an SVG file"
	case Starts(opening, "<!doctype", "<head", "<?xml ", "<!--"):
		return WebPage
	}
	return Unknown
}

// Starts reports whether data starts with one of the patterns, in which ? is any byte.
func Starts(data []byte, patterns ...string) bool {
next:
	for _, pattern := range patterns {
		for i := range len(pattern) {
			if i >= len(data) || pattern[i] != '?' && pattern[i] != data[i] {
				continue next
			}
		}
		return true
	}
	return false
}
