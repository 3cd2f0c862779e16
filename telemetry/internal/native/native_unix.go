//go:build unix

package native

import (
	"fmt"
	"path/filepath"

	"github.com/ebitengine/purego"
)

// System looks where the dynamic loader does, and then where containers and WSL put a driver's libraries.
func System(name string) (*Library, error) {
	lib, err := At(name)
	for _, folder := range []string{"/usr/local/nvidia/lib64", "/usr/local/nvidia/lib", "/usr/lib/wsl/lib", "/run/opengl-driver/lib"} {
		if lib == nil {
			lib, _ = At(filepath.Join(folder, name))
		}
	}
	if lib == nil {
		return nil, err
	}
	return lib, nil
}

// At loads the library at path.
func At(path string) (*Library, error) {
	handle, err := purego.Dlopen(path, purego.RTLD_LAZY|purego.RTLD_LOCAL)
	if err != nil {
		return nil, fmt.Errorf("%s does not load (%w)", filepath.Base(path), err)
	}
	return &Library{filepath.Base(path), handle}, nil
}

// Func looks a function up.
func (l *Library) Func(name string) Func {
	address, _ := purego.Dlsym(l.handle, name)
	return Func(address)
}

// Close unloads the library, unless something else holds it.
func (l *Library) Close() { _ = purego.Dlclose(l.handle) }
