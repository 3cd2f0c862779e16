// Package userfile reads a file that the user has picked, and says in plain words why it cannot.
package userfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"shale/internal/fault"
)

// Read returns the bytes of a regular file. For one of more than mostBytes, it returns tooLarge.
func Read(path string, mostBytes int64, tooLarge error) ([]byte, error) {
	name := filepath.Base(path)
	info, err := os.Stat(path) // opening a named pipe would block
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.New(fault.NotFound, "There is no file %s.", path).Fix("Check the path, and that it has not been moved.")
	case err != nil:
		return nil, Unreadable(name, err)
	case info.IsDir():
		return nil, fault.New(fault.Invalid, "%s is a folder.", name).Fix("Choose the files in it.")
	case !info.Mode().IsRegular():
		return nil, fault.New(fault.Invalid, "%s is not a file.", name).Fix("Choose an ordinary file.")
	case info.Size() > mostBytes:
		return nil, tooLarge
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, Unreadable(name, err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, mostBytes+1))
	if err != nil {
		return nil, Unreadable(name, err)
	}
	if int64(len(data)) > mostBytes { // a log may have grown meanwhile
		return nil, tooLarge
	}
	return data, nil
}

// Unreadable is the fault of a file or stream that gave an error.
func Unreadable(name string, err error) error {
	return fault.New(fault.Invalid, "%s cannot be read: %w.", name, err).Fix("Check that its drive is connected and that you may read it.")
}
