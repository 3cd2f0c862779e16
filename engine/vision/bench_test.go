package vision

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"shale/engine/enginetest"
	"shale/engine/ggml"
	"shale/engine/picture"
	"shale/engine/synth"
)

var peer = flag.String("mtmd", "", "the `program` built from testdata/mtmd.c")

// BenchmarkCard times the flagship's encoder on a warm card, from a decoded picture to its rows in RAM.
func BenchmarkCard(b *testing.B) {
	card, path := enginetest.Card(b).Device, generate(b, synth.FlagshipEncoder())
	e := open(b, path, Options{Card: &card, CacheBytes: 1})
	free, _ := card.Memory()
	for _, side := range []int{512, 1024} {
		b.Run(fmt.Sprint(side), func(b *testing.B) {
			p := pattern(b, side, side, 1)
			rows, first := encode(b, e, p), e.Stats().Last.Time
			if note := e.Stats().Fallback; note != "" {
				b.Fatal(note)
			}
			encode(b, e, p)
			for b.Loop() {
				encode(b, e, p)
			}
			left, _ := card.Memory()
			b.ReportMetric(first.Seconds()*1e3, "first-ms")
			b.ReportMetric(float64(free-left)/(1<<20), "VRAM-MiB")
			b.ReportMetric(float64(e.file.MemoryBytes(GPUTokens))/(1<<20), "planned-MiB")
			if side == 512 {
				b.ReportMetric(1-worstCosine(rows, encode(b, open(b, path, Options{}), p), e.file.RowWidth()), "1-cosine")
			}
		})
	}
	e.Close()
	left, _ := card.Memory()
	b.Logf("%s (%s) has %d MiB less free after Close than at the start", card.Description, card.Backend, (free-left)>>20)
}

// BenchmarkAgainstMtmd has the flagship's encoder and libmtmd take turns at one picture of 512 x 512 pixels on the CPU.
func BenchmarkAgainstMtmd(b *testing.B) {
	if *peer == "" {
		b.Skip("it needs -mtmd")
	}
	spec := synth.FlagshipEncoder()
	spec.Unplaced = true
	path, p, dir := generate(b, spec), pattern(b, 512, 512, 1), b.TempDir()
	pixels, result := filepath.Join(dir, "pixels"), filepath.Join(dir, "rows")
	must(b, os.WriteFile(pixels, p.Resize(p.Size(), picture.Bicubic).Pix, 0o600))
	e := open(b, path, Options{CacheBytes: 1, Threads: runtime.GOMAXPROCS(0)})
	cmd := exec.CommandContext(b.Context(), *peer, path, enginetest.Generate(b, spec.Reader()), pixels, "512", fmt.Sprint(runtime.GOMAXPROCS(0)), result)
	ask, err := cmd.StdinPipe()
	must(b, err)
	pipe, err := cmd.StdoutPipe()
	must(b, err)
	must(b, cmd.Start())
	answers := bufio.NewReader(pipe)
	await := func() {
		if line, _ := answers.ReadString('\n'); line != "ready\n" {
			b.Fatalf("libmtmd failed: %q", line)
		}
	}
	await()
	var rows []float32
	turns := [2]func(){func() { rows = encode(b, e, p) }, func() { fmt.Fprintln(ask); await() }}
	var wall, cpu [2][]float64
	for b.Loop() {
		for i, pid := range []int{os.Getpid(), cmd.Process.Pid} {
			began, before := time.Now(), cpuSeconds(b, pid)
			turns[i]()
			wall[i], cpu[i] = append(wall[i], time.Since(began).Seconds()), append(cpu[i], cpuSeconds(b, pid)-before)
		}
	}
	must(b, ask.Close())
	must(b, cmd.Wait())
	want, err := os.ReadFile(result)
	must(b, err)
	for i, name := range []string{"shale", "mtmd"} {
		b.ReportMetric(slices.Min(wall[i]), name+"-s")
		b.ReportMetric(slices.Min(cpu[i]), name+"-cpu-s")
	}
	b.ReportMetric(1-worstCosine(rows, ggml.View[float32](want), e.file.RowWidth()), "1-cosine")
}

func cpuSeconds(b *testing.B, pid int) float64 {
	times, err := (&process.Process{Pid: int32(pid)}).Times()
	must(b, err)
	return times.User + times.System
}
