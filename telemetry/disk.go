package telemetry

import (
	"path/filepath"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/disk"

	"shale/telemetry/internal/sensor"
)

// diskMeter reads the space and the traffic of the disk that holds a folder.
type diskMeter struct {
	folder        string
	began         time.Time
	place, device string // the folder's nearest existing ancestor, and the device that holds it
	reads, writes sensor.Rate
}

func (m *diskMeter) read() hostFields {
	if place := nearestExisting(m.folder); place != m.place {
		partitions, _ := disk.Partitions(true) // on Windows, an empty drive gives an error beside the list
		*m = diskMeter{folder: m.folder, began: m.began, place: place, device: deviceOf(place, partitions)}
	}
	var free, total Reading[int64]
	if usage, err := disk.Usage(m.place); err == nil {
		free, total = Known(int64(usage.Free)), Known(int64(usage.Total))
	}
	reads, writes := m.traffic()
	return func(h *Host) {
		h.DiskFreeBytes, h.DiskTotalBytes, h.DiskReadBytesPerS, h.DiskWriteBytesPerS = free, total, reads, writes
	}
}

func (m *diskMeter) traffic() (reads, writes Reading[float64]) {
	if m.device == "" {
		return reads, writes
	}
	counters, _ := disk.IOCounters(m.device)
	c, ok := counters[m.device]
	if !ok {
		return reads, writes
	}
	now := uint64(time.Since(m.began))
	reads, writes = m.reads.Next(c.ReadBytes, now), m.writes.Next(c.WriteBytes, now)
	reads.Value *= float64(time.Second)
	writes.Value *= float64(time.Second)
	return reads, writes
}

// nearestExisting returns the real path of folder, or else of the closest folder above it.
func nearestExisting(folder string) string {
	if absolute, err := filepath.Abs(folder); err == nil {
		folder = absolute
	}
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if resolved, err := filepath.EvalSymlinks(folder); err == nil {
			return resolved
		}
	}
	return folder
}

// deviceOf returns the name under which the OS counts the traffic of the partition that holds place.
func deviceOf(place string, partitions []disk.PartitionStat) string {
	if drive := filepath.VolumeName(place); drive != "" {
		return strings.ToUpper(drive)
	}
	var best disk.PartitionStat
	for _, p := range partitions {
		if strings.HasPrefix(place+"/", strings.TrimSuffix(p.Mountpoint, "/")+"/") && len(p.Mountpoint) >= len(best.Mountpoint) {
			best = p
		}
	}
	if !strings.HasPrefix(best.Device, "/dev/") {
		return ""
	}
	if resolved, err := filepath.EvalSymlinks(best.Device); err == nil { // /dev/mapper/NAME is counted as dm-N
		best.Device = resolved
	}
	return filepath.Base(best.Device)
}
