package ggml

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/windows"
)

func libraryFile(name string) string { return name + ".dll" }

// prepareLoad comes before the load of a pack's library.
func prepareLoad(path string) error {
	dir := filepath.Dir(path)
	if usesVisualC(path) {
		if err := CheckSystem(dir); err != nil {
			return err
		}
	}
	// SYCL and ROCm load further libraries by bare name when they start, long after their own load. It fails only for
	// a name that no folder can have.
	_ = windows.SetDllDirectory(dir)
	// ROCm's installer sets this variable, but leaves the PATH alone.
	if rocm := os.Getenv("HIP_PATH"); rocm != "" {
		if bin := filepath.Join(rocm, "bin"); !slices.Contains(filepath.SplitList(os.Getenv("PATH")), bin) {
			_ = os.Setenv("PATH", os.Getenv("PATH")+";"+bin)
		}
	}
	return nil
}

// openModule has Windows look for a library's own needs beside it first, so stale copies on PATH lose.
func openModule(path string) (Module, error) {
	handle, err := windows.LoadLibraryEx(path, 0, windows.LOAD_WITH_ALTERED_SEARCH_PATH)
	return Module{uintptr(handle)}, explainLoad(path, err)
}

func (m Module) find(name string) function {
	address, _ := windows.GetProcAddress(windows.Handle(m.handle), name)
	return function(address)
}
