//go:build !windows

package ggml

import "github.com/ebitengine/purego"

func libraryFile(name string) string { return "lib" + name + ".so" }

// CheckSystem has nothing to check here: the loader names what a library lacks.
func CheckSystem(string) error { return nil }

func prepareLoad(string) error { return nil }

func openModule(path string) (Module, error) {
	handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	return Module{handle}, err
}

func (m Module) find(name string) function {
	address, _ := purego.Dlsym(m.handle, name)
	return function(address)
}
