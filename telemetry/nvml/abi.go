package nvml

import (
	"fmt"
	"unsafe"

	"shale/telemetry/internal/native"
)

// api holds the functions of nvml.h. Each returns an nvmlReturn_t.
type api struct {
	initialize  native.Func // (void)
	shutdown    native.Func // (void)
	count       native.Func // (unsigned*)
	handle      native.Func // (unsigned index, nvmlDevice_t*)
	name        native.Func // (nvmlDevice_t, char*, unsigned length)
	pci         native.Func // (nvmlDevice_t, nvmlPciInfo_t*)
	utilization native.Func // (nvmlDevice_t, nvmlUtilization_t*)
	memory      native.Func // (nvmlDevice_t, nvmlMemory_t*)
	memory2     native.Func // (nvmlDevice_t, nvmlMemory_v2_t*)
	capability  native.Func // (nvmlDevice_t, int* major, int* minor)
	thermal     native.Func // (nvmlDevice_t, nvmlTemperature_t*)

	// (nvmlDevice_t, enum which, unsigned*)
	oldThermal, throughput native.Func
	// (nvmlDevice_t, unsigned*)
	power, powerLimit, generation, width, slotGeneration, cardGeneration, maxWidth native.Func
}

func bind(lib *native.Library) api {
	return api{
		initialize:     lib.Func("nvmlInit_v2"),
		shutdown:       lib.Func("nvmlShutdown"),
		count:          lib.Func("nvmlDeviceGetCount_v2"),
		handle:         lib.Func("nvmlDeviceGetHandleByIndex_v2"),
		name:           lib.Func("nvmlDeviceGetName"),
		pci:            lib.Func("nvmlDeviceGetPciInfo_v3"),
		utilization:    lib.Func("nvmlDeviceGetUtilizationRates"),
		memory:         lib.Func("nvmlDeviceGetMemoryInfo"),
		memory2:        lib.Func("nvmlDeviceGetMemoryInfo_v2"),
		capability:     lib.Func("nvmlDeviceGetCudaComputeCapability"),
		thermal:        lib.Func("nvmlDeviceGetTemperatureV"),
		oldThermal:     lib.Func("nvmlDeviceGetTemperature"),
		throughput:     lib.Func("nvmlDeviceGetPcieThroughput"),
		power:          lib.Func("nvmlDeviceGetPowerUsage"),
		powerLimit:     lib.Func("nvmlDeviceGetEnforcedPowerLimit"),
		generation:     lib.Func("nvmlDeviceGetCurrPcieLinkGeneration"),
		width:          lib.Func("nvmlDeviceGetCurrPcieLinkWidth"),
		slotGeneration: lib.Func("nvmlDeviceGetMaxPcieLinkGeneration"),
		cardGeneration: lib.Func("nvmlDeviceGetGpuMaxPcieLinkGeneration"),
		maxWidth:       lib.Func("nvmlDeviceGetMaxPcieLinkWidth"),
	}
}

// Values of nvmlReturn_t.
const (
	success       = 0
	uninitialized = 1
	noPermission  = 4
	noDriver      = 9
	gpuLost       = 15
	mismatch      = 18
)

// Values of nvmlTemperatureSensors_t and nvmlPcieUtilCounter_t.
const (
	dieSensor     = 0
	sentBytes     = 0
	receivedBytes = 1
)

// pciInfo is nvmlPciInfo_t.
type pciInfo struct {
	_                   [16]byte
	domain, bus, device uint32
	_                   [2]uint32
	busID               [32]byte
}

// utilization is nvmlUtilization_t.
type utilization struct{ gpu, _ uint32 }

// memory is nvmlMemory_t, whose used includes the driver's reserve.
type memory struct{ total, _, used uint64 }

// memory2 is nvmlMemory_v2_t.
type memory2 struct {
	version           uint32
	total, _, _, used uint64
}

// temperature is nvmlTemperature_t.
type temperature struct {
	version, sensor uint32
	celsius         int32
}

// A struct's version holds its size too.
const (
	memory2Version     = uint32(2<<24 | unsafe.Sizeof(memory2{}))
	temperatureVersion = uint32(1<<24 | unsafe.Sizeof(temperature{}))
)

type failure int32

func (f failure) Error() string {
	switch f {
	case noPermission:
		return "NVML is denied access to the driver"
	case noDriver:
		return "NVIDIA's kernel driver is not loaded"
	case gpuLost:
		return "the card has fallen off the bus"
	case mismatch:
		return "NVML and the running driver differ in version"
	}
	return fmt.Sprintf("NVML failed with code %d", int32(f))
}
