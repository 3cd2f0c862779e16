package telemetry

import (
	"os"

	"github.com/shirou/gopsutil/v4/mem"

	"shale/internal/fault"
	"shale/telemetry/internal/cgroup"
)

// Memory returns the RAM that this process may use, and how much of that is free. Both respect the limits of a
// container. Cache that the OS can drop counts as free.
func Memory() (totalBytes, freeBytes int64, err error) { return memory(cgroup.Find(os.DirFS("/"))) }

func memory(groups cgroup.Groups) (totalBytes, freeBytes int64, err error) {
	host, err := mem.VirtualMemory()
	if err != nil {
		return 0, 0, fault.New(fault.Runtime, "The size of the RAM cannot be read: %w.", err).
			Fix("In a container, check that /proc is mounted.")
	}
	totalBytes, freeBytes = groups.Memory(int64(host.Total), int64(host.Available))
	return totalBytes, freeBytes, nil
}
