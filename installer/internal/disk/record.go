package disk

import (
	"errors"

	"shale/internal/fault"
	"shale/internal/record"
)

// formatVersion is the version of every record that the installer stores.
const formatVersion = 1

// ReadRecord decodes the record at path and reports whether there was a sound one. A record that is missing or
// damaged can be made again, so only one from a newer Shale, which must not be overwritten, is an error.
func ReadRecord[T any](path string) (value T, ok bool, err error) {
	value, err = record.Read[T](path, formatVersion)
	if errors.Is(err, record.ErrNewer) {
		return value, false, errNewer(path)
	}
	return value, err == nil, nil
}

// WriteRecord replaces the record at path in one step. The caller holds the lock that covers path.
func WriteRecord[T any](path string, value T) error {
	err := record.Write(path, formatVersion, value, 0o644)
	if errors.Is(err, record.ErrNewer) {
		return errNewer(path)
	}
	return Fault(err)
}

func errNewer(path string) error {
	return fault.New(fault.Unsupported, "%s was written by a newer Shale.", path).Fix("Update Shale, or set SHALE_HOME to another folder.")
}
