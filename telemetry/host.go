package telemetry

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"

	"shale/telemetry/internal/cgroup"
	"shale/telemetry/internal/sensor"
)

// hostPart reads some of Host's fields. The parts run apart, so a network disk that hangs leaves the CPU's readings.
type hostPart struct {
	read func() hostFields
	call call[hostFields]
	last hostFields
}

// hostFields sets the fields that a part has read.
type hostFields func(*Host)

func (p *hostPart) start() { p.call.start(p.read) }

func (p *hostPart) take(ctx context.Context, host *Host) {
	if fields, ok := p.call.take(ctx); ok {
		p.last = fields
	}
	if p.last != nil && !p.call.hung() {
		p.last(host)
	}
}

func systemHost(folder string) []*hostPart {
	usage := &usageMeter{groups: cgroup.Find(os.DirFS("/")), began: time.Now()}
	parts := []*hostPart{{read: sync.OnceValue(describeCPU)}, {read: usage.read}}
	if folder != "" {
		disk := &diskMeter{folder: folder, began: time.Now()}
		parts = append(parts, &hostPart{read: disk.read})
	}
	return parts
}

// describeCPU leaves unknown whatever gopsutil fails to find.
func describeCPU() hostFields {
	cores, _ := cpu.Counts(false)
	threads, _ := cpu.Counts(true)
	infos, _ := cpu.Info()
	nodes, _ := filepath.Glob("/sys/devices/system/node/node[0-9]*")
	name, sockets := "", map[string]bool{}
	for i, info := range infos {
		if runtime.GOOS == "windows" { // one entry for each socket, all with the same id
			info.PhysicalID = strconv.Itoa(i)
		}
		name, sockets[info.PhysicalID] = strings.TrimSpace(info.ModelName), true
	}
	count := func(n int) Reading[int] { return sensor.If(n, n > 0) }
	return func(h *Host) {
		h.CPUName, h.Cores, h.Threads = name, count(cores), count(threads)
		h.Sockets, h.NUMANodes = count(len(sockets)), count(len(nodes))
	}
}

// usageMeter reads how much CPU and RAM are in use.
type usageMeter struct {
	groups      cgroup.Groups
	began       time.Time
	host, quota sensor.Rate
}

func (m *usageMeter) read() hostFields {
	percent := sensor.Percent(m.cpuShare())
	total, free, err := memory(m.groups)
	return func(h *Host) {
		h.CPUPercent = percent
		h.RAMTotalBytes, h.RAMUsedBytes = sensor.If(total, err == nil), sensor.If(total-free, err == nil)
	}
}

func (m *usageMeter) cpuShare() Reading[float64] {
	if cores, used := m.groups.CPU(); cores > 0 {
		rate := m.quota.Next(uint64(used), uint64(time.Since(m.began)))
		return sensor.If(rate.Value/cores, rate.Known)
	}
	times, err := cpu.Times(false)
	if err != nil || len(times) == 0 {
		return Reading[float64]{}
	}
	t := times[0]
	busy := t.User + t.Nice + t.System + t.Irq + t.Softirq + t.Steal
	return m.host.Next(uint64(busy*1e6), uint64((busy+t.Idle+t.Iowait)*1e6))
}
