package adl

import (
	"fmt"

	"shale/telemetry/internal/native"
)

// api holds the ADL2 functions. Each returns an int, which is negative for a failure.
type api struct {
	create        native.Func // (ADL_MAIN_MALLOC_CALLBACK, int presentOnly, ADL_CONTEXT_HANDLE*)
	destroy       native.Func // (context)
	refresh       native.Func // (context)
	count         native.Func // (context, int*)
	adapters      native.Func // (context, AdapterInfo*, int totalBytes)
	family        native.Func // (context, int index, int* types, int* valid)
	memory        native.Func // (context, int index, ADLMemoryInfo2*)
	usage         native.Func // (context, int index, int* megabytes)
	chipset       native.Func // (context, int index, ADLChipSetInfo*)
	support       native.Func // (context, int index, ADLPMLogSupportInfo*)
	createDevice  native.Func // (context, int index, ADL_D3DKMT_HANDLE*)
	destroyDevice native.Func // (context, ADL_D3DKMT_HANDLE)
	start         native.Func // (context, int index, ADLPMLogStartInput*, ADLPMLogStartOutput*, ADL_D3DKMT_HANDLE)
	stop          native.Func // (context, int index, ADL_D3DKMT_HANDLE)
	query         native.Func // (context, int index, ADLPMLogDataOutput*)
}

func bind(lib *native.Library) api {
	return api{
		create:        lib.Func("ADL2_Main_Control_Create"),
		destroy:       lib.Func("ADL2_Main_Control_Destroy"),
		refresh:       lib.Func("ADL2_Main_Control_Refresh"),
		count:         lib.Func("ADL2_Adapter_NumberOfAdapters_Get"),
		adapters:      lib.Func("ADL2_Adapter_AdapterInfo_Get"),
		family:        lib.Func("ADL2_Adapter_ASICFamilyType_Get"),
		memory:        lib.Func("ADL2_Adapter_MemoryInfo2_Get"),
		usage:         lib.Func("ADL2_Adapter_DedicatedVRAMUsage_Get"),
		chipset:       lib.Func("ADL2_Adapter_ChipSetInfo_Get"),
		support:       lib.Func("ADL2_Adapter_PMLog_Support_Get"),
		createDevice:  lib.Func("ADL2_Device_PMLog_Device_Create"),
		destroyDevice: lib.Func("ADL2_Device_PMLog_Device_Destroy"),
		start:         lib.Func("ADL2_Adapter_PMLog_Start"),
		stop:          lib.Func("ADL2_Adapter_PMLog_Stop"),
		query:         lib.Func("ADL2_New_QueryPMLogData_Get"),
	}
}

// Results that mean the card is gone.
const (
	notInitialized  = -2
	badIndex        = -5
	adapterDisabled = -10
)

// Bits of an ASIC family.
const (
	discreteFamily   = 0x01
	integratedFamily = 0x02 | 0x20 // "integrated" or "fusion"
)

// PMLog sensors.
const (
	edgeCelsius     = 8
	memoryCelsius   = 9
	loadPercent     = 19
	asicWatts       = 23
	graphicsCelsius = 28
	busSpeed        = 40 // the generation less one
	busLanes        = 41
	laptopLimit     = 49 // watts, on SmartShift laptops; desktop cards have no sensor for their limit
	boardWatts      = 73
	sensorCount     = 256
)

// adapterInfo is AdapterInfo as Windows lays it out.
type adapterInfo struct {
	size, index           int32
	_                     [256]byte
	bus, device, function int32
	vendor                int32
	name                  [256]byte
	_                     [1036]byte
}

// memoryInfo is ADLMemoryInfo2.
type memoryInfo struct {
	sizeBytes int64
	_         [288]byte
}

// chipsetInfo is ADLChipSetInfo.
type chipsetInfo struct {
	_, speedType, maxLanes, lanes, _, _ int32
}

// sensorList is ADLPMLogStartInput, and also ADLPMLogSupportInfo, in which the rate is reserved.
type sensorList struct {
	ids          [sensorCount]uint16 // ended by 0
	sampleRateMs uint32
	_            [15]int32
}

// startOutput is ADLPMLogStartOutput.
type startOutput struct {
	log *logData // the driver's memory, valid until the log is stopped
	_   [14]int32
}

// logData is ADLPMLogData.
type logData struct {
	_, _    uint32
	updated uint64
	values  [sensorCount]struct{ id, value uint32 } // ended by id 0
	_       [256]uint32
}

// queryOutput is ADLPMLogDataOutput.
type queryOutput struct {
	size    int32
	sensors [sensorCount]struct{ supported, value int32 } // by id
}

type failure int32

func (f failure) Error() string { return fmt.Sprintf("ADL failed with code %d", int32(f)) }
