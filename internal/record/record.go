// Package record keeps small JSON files that carry the version of their format. A file that a later Shale wrote is
// never overwritten, so going back to an earlier release loses nothing.
package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"shale/internal/atomicfile"
)

// The reasons why Read has no value.
var (
	ErrNone  = errors.New("there is no sound record") // it is missing, damaged or of an earlier format
	ErrNewer = errors.New("the record was written by a newer Shale")
)

// Read decodes the record at path, if it has that version. Its error is ErrNone or ErrNewer.
func Read[T any](path string, version int) (T, error) {
	var none, value T
	text, found := readVersion(path)
	if found > version {
		return none, ErrNewer
	}
	if found != version || json.Unmarshal(text, &value) != nil {
		return none, ErrNone
	}
	return value, nil
}

// readVersion returns the version 0 for a file that cannot be read.
func readVersion(path string) (text []byte, version int) {
	text, err := atomicfile.ReadFile(path)
	var head struct {
		Version int `json:"version"`
	}
	if err != nil || json.Unmarshal(text, &head) != nil {
		return nil, 0
	}
	return text, head.Version
}

// Write replaces the record at path in one step, or returns ErrNewer. The value is a struct with at least one field,
// and the version becomes its first.
func Write[T any](path string, version int, value T, perm os.FileMode) error {
	if _, found := readVersion(path); found > version {
		return ErrNewer
	}
	fields, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encoding %s: %w", path, err)
	}
	whole := fmt.Appendf(nil, "{\"version\":%d,%s\n", version, fields[1:])
	var text bytes.Buffer
	if err := json.Indent(&text, whole, "", "  "); err != nil {
		return fmt.Errorf("encoding %s: %w", path, err)
	}
	return atomicfile.Write(path, text.Bytes(), perm)
}
