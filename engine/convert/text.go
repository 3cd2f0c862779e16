package convert

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"shale/internal/fault"
	"shale/internal/sniff"
	"shale/internal/textfile"
	"shale/internal/units"
)

// maxTextBytes bounds each description of a model. The largest real tokenizer.json takes about 35 MB.
const maxTextBytes = 100 * units.MiB

// open returns a model's file and its size. A missing file gives a fault of kind NotFound.
func open(path string) (*os.File, int64, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, 0, fault.New(fault.NotFound, "The folder %s has no %s.", filepath.Dir(path), filepath.Base(path)).
			Fix("Download the model again, or choose a GGUF release of it.")
	case err != nil:
		return nil, 0, unreadable(err)
	case !info.Mode().IsRegular():
		return nil, 0, fault.New(fault.Damaged, "%s is not a file.", path).Fix(downloadAgain)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, unreadable(err)
	}
	return file, info.Size(), nil
}

func unreadable(err error) error {
	return fault.New(fault.Invalid, "The model cannot be read: %w.", err).
		Fix("Check that its drive is connected and that you may read its files.")
}

func readFile(path string) ([]byte, error) {
	file, size, err := open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if size > maxTextBytes {
		return nil, fault.New(fault.Damaged, "%s takes %s, and the limit is %s.", path, units.Bytes(size), units.Bytes(maxTextBytes)).
			Fix(downloadAgain)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, unreadable(err)
	}
	return data, nil
}

// plainText undoes what editors do to a file: byte order marks, UTF-16 and other line ends.
func plainText(path string, data []byte) ([]byte, error) {
	text, err := textfile.DecodeStrict(data)
	if err != nil || bytes.IndexByte(text, 0) >= 0 { // UTF-16 without its mark passes for UTF-8 with zeros
		return nil, fault.New(fault.Damaged, "%s is not Unicode text.", path).Fix("Save it as UTF-8, or download it again.")
	}
	return []byte(textfile.Decode(text)), nil
}

// parseJSON decodes a file's contents over the defaults in v. path is for messages.
func parseJSON[T any](path string, data []byte, v *T) error {
	text, err := plainText(path, data)
	if err != nil {
		return err
	}
	if err = json.Unmarshal(text, v); err == nil {
		return nil
	}
	const remedy = "Correct the file, or download it again."
	if wrong := placeholder(path, text); wrong != nil {
		return wrong
	}
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(text[:max(e.Offset-1, 0)], []byte("\n"))
		return fault.New(fault.Damaged, "%s is not valid JSON: line %d: %w.", path, line, err).Fix(remedy)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && e.Field != "" {
		return fault.New(fault.Damaged, "%s gives %s the wrong kind of value (%s).", path, e.Field, e.Value).Fix(remedy)
	}
	return fault.New(fault.Damaged, "%s does not have the expected form.", path).Fix(remedy)
}

// placeholder recognises what a failed download leaves in a file's place.
func placeholder(path string, start []byte) error {
	switch kind := sniff.Of(start); {
	case len(bytes.TrimSpace(start)) == 0:
		return fault.New(fault.Damaged, "%s is empty.", path).Fix(downloadAgain)
	case kind == sniff.LFSPointer:
		return fault.New(fault.Damaged, "%s is a Git LFS pointer, not the file itself.", path).Fix("Run \"git lfs pull\" in its folder.")
	case kind == sniff.WebPage:
		return fault.New(fault.Damaged, "%s is a web page, not the file itself.", path).Fix(downloadAgain)
	}
	return nil
}

func readJSON[T any](path string, v *T) error {
	data, err := readFile(path)
	if err != nil {
		return err
	}
	return parseJSON(path, data, v)
}

// optional forgives a missing file.
func optional(err error) error {
	if errors.Is(err, fault.NotFound) {
		return nil
	}
	return err
}
