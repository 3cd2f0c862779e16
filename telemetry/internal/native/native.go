// Package native loads a shared library from a safe place and calls functions that take integers and pointers.
package native

import (
	"fmt"
	"math"

	"github.com/ebitengine/purego"
)

// Loader opens a library by its file name. System is the one to use outside tests.
type Loader func(name string) (*Library, error)

// Library is a loaded library. Its functions must not be called after Close.
type Library struct {
	name   string
	handle uintptr
}

// Func is a function's address, or 0 for one that the library lacks.
type Func uintptr

// Missing is what a call of an absent function returns: a failure in every library used here.
const Missing = math.MinInt32

// Call returns the function's 32-bit result. Convert pointers to uintptr in the argument list itself.
//
//go:uintptrescapes
func (f Func) Call(args ...uintptr) int32 {
	if f == 0 {
		return Missing
	}
	result, _, _ := purego.SyscallN(uintptr(f), args...)
	return int32(result)
}

// Require fails if the library lacks one of the functions.
func (l *Library) Require(names ...string) error {
	for _, name := range names {
		if l.Func(name) == 0 {
			return fmt.Errorf("%s lacks %s", l.name, name)
		}
	}
	return nil
}

// GUID is Windows' struct of that name.
type GUID struct {
	A    uint32
	B, C uint16
	D    [8]byte
}
