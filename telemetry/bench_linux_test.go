package telemetry

import (
	"syscall"
	"testing"
	"time"
)

// BenchmarkMonitor runs a monitor for one second an operation and reports the whole process's share of a core, waking
// up included. Give it -benchtime=30x.
func BenchmarkMonitor(b *testing.B) {
	b.Run("this machine", func(b *testing.B) { shareOfCore(b, Start(Options{Folder: "."})) })
	b.Run("five fake cards", func(b *testing.B) {
		tree := newTree(b)
		addTwins(tree)
		addTwinRTX(tree)
		addB70(tree)
		shareOfCore(b, start(newSampler(Options{}, linuxReaders(loadFakes(b).load, tree.root), systemHost("."))))
	})
}

func shareOfCore(b *testing.B, m *Monitor) {
	defer m.Close()
	cpuTime := func() float64 {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return float64(usage.Utime.Nano() + usage.Stime.Nano())
	}
	time.Sleep(3 * interval) // drivers start once
	before := cpuTime()
	for b.Loop() {
		time.Sleep(interval)
	}
	b.ReportMetric(100*(cpuTime()-before)/float64(b.Elapsed()), "%core")
	b.ReportMetric(float64(len(m.Snapshot().Cards)), "cards")
	b.ReportMetric(0, "ns/op")
}
