package telemetry

import (
	"runtime"

	"shale/telemetry/adl"
	"shale/telemetry/dxgi"
	"shale/telemetry/internal/native"
	"shale/telemetry/internal/sensor"
	"shale/telemetry/nvml"
	"shale/telemetry/pcie"
	"shale/telemetry/sysfs"
	"shale/telemetry/sysman"
)

// busReader names the reader of the PCI bus. It knows links best, and nothing else.
const busReader = "pcie"

// reader is one way of reading cards.
type reader struct {
	name     string
	vendor   uint16 // the vendor whose library this is; 0 for a reader of the OS, which watches for new cards
	needed   bool   // a discrete card of that vendor has no sensors without it
	noDomain bool   // its addresses lack the PCI domain
	fallback bool   // it is costly and gives only load, so it is read only for a card that lacks that
	open     func() (sensor.Driver, error)
}

// systemReaders returns this OS's readers, the most trusted first.
func systemReaders() []reader {
	switch runtime.GOOS {
	case "linux":
		return linuxReaders(native.System, "/")
	case "windows":
		return windowsReaders(native.System)
	}
	return nil
}

// Sought says where this OS's cards are looked for, as a phrase for a message that none was found.
func Sought() string {
	switch runtime.GOOS {
	case "linux":
		return "the PCI bus and the amdgpu, xe and i915 drivers in /sys, NVIDIA's libnvidia-ml.so.1 and Intel's libze_loader.so.1"
	case "windows":
		return "Windows' device tree and DXGI, NVIDIA's nvml.dll, AMD's atiadlxx.dll and Intel's ze_loader.dll"
	}
	return "nothing, since it has no readers for " + runtime.GOOS
}

func linuxReaders(load native.Loader, root string) []reader {
	return []reader{
		{name: "nvml", vendor: sensor.NVIDIA, needed: true, open: from(load, nvml.Open)},
		{name: "sysman", vendor: sensor.Intel, open: from(load, sysman.Open)},
		{name: "sysfs", open: func() (sensor.Driver, error) { return sysfs.Open(root), nil }},
		{name: busReader, open: func() (sensor.Driver, error) { return pcie.OpenSysfs(root), nil }},
	}
}

func windowsReaders(load native.Loader) []reader {
	return []reader{
		{name: "nvml", vendor: sensor.NVIDIA, needed: true, open: from(load, nvml.Open)},
		{name: "adl", vendor: sensor.AMD, needed: true, noDomain: true, open: from(load, adl.Open)},
		{name: "sysman", vendor: sensor.Intel, needed: true, open: from(load, sysman.Open)},
		{name: "dxgi", noDomain: true, open: from(load, dxgi.OpenMemory)},
		{name: "pdh", noDomain: true, fallback: true, open: from(load, dxgi.OpenLoad)},
		{name: busReader, open: from(load, pcie.OpenDeviceTree)},
	}
}

func from(load native.Loader, open func(native.Loader) (sensor.Driver, error)) func() (sensor.Driver, error) {
	return func() (sensor.Driver, error) { return open(load) }
}
