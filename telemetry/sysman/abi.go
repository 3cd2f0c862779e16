package sysman

import (
	"fmt"
	"unsafe"

	"shale/telemetry/internal/native"
)

// api holds the functions of zes_api.h. Each returns a ze_result_t, which is 0 for success.
type api struct {
	initialize native.Func // (flags)
	drivers    native.Func // (uint32_t* count, handle*)

	// (parent, uint32_t* count, element*)
	devices, memories, engines, thermometers, powerDomains, powerLimits native.Func
	// (handle, struct*)
	deviceInfo, pciInfo, memoryInfo, engineInfo, thermometerInfo, powerInfo native.Func
	pciState, memoryState, activity, energy                                 native.Func

	temperature native.Func // (handle, double*)
}

// bind takes the first three functions from the family prefix: "zes", or "ze" in the legacy mode.
func bind(lib *native.Library, prefix string) api {
	return api{
		initialize:      lib.Func(prefix + "Init"),
		drivers:         lib.Func(prefix + "DriverGet"),
		devices:         lib.Func(prefix + "DeviceGet"),
		memories:        lib.Func("zesDeviceEnumMemoryModules"),
		engines:         lib.Func("zesDeviceEnumEngineGroups"),
		thermometers:    lib.Func("zesDeviceEnumTemperatureSensors"),
		powerDomains:    lib.Func("zesDeviceEnumPowerDomains"),
		powerLimits:     lib.Func("zesPowerGetLimitsExt"),
		deviceInfo:      lib.Func("zesDeviceGetProperties"),
		pciInfo:         lib.Func("zesDevicePciGetProperties"),
		memoryInfo:      lib.Func("zesMemoryGetProperties"),
		engineInfo:      lib.Func("zesEngineGetProperties"),
		thermometerInfo: lib.Func("zesTemperatureGetProperties"),
		powerInfo:       lib.Func("zesPowerGetProperties"),
		pciState:        lib.Func("zesDevicePciGetState"),
		memoryState:     lib.Func("zesMemoryGetState"),
		activity:        lib.Func("zesEngineGetActivity"),
		energy:          lib.Func("zesPowerGetEnergyCounter"),
		temperature:     lib.Func("zesTemperatureGetState"),
	}
}

const (
	success    = 0
	deviceLost = 0x70000001
)

// The structs' type tags.
const (
	deviceInfoType      = 0x01
	pciInfoType         = 0x02
	coreInfoType        = 0x03
	engineInfoType      = 0x05
	memoryInfoType      = 0x0B
	powerInfoType       = 0x0D
	thermometerInfoType = 0x14
	pciStateType        = 0x17
	memoryStateType     = 0x1E
	powerLimitType      = 0x27
	powerExtensionType  = 0x28
)

// Values of the structs' enums.
const (
	gpuDevice      = 1
	integratedFlag = 1
	deviceMemory   = 1
	globalSensor   = 0
	gpuSensor      = 1
	cardDomain     = 1
	packageDomain  = 2
	sustainedLevel = 1
	milliwattUnit  = 2

	allEngines, allCompute, oneCompute, oneRender, allRender = 0, 1, 4, 5, 12
)

// header begins every struct that has a type tag.
type header struct {
	tag  uint32
	next unsafe.Pointer
}

// deviceInfo is zes_device_properties_t.
type deviceInfo struct {
	header
	core      header
	kind      uint32
	vendor, _ uint32
	flags     uint32
	_         [80]byte
	name      [256]byte
	_         [196]byte
	model     [64]byte
	_         [132]byte
}

// pciInfo is zes_pci_properties_t.
type pciInfo struct {
	header
	domain, bus, device, function uint32
	generation, width             int32
	_                             [16]byte
}

// pciState is zes_pci_state_t.
type pciState struct {
	header
	_                 [16]byte
	generation, width int32
	_                 int64
}

// memoryInfo is zes_mem_properties_t.
type memoryInfo struct {
	header
	_         [12]byte
	location  uint32
	sizeBytes uint64
	_         [8]byte
}

// memoryState is zes_mem_state_t.
type memoryState struct {
	header
	_                    uint32
	freeBytes, sizeBytes uint64
}

// engineInfo is zes_engine_properties_t.
type engineInfo struct {
	header
	kind uint32
	_    [12]byte
}

// counter is zes_engine_stats_t, in microseconds, and zes_power_energy_counter_t, in microjoules.
type counter struct{ count, microseconds uint64 }

// thermometerInfo is zes_temp_properties_t.
type thermometerInfo struct {
	header
	kind uint32
	_    [28]byte
}

// powerInfo is zes_power_properties_t.
type powerInfo struct {
	header
	onSubdevice bool
	_           [23]byte
}

// powerExtension is zes_power_ext_properties_t.
type powerExtension struct {
	header
	domain       uint32
	defaultLimit *powerLimit
}

// powerLimit is zes_power_limit_ext_desc_t.
type powerLimit struct {
	header
	level, _, unit uint32
	_              bool
	enabled        bool
	_              [10]byte
	limit          int32
}

type failure int32

func (f failure) Error() string { return fmt.Sprintf("Level Zero failed with code %#x", uint32(f)) }
