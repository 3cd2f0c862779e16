package ggml

import (
	"fmt"
	"math"
	"os"
	"testing"
	"unsafe"

	"shale/engine/gguf"
	"shale/engine/plan"
	"shale/internal/options"
	"shale/internal/units"
)

// fakeDriver pins as a real driver is reported to, in address space that is never touched.
type fakeDriver struct {
	limitBytes  int64
	overcommits bool // as RADV, which accepts everything; else it refuses at its limit, as Windows does
	pinnedBytes int64
	refusals    int
}

// works reports whether the driver could go on to allocate the engine's buffers and run a pass.
func (d *fakeDriver) works(laterBytes int64) bool {
	return d.refusals == 0 && d.pinnedBytes+laterBytes <= d.limitBytes
}

// fakeProxy has the real ggml allocate through whichever driver *d is at the time. As in AMD's Vulkan driver, pinned
// memory is aligned to pages.
func fakeProxy(t *testing.T, d *fakeDriver) (*Proxy, Module) {
	t.Helper()
	dir := os.Getenv("SHALE_TEST_RUNTIME")
	if dir == "" {
		t.Skip("SHALE_TEST_RUNTIME does not name a runtime pack; run `make test`")
	}
	l, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	base, _ := openNamed(dir, "ggml-base")
	heap := l.NewHeap()
	t.Cleanup(heap.Close)
	p := &Proxy{Device: Device{lib: l, Name: "Fake0"}}
	plain := l.fn.cpuBuft.call()
	host := renamedType(heap, plain, "Fake_Host")
	hostType := uintptr(unsafe.Pointer(host))
	const page, alignmentWord = 4096, 3
	unsafe.Slice(at[function](hostType), alignmentWord+1)[alignmentWord] = callback(func(uintptr) uintptr { return page })
	host.alloc = callback(func(_, bytes uintptr) uintptr {
		if !d.overcommits && d.pinnedBytes+int64(bytes) > d.limitBytes {
			d.refusals++
			return l.fn.buftAlloc.call(plain, bytes)
		}
		d.pinnedBytes += int64(bytes)
		buffer := l.fn.buftAlloc.call(plain, bytes+page) // stands for an aligned block
		p.retype(buffer, hostType)
		return buffer
	})
	p.pinned, p.unpinned = p.pinnedType(heap, hostType), p.unpinnedType(heap, hostType)
	return p, base
}

// allocateExperts has ggml place the three tensors of each of 48 layers, as llama.cpp's loader does.
func allocateExperts(t *testing.T, p *Proxy, base Module, bytes int64) (pinnedBytes int64) {
	t.Helper()
	const count = 3 * 48
	params := struct{ memoryBytes, memory, noAlloc uintptr }{1024 * count, 0, 1}
	// The struct is passed by value, which on x86-64 Linux puts it on the stack, after the six arguments in registers.
	ctx := base.find("ggml_init").call(0, 0, 0, 0, 0, 0, params.memoryBytes, params.memory, params.noAlloc)
	defer base.find("ggml_free").call(ctx)
	var tensors []*Tensor
	for range count {
		pages := bytes / count / 4096
		tensors = append(tensors, at[Tensor](base.find("ggml_new_tensor_1d").call(ctx, uintptr(gguf.F32), uintptr(pages*1024))))
	}
	buffer := base.find("ggml_backend_alloc_ctx_tensors_from_buft").call(ctx, p.pinned)
	if buffer == 0 {
		t.Skip("the system does not lend that much address space")
	}
	defer p.lib.fn.bufferFree.call(buffer)
	for _, tensor := range tensors {
		if !p.Holds(tensor) {
			t.Fatal("the proxy does not hold one of its tensors")
		}
		if p.Pinned(tensor) {
			pinnedBytes += tensor.Bytes()
		}
	}
	return pinnedBytes
}

func TestPlannedPCsPinWhatTheirDriversBear(t *testing.T) {
	var driver fakeDriver
	p, base := fakeProxy(t, &driver)
	for _, system := range []string{"linux", "windows"} {
		for ramGiB, expertGiB := range map[int64]int64{32: 19, 48: 31, 64: 47, 96: 47} {
			t.Run(fmt.Sprint(system, ramGiB), func(t *testing.T) {
				const desktopBytes = 300 * units.MiB
				limit := ramGiB * units.GiB / 2
				driver = fakeDriver{limitBytes: limit, overcommits: system == "linux", pinnedBytes: desktopBytes}
				card := plan.Card{
					Key: "a", Vendor: "AMD", Backend: Vulkan, FreeBytes: 15 * units.GiB, TotalBytes: 16 * units.GiB,
					Shared: plan.Pool{FreeBytes: limit - desktopBytes, TotalBytes: limit},
				}
				pc := plan.Machine{OS: system, Cards: []plan.Card{card}, FreeRAMBytes: (ramGiB - 6) * units.GiB, TotalRAMBytes: ramGiB * units.GiB}
				needs := plan.Estimate(plan.Outline{Family: "qwen4exp", ExpertBytes: expertGiB * units.GiB, OtherBytes: 4 * units.GiB})
				chosen, err := plan.Choose(needs, pc, options.Engine{Drafts: options.DraftsOff})
				if err != nil || chosen.Experts != plan.InRAM {
					t.Fatalf("got %v with experts %q, want them in RAM", err, chosen.Experts)
				}
				p.StartPinning(chosen.Parts[0].PinnedBytes)
				pinned := allocateExperts(t, p, base, needs.ExpertBytes)
				if later := chosen.RAM.WeightBytes + chosen.RAM.ComputeBytes + units.GiB; !driver.works(later) {
					t.Errorf("the driver is left as %+v, and cannot take %d bytes more", driver, later)
				}
				if got := p.Pinning(); got.PinnedBytes != pinned || pinned+chosen.RAM.ComputeBytes < limit-8*units.GiB || got.UnpinnedBytes == 0 || got.Refused {
					t.Errorf("got %+v with %d bytes of tensors pinned, want most of the limit of %d used", got, pinned, limit)
				}
			})
		}
	}
}

func TestADriverThatRefusesIsNotAskedAgain(t *testing.T) {
	driver := fakeDriver{limitBytes: 9 * units.GiB}
	p, base := fakeProxy(t, &driver)
	p.StartPinning(math.MaxInt64)
	pinned := allocateExperts(t, p, base, 30*units.GiB)
	if got := p.Pinning(); !got.Refused || driver.refusals != 1 || pinned != driver.pinnedBytes || pinned == 0 {
		t.Errorf("got %+v and %d bytes of tensors pinned, from the driver %+v", got, pinned, driver)
	}
}
