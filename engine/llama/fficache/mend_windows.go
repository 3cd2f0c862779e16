package fficache

import "syscall"

// The copy that package ffi makes, under the user's cache folder, and its FNV-1a hash.
const (
	cachedPath = `\github.com\jupiterrider\ffi\libffi\3.8.0\libffi-8.dll`
	soundHash  = 0x52359b04dbc90907
)

func init() { //nolint:gochecknoinits // nothing else runs before another package's init
	if folder, _ := syscall.Getenv("LOCALAPPDATA"); folder != "" && !mend(folder+cachedPath) {
		_ = syscall.Setenv("FFI_NO_EMBED", "1") // package ffi then takes the copy beside the program
	}
}

// mend reports whether the file is now sound or gone.
func mend(path string) bool {
	file, err := syscall.Open(path, syscall.O_RDONLY, 0)
	if err != nil {
		return err == syscall.ERROR_FILE_NOT_FOUND || err == syscall.ERROR_PATH_NOT_FOUND //nolint:errorlint // no imports
	}
	sum := hash(file)
	_ = syscall.Close(file)
	return sum == soundHash || syscall.Unlink(path) == nil
}

func hash(file syscall.Handle) uint64 {
	sum := uint64(14695981039346656037)
	block := make([]byte, 64<<10)
	for {
		n, err := syscall.Read(file, block)
		if err != nil || n == 0 {
			return sum
		}
		for _, b := range block[:n] {
			sum = (sum ^ uint64(b)) * 1099511628211
		}
	}
}
