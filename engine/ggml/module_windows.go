package ggml

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

func libraryFile(name string) string { return name + ".dll" }

// openModule has Windows look for a library's own needs beside it first, so stale copies on PATH lose.
func openModule(path string) (Module, error) {
	handle, err := windows.LoadLibraryEx(path, 0, windows.LOAD_WITH_ALTERED_SEARCH_PATH)
	return Module{uintptr(handle)}, err
}

func (m Module) find(name string) function {
	address, _ := windows.GetProcAddress(windows.Handle(m.handle), name)
	return function(address)
}

// setNativeEnv sets a variable where C's getenv finds it: the C runtime keeps a copy of the environment.
func setNativeEnv(name, value string) error {
	// errno_t _putenv_s(const char * name, const char * value)
	if put := windows.NewLazySystemDLL("ucrtbase.dll").NewProc("_putenv_s"); put.Find() == nil {
		function(put.Addr()).call(uintptr(unsafe.Pointer(cString(name))), uintptr(unsafe.Pointer(cString(value))))
	}
	return os.Setenv(name, value)
}
