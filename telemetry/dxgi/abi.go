package dxgi

import (
	"fmt"
	"unsafe"

	"shale/telemetry/internal/native"
	"shale/telemetry/internal/sensor"
)

// object is a COM object, in the DLL's memory.
type object struct{ methods *[15]native.Func }

// Places in the method tables. Every method takes the object first.
const (
	queryInterface = 0  // (GUID*, void**)
	release        = 2  // ()
	enumAdapters   = 12 // IDXGIFactory1::EnumAdapters1(UINT, IDXGIAdapter1**)
	isCurrent      = 13 // IDXGIFactory1::IsCurrent()
	getDescription = 10 // IDXGIAdapter1::GetDesc1(DXGI_ADAPTER_DESC1*)
	checkSupport   = 9  // IDXGIAdapter::CheckInterfaceSupport(GUID*, LARGE_INTEGER* driverVersion)
	queryMemory    = 14 // IDXGIAdapter3::QueryVideoMemoryInfo(UINT node, group, DXGI_QUERY_VIDEO_MEMORY_INFO*)
)

func (o *object) this() uintptr { return uintptr(unsafe.Pointer(o)) }

func (o *object) release() { o.methods[release].Call(o.this()) }

func factory1ID() *native.GUID {
	return &native.GUID{A: 0x770aae78, B: 0xf26f, C: 0x4dba, D: [8]byte{0xa8, 0x29, 0x25, 0x3c, 0x83, 0xd1, 0xb3, 0x87}}
}

func adapter3ID() *native.GUID {
	return &native.GUID{A: 0x645967a4, B: 0x1392, C: 0x4310, D: [8]byte{0xa7, 0x98, 0x80, 0x53, 0xce, 0x3e, 0x93, 0xfd}}
}

// driverVersion asks as Microsoft documents it: the support for IDXGIDevice comes with the user-mode driver's version.
func (o *object) driverVersion() string {
	device := &native.GUID{A: 0x54ec77fa, B: 0x1377, C: 0x44e6, D: [8]byte{0x8c, 0x32, 0x88, 0xfd, 0x5f, 0x44, 0xc8, 0x4c}}
	var parts [4]uint16
	if o.methods[checkSupport].Call(o.this(), uintptr(unsafe.Pointer(device)), uintptr(unsafe.Pointer(&parts))) < 0 {
		return ""
	}
	return fmt.Sprintf("%d.%d.%d.%d", parts[3], parts[2], parts[1], parts[0])
}

const (
	softwareFlag   = 2
	localMemory    = 0
	nonLocalMemory = 1
)

// luid names an adapter until its driver restarts.
type luid struct{ low, high uint32 }

// description is DXGI_ADAPTER_DESC1.
type description struct {
	name                      [128]uint16
	vendor, _, _, _           uint32
	vramBytes, _, sharedBytes uint64
	luid                      luid
	flags                     uint32
}

// memoryInfo is DXGI_QUERY_VIDEO_MEMORY_INFO. It describes the calling process.
type memoryInfo struct{ budgetBytes, usedBytes, _, _ uint64 }

// kernelAdapter is D3DKMT_OPENADAPTERFROMLUID.
type kernelAdapter struct {
	luid   luid
	handle uint32
}

// kernelQuery is D3DKMT_QUERYADAPTERINFO.
type kernelQuery struct {
	handle, kind uint32
	data         unsafe.Pointer
	size         uint32
}

// Kinds of kernelQuery, and bits of the adapter's type.
const (
	addressQuery = 6  // D3DKMT_ADAPTERADDRESS: bus, device, function
	typeQuery    = 15 // D3DKMT_ADAPTERTYPE

	hybridDiscrete   = 1 << 4
	hybridIntegrated = 1 << 5
	indirectDisplay  = 1 << 6
)

// locate finds an adapter on the PCI bus. A virtual display, which copies a real card's description, is not there.
func locate(gdi *native.Library, desc *description) (sensor.Identity, bool) {
	adapter := kernelAdapter{luid: desc.luid}
	if gdi.Func("D3DKMTOpenAdapterFromLuid").Call(uintptr(unsafe.Pointer(&adapter))) != 0 {
		return sensor.Identity{}, false
	}
	ask := func(kind uint32, data []uint32) bool {
		query := kernelQuery{adapter.handle, kind, unsafe.Pointer(&data[0]), uint32(4 * len(data))}
		return gdi.Func("D3DKMTQueryAdapterInfo").Call(uintptr(unsafe.Pointer(&query))) == 0
	}
	address, bits := make([]uint32, 3), make([]uint32, 1)
	found := ask(addressQuery, address) && address[1] < 32 && address[2] < 8
	ask(typeQuery, bits)
	gdi.Func("D3DKMTCloseAdapter").Call(uintptr(unsafe.Pointer(&adapter.handle)))
	return sensor.Identity{
		PCI:        sensor.Address(0, address[0]&0xff, address[1], address[2]),
		Name:       sensor.WideString(desc.name[:]),
		Vendor:     uint16(desc.vendor),
		Integrated: sensor.If(bits[0]&hybridIntegrated != 0, bits[0]&(hybridIntegrated|hybridDiscrete) != 0),
	}, found && bits[0]&indirectDisplay == 0
}

type failure int32

func (f failure) Error() string { return fmt.Sprintf("DXGI failed with code %#x", uint32(f)) }
