// Package ggml binds the parts of ggml that the expert tier needs: devices, buffers, streams and graphs.
//
// It mirrors private structs of ggml 0.29 (src/ggml-backend-impl.h and src/ggml-impl.h), so Open refuses any other
// version. Unless a type says otherwise, its methods are for one goroutine at a time.
package ggml

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"

	"shale/internal/fault"
)

// Version is the ggml release whose struct layouts this package mirrors.
const Version = "0.29.0"

// Library is a loaded ggml. It stays loaded until the process ends, as GPU drivers do not survive unloading.
type Library struct {
	Ops Ops
	dir string
	fn  functions

	vulkanDevices string // the variable as the backend reads it

	mu          sync.Mutex           // guards idleProxies
	idleProxies map[uintptr][]*Proxy // by device
}

// function is the address of a C function that takes and returns only integers and pointers.
type function uintptr

//go:uintptrescapes
func (f function) call(args ...uintptr) uintptr {
	result, _, _ := purego.SyscallN(uintptr(f), args...)
	return result
}

type functions struct {
	opName, gluName, unaryName, clock                          function
	devCount, devGet, devProps, devMemory, devInit             function
	devReg, regName, regProc, devBuft, devHost                 function
	cpuBuft, fromPointer, buftAlloc, buftAllocN, buftAllocSize function
	bufferFree, bufferBase, bufferSize, bufferType, setUsage   function
	free, synchronize, compute, memset, write, read            function
	set, set2D, get, get2D, copy                               function
	eventNew, eventFree, eventRecord, eventWait, eventSync     function
}

// symbols pairs each function with its name. The prototypes stand beside the calls.
func (f *functions) symbols() map[string]*function {
	return map[string]*function{
		"ggml_op_name": &f.opName, "ggml_glu_op_name": &f.gluName, "ggml_time_us": &f.clock,
		"ggml_backend_dev_count": &f.devCount, "ggml_backend_dev_get": &f.devGet,
		"ggml_backend_dev_get_props": &f.devProps, "ggml_backend_dev_memory": &f.devMemory,
		"ggml_backend_dev_init": &f.devInit, "ggml_backend_dev_backend_reg": &f.devReg,
		"ggml_backend_reg_name":             &f.regName,
		"ggml_backend_reg_get_proc_address": &f.regProc, "ggml_backend_dev_buffer_type": &f.devBuft,
		"ggml_backend_dev_host_buffer_type": &f.devHost, "ggml_backend_cpu_buffer_type": &f.cpuBuft,
		"ggml_backend_buft_alloc_buffer": &f.buftAlloc, "ggml_backend_buft_get_alloc_size": &f.buftAllocSize,
		"ggml_backend_buffer_free": &f.bufferFree, "ggml_backend_buffer_get_base": &f.bufferBase,
		"ggml_backend_buffer_get_size": &f.bufferSize, "ggml_backend_buffer_get_type": &f.bufferType,
		"ggml_backend_buffer_set_usage": &f.setUsage, "ggml_backend_free": &f.free,
		"ggml_backend_synchronize": &f.synchronize, "ggml_backend_graph_compute_async": &f.compute,
		"ggml_backend_tensor_memset": &f.memset, "ggml_backend_tensor_copy_async": &f.copy,
		"ggml_backend_tensor_set_async": &f.set, "ggml_backend_tensor_set_2d_async": &f.set2D,
		"ggml_backend_tensor_get_async": &f.get, "ggml_backend_tensor_get_2d_async": &f.get2D,
		"ggml_backend_event_new": &f.eventNew, "ggml_backend_event_free": &f.eventFree,
		"ggml_backend_event_record": &f.eventRecord, "ggml_backend_event_wait": &f.eventWait,
		"ggml_backend_event_synchronize": &f.eventSync, "ggml_backend_tensor_set": &f.write,
		"ggml_backend_tensor_get": &f.read, "ggml_unary_op_name": &f.unaryName,
		"ggml_backend_buft_alloc_buffer_n": &f.buftAllocN, "ggml_backend_cpu_buffer_from_ptr": &f.fromPointer,
	}
}

// Open loads ggml from a runtime pack. It loads no backend.
func Open(dir string) (*Library, error) {
	base, err := OpenChecked(dir, "ggml-base", "ggml_version", Version)
	if err != nil {
		return nil, err
	}
	registry, err := openNamed(dir, "ggml")
	if err != nil {
		return nil, err
	}
	l := &Library{dir: dir, vulkanDevices: os.Getenv(VulkanDevices), idleProxies: map[uintptr][]*Proxy{}}
	for name, f := range l.fn.symbols() {
		if *f = base.find(name); *f == 0 {
			*f = registry.find(name)
		}
		if *f == 0 {
			return nil, fault.New(fault.Runtime, "The ggml library in %s lacks %s.", dir, name).Fix(reinstall)
		}
	}
	l.Ops = l.lookUpOps()
	return l, nil
}

// Clock reads a monotonic clock in microseconds. Go's own ticks in half milliseconds on Windows.
func (l *Library) Clock() time.Duration {
	return time.Duration(l.fn.clock.call()) * time.Microsecond // int64_t ggml_time_us(void)
}

const reinstall = "Run `shale setup` to install llama.cpp v0.9.0, or point SHALE_RUNTIME at a folder that holds it."

// Module is a loaded shared library.
type Module struct{ handle uintptr }

// Address returns where a function of the module is, or 0.
func (m Module) Address(name string) uintptr { return uintptr(m.find(name)) }

// OpenChecked loads the named library of a pack and checks what its version function returns, which is safe
// whatever the version: const char * f(void). A suffix such as "-dev" is ignored.
func OpenChecked(dir, name, versionFunc, want string) (Module, error) {
	m, err := openNamed(dir, name)
	if err != nil {
		return m, err
	}
	got := "too old to name its version"
	if f := m.find(versionFunc); f != 0 {
		version := goString(f.call())
		if release, _, _ := strings.Cut(version, "-"); release == want {
			return m, nil
		}
		got = "version " + version
	}
	return m, fault.New(fault.Runtime, "%s is %s, but Shale needs version %s.", libraryPath(dir, name), got, want).Fix(reinstall)
}

func openNamed(dir, name string) (Module, error) {
	path := libraryPath(dir, name)
	if err := prepareLoad(path); err != nil {
		return Module{}, err
	}
	m, err := openModule(path)
	if err != nil {
		return m, fault.New(fault.Runtime, "%s does not load: %w.", path, err).Fix(reinstall)
	}
	return m, nil
}

func libraryPath(dir, name string) string { return filepath.Join(dir, libraryFile(name)) }

// at turns an address of native memory, which the garbage collector neither moves nor frees, into a pointer.
func at[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) }

// goString copies a C string.
func goString(p uintptr) string {
	if p == 0 {
		return ""
	}
	n := 0
	for *at[byte](p + uintptr(n)) != 0 {
		n++
	}
	return string(unsafe.Slice(at[byte](p), n))
}

func cString(s string) *byte { return &append([]byte(s), 0)[0] }
