// Package compute asks the compute drivers which cards they show, and in what order. That starts those drivers and
// leaves them loaded, so it is for a child process.
package compute

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"unsafe"

	"shale/telemetry/internal/native"
	"shale/telemetry/internal/sensor"
)

// open loads the first of this OS's libraries that is there.
func open(linux, windows []string) (*native.Library, error) {
	names := linux
	if runtime.GOOS == "windows" {
		names = windows
	}
	var failures error
	for _, name := range names {
		lib, err := native.System(name)
		if err == nil {
			return lib, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

// CUDA returns the PCI addresses of the cards that NVIDIA's driver shows under this process's environment.
func CUDA() ([]string, error) {
	lib, err := open([]string{"libcuda.so.1"}, []string{"nvcuda.dll"})
	if err != nil {
		return nil, err
	}
	return addresses(lib, "cu")
}

// HIP is CUDA for AMD's runtime.
func HIP() ([]string, error) {
	lib, err := open(
		[]string{"libamdhip64.so", "/opt/rocm/lib/libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6"},
		[]string{"amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll"})
	if err != nil {
		return nil, err
	}
	return addresses(lib, "hip")
}

// addresses calls the functions that the two interfaces have in common but for their prefix. Each returns 0 if it works.
func addresses(lib *native.Library, prefix string) (found []string, err error) {
	if code := lib.Func(prefix + "Init").Call(0); code != 0 { // (unsigned flags)
		return nil, fmt.Errorf("%sInit failed with code %d", prefix, code)
	}
	get, describe := lib.Func(prefix+"DeviceGet"), lib.Func(prefix+"DeviceGetPCIBusId")
	for ordinal := uintptr(0); ; ordinal++ {
		var device int32
		if get.Call(uintptr(unsafe.Pointer(&device)), ordinal) != 0 { // (int * device, int ordinal)
			return found, nil
		}
		var address [32]byte
		// (char * text, int length, int device)
		if code := describe.Call(uintptr(unsafe.Pointer(&address)), uintptr(len(address)), uintptr(device)); code != 0 {
			return nil, fmt.Errorf("%sDeviceGetPCIBusId failed with code %d", prefix, code)
		}
		found = append(found, strings.ToLower(sensor.CString(address[:])))
	}
}
