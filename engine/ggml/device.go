package ggml

import (
	"fmt"
	"strings"
	"unsafe"
)

// Kind mirrors enum ggml_backend_dev_type.
type Kind int32

// The kinds of device that Shale uses.
const (
	CPU Kind = iota
	DiscreteGPU
	IntegratedGPU
)

// Device is a processor that a loaded backend offers. Its methods are safe for concurrent use.
type Device struct {
	Kind        Kind
	Name        string // as in llama.cpp's log: "CUDA0"
	Description string // "NVIDIA GeForce RTX 5070"
	Backend     string // "CUDA", "Vulkan", "CPU"
	PCI         string // "0000:01:00.0", or empty

	lib *Library
	ptr uintptr
}

// The Backends that Shale treats in their own ways.
const (
	CUDA   = "CUDA"
	Vulkan = "Vulkan"
)

// deviceProps mirrors struct ggml_backend_dev_props, with room for its capability flags.
type deviceProps struct {
	name, description uintptr
	free, total       uint64
	kind              Kind
	id                uintptr
	_                 [64]byte
}

// Devices lists the devices of the loaded backends.
func (l *Library) Devices() []Device {
	var devices []Device
	for i := range l.fn.devCount.call() { // size_t ggml_backend_dev_count(void)
		ptr := l.fn.devGet.call(i) // ggml_backend_dev_t ggml_backend_dev_get(size_t)
		var props deviceProps
		// void ggml_backend_dev_get_props(ggml_backend_dev_t, struct ggml_backend_dev_props *)
		l.fn.devProps.call(ptr, uintptr(unsafe.Pointer(&props)))
		devices = append(devices, Device{
			Kind: props.kind, Name: goString(props.name), Description: strings.TrimSpace(goString(props.description)),
			Backend: goString(l.fn.regName.call(l.fn.devReg.call(ptr))), PCI: strings.ToLower(goString(props.id)),
			lib: l, ptr: ptr,
		})
	}
	return devices
}

// Memory reads the device's live memory.
func (d Device) Memory() (freeBytes, totalBytes int64) {
	// void ggml_backend_dev_memory(ggml_backend_dev_t, size_t * free, size_t * total)
	d.lib.fn.devMemory.call(d.ptr, uintptr(unsafe.Pointer(&freeBytes)), uintptr(unsafe.Pointer(&totalBytes)))
	return freeBytes, totalBytes
}

// Handle is the ggml_backend_dev_t, for the llama binding.
func (d Device) Handle() uintptr { return d.ptr }

// procedure finds a function that the device's backend offers beside the common interface.
func (d Device) procedure(name string) function {
	// void * ggml_backend_reg_get_proc_address(ggml_backend_reg_t, const char * name)
	return function(d.lib.fn.regProc.call(d.lib.fn.devReg.call(d.ptr), uintptr(unsafe.Pointer(cString(name)))))
}

// BackendProblems explains, a sentence each, why a GPU backend that the pack holds offers no device. ggml itself
// skips such a backend without a word.
func (l *Library) BackendProblems() []string {
	var problems []string
	for _, b := range l.gpuBackends() {
		if l.offers(b.name) {
			continue
		}
		path := libraryPath(l.dir, b.file)
		if _, err := openModule(path); err != nil {
			problems = append(problems, fmt.Sprintf("The %s backend does not load: %v. Install what it lacks, or update the graphics driver.", b.name, err))
		} else {
			problems = append(problems, fmt.Sprintf("The %s backend found no graphics card. If this PC has one, install or update its driver.", b.name))
		}
	}
	return problems
}

func (l *Library) offers(backend string) bool {
	for _, d := range l.Devices() {
		if d.Backend == backend {
			return true
		}
	}
	return false
}
