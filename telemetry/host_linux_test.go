package telemetry

import (
	"path/filepath"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/shirou/gopsutil/v4/disk"

	"shale/internal/units"
	"shale/telemetry/internal/cgroup"
)

func TestReadThisMachine(t *testing.T) {
	h := Read(t.Context(), Options{Folder: filepath.Join(t.TempDir(), "not", "yet", "made")}).Host
	total, free, err := Memory()
	if err != nil || free <= 0 || free >= total || h.RAMTotalBytes != Known(total) || h.RAMUsedBytes.Value <= 0 {
		t.Errorf("Memory() = %d, %d, %v; the snapshot has %v of %v used", total, free, err, h.RAMUsedBytes, h.RAMTotalBytes)
	}
	if !h.CPUPercent.Known || h.Threads.Value < 1 || h.DiskTotalBytes.Value <= 0 || h.DiskFreeBytes.Value > h.DiskTotalBytes.Value {
		t.Errorf("got %+v, want the CPU's use and the disk's space", h)
	}
}

func TestHostInAContainer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := fstest.MapFS{}
		for name, text := range map[string]string{
			"proc/self/cgroup": "0::/\n", "proc/self/mountinfo": "1 0 0:1 / /cg rw - cgroup2 cgroup2 rw\n",
			"cg/memory.max": "67108864\n", "cg/memory.current": "50331648\n", "cg/memory.stat": "inactive_file 16777216\n",
			"cg/cpu.max": "200000 100000\n", "cg/cpu.stat": "usage_usec 1000000\n",
		} {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		meter := usageMeter{groups: cgroup.Find(root), began: time.Now()}
		meter.read()
		time.Sleep(time.Second)
		root["cg/cpu.stat"].Data = []byte("usage_usec 2500000\n")
		var got Host
		meter.read()(&got)
		if want := (Host{CPUPercent: Known(75.0), RAMUsedBytes: Known[int64](32 * units.MiB), RAMTotalBytes: Known[int64](64 * units.MiB)}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestDeviceOf(t *testing.T) {
	partitions := []disk.PartitionStat{
		{Device: "/dev/nvme7n1p2", Mountpoint: "/"}, {Device: "/dev/sdx1", Mountpoint: "/mnt/my models"}, {Device: "nas:/share", Mountpoint: "/mnt/nas"},
	}
	for place, want := range map[string]string{
		"/": "nvme7n1p2", "/mnt/my models": "sdx1", "/mnt/my models/a": "sdx1", "/mnt/my models 2": "nvme7n1p2", "/mnt/nas/a": "",
	} {
		if got := deviceOf(place, partitions); got != want {
			t.Errorf("deviceOf(%q) = %q, want %q", place, got, want)
		}
	}
}
