// Package telemetry reads the graphics cards and the host: load, memory, temperature, power and PCIe links.
package telemetry

import (
	"time"

	"shale/telemetry/internal/sensor"
)

// Reading is a value that may be unknown: a struct with the fields Value and Known. The zero Reading is unknown, and
// is null in JSON.
type Reading[T any] = sensor.Reading[T]

// Known returns a reading that holds value.
func Known[T any](value T) Reading[T] { return sensor.Known(value) }

// Snapshot is the machine at one time. Its slices are shared between callers and must not be changed.
type Snapshot struct {
	Time  time.Time `json:"time"`
	Cards []Card    `json:"gpus"` // never nil; discrete cards first, then by PCI address
	Host  Host      `json:"host"`
}

// Card is one GPU.
type Card struct {
	PCI        string   `json:"pci"` // the card's key: "0000:01:00.0"
	Name       string   `json:"name"`
	Vendor     string   `json:"vendor"` // "NVIDIA", "AMD", "Intel" or "other"
	Driver     string   `json:"driver"` // "580.95.05", "amdgpu, Linux 6.14.0"; empty if unknown
	Integrated bool     `json:"integrated"`
	Capability int      `json:"compute_capability,omitempty"` // NVIDIA's, such as 89 for 8.9; 0 if unknown
	Readers    []string `json:"readers"`                      // those that answered: "nvml", "adl", "sysman", "sysfs", "dxgi", "pdh", "pcie"

	LoadPercent    Reading[float64] `json:"load_percent"`
	VRAMUsedBytes  Reading[int64]   `json:"vram_used_bytes"` // by all programs
	VRAMTotalBytes Reading[int64]   `json:"vram_total_bytes"`
	// GTT is the system RAM that the card may use ("shared memory" on Windows), and an integrated GPU's working
	// pool. It is part of the host's RAM, not an addition to it.
	GTTUsedBytes  Reading[int64] `json:"gtt_used_bytes"`
	GTTTotalBytes Reading[int64] `json:"gtt_total_bytes"`
	// The budget is the VRAM that Windows grants this process, and BudgetUsedBytes is this process's use of it.
	BudgetUsedBytes Reading[int64] `json:"budget_used_bytes"`
	BudgetBytes     Reading[int64] `json:"budget_bytes"`
	// The GTT budget is the same for shared memory, which DXGI calls non-local. Pinned memory counts against it.
	GTTBudgetUsedBytes Reading[int64] `json:"gtt_budget_used_bytes"`
	GTTBudgetBytes     Reading[int64] `json:"gtt_budget_bytes"`

	TemperatureCelsius Reading[float64] `json:"temperature_celsius"`
	PowerWatts         Reading[float64] `json:"power_watts"`
	PowerLimitWatts    Reading[float64] `json:"power_limit_watts"`
	Link               Link             `json:"link"`

	Asleep  bool   `json:"asleep"`  // powered down by the OS; its sensors are left alone so as not to wake it
	Problem string `json:"problem"` // cause and remedy while its driver hangs, is missing or has lost the card
}

// LinkMode is a struct of a PCIe Generation and a Width in lanes, each a Reading[int]. Its String method writes
// "Gen5 x8", or "unknown".
type LinkMode = sensor.Mode

// Link is a card's PCIe connection. All of it is unknown for an integrated GPU.
type Link struct {
	Slot LinkMode `json:"slot"` // the best that this card can do in this slot
	Now  LinkMode `json:"now"`  // lower than Slot while an idle card saves power
	Card LinkMode `json:"card"` // the best that the card could do in any slot
	Hint string   `json:"hint"` // set if the slot holds the card back

	ReceiveBytesPerS Reading[float64] `json:"receive_bytes_per_s"` // host to card
	SendBytesPerS    Reading[float64] `json:"send_bytes_per_s"`
}

// String writes what the link can do in its slot: "Gen5 x8", or "unknown".
func (l Link) String() string { return l.Slot.String() }

// Host is the CPU, the RAM and the disk that holds Options.Folder.
type Host struct {
	CPUName   string       `json:"cpu_name"` // empty if unknown
	Cores     Reading[int] `json:"cores"`
	Threads   Reading[int] `json:"threads"`
	Sockets   Reading[int] `json:"sockets"`
	NUMANodes Reading[int] `json:"numa_nodes"`
	// CPUPercent is the share in use of all threads, or of the container's quota if it has one.
	CPUPercent Reading[float64] `json:"cpu_percent"`

	// RAM is counted as by Memory.
	RAMUsedBytes  Reading[int64] `json:"ram_used_bytes"`
	RAMTotalBytes Reading[int64] `json:"ram_total_bytes"`

	DiskFreeBytes      Reading[int64]   `json:"disk_free_bytes"`
	DiskTotalBytes     Reading[int64]   `json:"disk_total_bytes"`
	DiskReadBytesPerS  Reading[float64] `json:"disk_read_bytes_per_s"`
	DiskWriteBytesPerS Reading[float64] `json:"disk_write_bytes_per_s"`
}
