// Package textfile reads text as people's editors and shells save it.
package textfile

import (
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrTooLarge is the error for text past the caller's limit.
var ErrTooLarge = errors.New("the text is too large")

// Read decodes the file at path, unless it has more than mostBytes.
func Read(path string, mostBytes int64) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return ReadAll(f, mostBytes)
}

// ReadAll decodes all of r, unless it has more than mostBytes.
func ReadAll(r io.Reader, mostBytes int64) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, mostBytes+1))
	if err != nil {
		return "", err
	}
	if int64(len(data)) > mostBytes {
		return "", ErrTooLarge
	}
	return Decode(data), nil
}

// Decode takes UTF-8, or UTF-16 with a byte order mark. It returns valid UTF-8 with no mark, with every line ending
// as "\n", and with U+FFFD for bytes of any other encoding.
func Decode(data []byte) string {
	data, _, _ = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data) // it replaces what it cannot read
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.ToValidUTF8(string(data), "\uFFFD"))
}

// DecodeStrict is Decode for data that must not be altered: bytes of another encoding are an error, and line endings
// stay as they are.
func DecodeStrict(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	return text, err
}
