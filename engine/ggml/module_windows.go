package ggml

import "golang.org/x/sys/windows"

func libraryFile(name string) string { return name + ".dll" }

// openModule has Windows look for a library's own needs beside it first, so stale copies on PATH lose.
func openModule(path string) (Module, error) {
	handle, err := windows.LoadLibraryEx(path, 0, windows.LOAD_WITH_ALTERED_SEARCH_PATH)
	return Module{uintptr(handle)}, explainLoad(path, err)
}

func (m Module) find(name string) function {
	address, _ := windows.GetProcAddress(windows.Handle(m.handle), name)
	return function(address)
}
