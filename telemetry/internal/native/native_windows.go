package native

import (
	"fmt"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// System looks in System32, and never in the current folder or on the PATH, where anyone could leave a DLL.
func System(name string) (*Library, error) {
	lib, err := load(name, windows.LOAD_LIBRARY_SEARCH_SYSTEM32)
	if err != nil && name == "nvml.dll" { // older NVIDIA drivers keep it under Program Files
		if folder, _ := windows.KnownFolderPath(windows.FOLDERID_ProgramFiles, 0); folder != "" {
			if lib, _ := At(filepath.Join(folder, "NVIDIA Corporation", "NVSMI", name)); lib != nil {
				return lib, nil
			}
		}
	}
	return lib, err
}

// At loads the library at an absolute path.
func At(path string) (*Library, error) {
	return load(path, windows.LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR|windows.LOAD_LIBRARY_SEARCH_SYSTEM32)
}

func load(path string, flags uintptr) (*Library, error) {
	handle, err := windows.LoadLibraryEx(path, 0, flags)
	if err != nil {
		return nil, fmt.Errorf("%s does not load (%w)", filepath.Base(path), err)
	}
	return &Library{filepath.Base(path), uintptr(handle)}, nil
}

// Func looks a function up.
func (l *Library) Func(name string) Func {
	address, _ := windows.GetProcAddress(windows.Handle(l.handle), name)
	return Func(address)
}

// Close unloads the library, unless something else holds it.
func (l *Library) Close() { _ = windows.FreeLibrary(windows.Handle(l.handle)) }
