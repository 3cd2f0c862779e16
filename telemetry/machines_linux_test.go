package telemetry

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestLaptopWithRX6800M(t *testing.T) {
	const name = "0000:03:00.0 AMD Radeon RX 6800M [sysfs pcie] "
	tree := newTree(t)
	write(t, filepath.Join(tree.root, "usr/share/libdrm/amdgpu.ids"), "1.0.0\n73DF,\tC1,\tAMD Radeon RX 6700 XT\n73DF,\tC3,\tAMD Radeon RX 6800M\n")
	gpu := tree.bridge("00:01.1", "1022:1633", "8.0 x8", "2.5 x8").radeon(1, "73df", "16.0 x16", "2.5 x8")
	tree.apu("1638")
	s := tree.sampler(noLibraries)
	cards := after(s, 5)
	wantCards(t, cards, name+"0% 1/12GiB 47C 9/145W; slot Gen3 x8, now Gen1 x8, card Gen4 x16; GTT 0/16; hint")
	if want := "The card can do Gen4 x16, but its slot gives it Gen3 x8."; !strings.HasPrefix(cards[0].Link.Hint, want) {
		t.Errorf("hint %q, want %q", cards[0].Link.Hint, want)
	}

	gpu.set("power/runtime_status=suspended")
	s.inUse = func() []string { return []string{"0000:c4:00.0"} }
	wantCards(t, after(s, 1), name+"?% 1/12GiB ?C ?/?W; slot Gen3 x8, now unknown, card Gen4 x16; GTT 0/16; asleep; hint",
		"0000:c4:00.0 AMD GPU 1002:1638 [sysfs pcie] ?% 0.25/0.5GiB 55C 28/?W; GTT 44/46.7; integrated")
}

func TestRadeon890MInAContainer(t *testing.T) {
	tree := newTree(t)
	write(t, filepath.Join(tree.root, "usr/share/misc/pci.ids"), "1002  AMD/ATI\n\t150e  Strix [Radeon 880M / 890M]\n")
	// On this APU the load's file exists and fails to read.
	tree.apu("150e").set("gpu_busy_percent/unreadable=", "hwmon/hwmon3/in1_input=900")
	tree.bridge("00:02.2", "1022:150b", "5.0 x1", "5.0 x1").gpu("05:00.0", "1a03:2000", "ast", "5.0 x1", "5.0 x1")
	wantCards(t, after(tree.sampler(noLibraries), 1),
		"0000:c4:00.0 AMD Radeon 880M / 890M [sysfs pcie] ?% 0.25/0.5GiB 55C 28/?W; GTT 44/46.7; integrated")
}

func TestAGaugeReadsEveryCardAnew(t *testing.T) {
	tree := newTree(t)
	write(t, filepath.Join(tree.root, "proc/sys/kernel/osrelease"), "6.14.0\n")
	gpu := tree.bridge("00:01.1", "1022:1633", "8.0 x8", "2.5 x8").radeon(1, "73df", "16.0 x16", "2.5 x8")
	tree.apu("150e")
	g := newGauge(linuxReaders(noLibraries, tree.root))
	if cards := g.Read(t.Context()).Cards; len(cards) != 2 || !cards[1].Integrated || cards[0].Driver != "amdgpu, Linux 6.14.0" {
		t.Fatalf("got %+v, want the idle iGPU too, and the driver", cards)
	}
	gpu.set("mem_info_vram_used=7")
	if got := g.Read(t.Context()).Cards[0].VRAMUsedBytes; got != Known[int64](7) {
		t.Errorf("got %v used, want the new figure", got)
	}
	if g.Close(); len(g.Read(t.Context()).Cards) != 0 {
		t.Error("a closed gauge still reads")
	}
}

func addB70(tree pciDir) pciDir {
	port := tree.bridge("00:06.0", "8086:a74d", "16.0 x16", "16.0 x16").bridge("31:00.0", "8086:e2ff", "32.0 x16", "16.0 x16")
	return port.bridge("32:01.0", "8086:e2f0", "2.5 x1", "2.5 x1").gpu("33:00.0", "8086:e223", "xe", "2.5 x1", "2.5 x1").set(
		"hwmon/hwmon3/energy1_input=1000000", "hwmon/hwmon3/energy2_input=5", "hwmon/hwmon3/power1_max=0", "hwmon/hwmon3/power1_cap=230000000",
		"hwmon/hwmon3/temp2_input=58000", "tile0/gt0/gtidle/idle_residency_ms=7000", "drm/renderD129/dev=226:129")
}

func TestArcB70BesideAnIntegratedGPU(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const links = "; slot Gen4 x16, now Gen4 x16, card Gen5 x16; hint"
		tree := newTree(t)
		arc := addB70(tree)
		igpu := tree.gpu("00:02.0", "8086:a780", "i915", "Unknown x255", "Unknown x0").set("drm/card0/gt/gt0/rc6_residency_ms=100")
		tree.gpu("00:02.1", "8086:a780", "i915", "Unknown x255", "Unknown x0").set("physfn=")
		s := tree.sampler(noLibraries)
		wantCards(t, after(s, 1), "0000:33:00.0 Intel GPU 8086:e223 [sysfs pcie] ?% ?/?GiB 58C ?/230W"+links)

		time.Sleep(2 * time.Second)
		arc.set("hwmon/hwmon3/energy1_input=301000000", "tile0/gt0/gtidle/idle_residency_ms=7500")
		igpu.set("drm/card0/gt/gt0/rc6_residency_ms=2100")
		s.inUse = func() []string { return []string{"0000:00:02.0"} }
		wantCards(t, after(s, 1), "0000:33:00.0 Intel GPU 8086:e223 [sysfs pcie] 75% ?/?GiB 58C 150/230W"+links,
			"0000:00:02.0 Intel GPU 8086:a780 [sysfs pcie] 0% ?/?GiB ?C ?/?W; integrated")
	})
}

func TestArcB70WithSysman(t *testing.T) {
	tree := newTree(t)
	addB70(tree)
	wantCards(t, after(tree.sampler(loadFakes(t).load), 2)[2:], "0000:33:00.0 Intel(R) Arc(TM) Pro B70 Graphics [sysman sysfs pcie] "+
		"75% 20/32GiB 64.5C 180/230W; slot Gen4 x16, now Gen4 x16, card Gen5 x16; hint")
}

// addTwins adds two cards of one model, the second in a Gen4 x8 slot of a chipset whose own link is Gen4 x4.
func addTwins(tree pciDir) (first, second pciDir) {
	first = tree.bridge("00:01.1", "1022:14db", "32.0 x16", "32.0 x16").radeon(1, "7550", "32.0 x16", "32.0 x16")
	chipset := tree.bridge("00:02.1", "1022:14db", "32.0 x4", "16.0 x4").bridge("05:00.0", "1022:43f4", "16.0 x4", "16.0 x4")
	return first, chipset.bridge("06:00.0", "1022:43f5", "16.0 x8", "16.0 x8").radeon(7, "7550", "32.0 x16", "16.0 x8").set("gpu_busy_percent=40")
}

func TestTwinRadeons(t *testing.T) {
	const (
		first  = "0000:03:00.0 AMD GPU 1002:7550 [sysfs pcie] 0% 1/12GiB 47C 9/145W; slot Gen5 x16, now Gen5 x16, card Gen5 x16; GTT 0/16"
		name   = "0000:09:00.0 AMD GPU 1002:7550 "
		links  = "; slot Gen4 x4, now Gen4 x8, card Gen5 x16"
		second = name + "[sysfs pcie] 40% 1/12GiB 47C 9/145W" + links + "; GTT 0/16; hint"
	)
	tree := newTree(t)
	_, twin := addTwins(tree)
	s := tree.sampler(noLibraries)
	wantCards(t, after(s, 1), first, second)

	driver := filepath.Join(twin.path, "driver")
	tree.remove(driver)
	wantCards(t, after(s, 1), first, name+"[pcie] ?% ?/?GiB ?C ?/?W"+links+"; hint; The driver has lost the card")
	wantCards(t, after(tree.sampler(noLibraries), 1), first,
		name+"[pcie] ?% ?/?GiB ?C ?/?W"+links+"; hint; No graphics driver that Shale can read has this card")
	link(t, "amdgpu", driver)
	rescan(s)
	wantCards(t, after(s, 1), first, second)

	tree.remove(twin.path)
	tree.remove(twin.onBus())
	wantCards(t, after(s, 1), first, name+"[] ?% ?/?GiB ?C ?/?W; "+vanished)
}

// An idle NVIDIA card may lower what it claims to be able to do.
func addTwinRTX(tree pciDir) {
	tree.bridge("00:03.1", "1022:14db", "32.0 x16", "2.5 x16").gpu("2a:00.0", "10de:2f04", "nvidia", "2.5 x16", "2.5 x16")
	tree.bridge("00:03.2", "1022:14db", "16.0 x4", "2.5 x4").gpu("2b:00.0", "10de:2f04", "nvidia", "32.0 x16", "2.5 x4")
}

func TestTwinRTXWhoseDriverArrivesLate(t *testing.T) {
	f, tree := loadFakes(t), newTree(t)
	addTwinRTX(tree)
	f.set(initCode, 18)
	s := testSampler(t, Options{}, only(linuxReaders(f.load, tree.root), "nvml", "sysfs", "pcie"))
	wantCards(t, after(s, 1)[1:], "0000:2b:00.0 NVIDIA GPU 10de:2f04 [pcie] ?% ?/?GiB ?C ?/?W; slot Gen4 x4, now Gen1 x4, card Gen5 x16; hint; "+
		"The card's sensors cannot be read: NVML and the running driver differ in version")
	f.set(initCode, 0)
	rescan(s)
	wantCards(t, after(s, 1), strings.Replace(idleRTX, "nvml", "nvml pcie", 1),
		"0000:2b:00.0 NVIDIA GeForce RTX 5070 [nvml pcie] 0% 3/12GiB 48C ?/250W; slot Gen4 x4, now Gen1 x4, card Gen5 x16; hint")
}

func TestVirtualMachinesLeaveTheSlotToNVML(t *testing.T) {
	f := loadFakes(t)
	for name, build := range map[string]func(pciDir){
		"no sysfs":  func(pciDir) {},
		"no bridge": func(d pciDir) { d.gpu("2a:00.0", "10de:2f04", "nvidia", "32.0 x16", "32.0 x16") },
		"no link":   func(d pciDir) { d.gpu("2a:00.0", "10de:2f04", "nvidia", "Unknown x255", "Unknown x0") },
		"a made-up root port": func(d pciDir) {
			d.bridge("00:01.0", "1b36:000c", "2.5 x1", "2.5 x1").gpu("2a:00.0", "10de:2f04", "nvidia", "32.0 x16", "32.0 x16")
		},
	} {
		t.Run(name, func(t *testing.T) {
			tree := newTree(t)
			build(tree)
			card := after(tree.sampler(f.load), 1)[0]
			card.Readers = slices.DeleteFunc(card.Readers, func(r string) bool { return r == busReader })
			wantCards(t, []Card{card}, idleRTX)
		})
	}
}

func TestMonitorsLeaveNoFileOrLibraryOpen(t *testing.T) {
	f, tree := loadFakes(t), newTree(t)
	addB70(tree)
	write(t, filepath.Join(tree.root, "dev/dri/renderD129"), "")
	openFiles := func() int {
		files, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Fatal(err)
		}
		return len(files)
	}
	files, goroutines := openFiles(), runtime.NumGoroutine()
	for round := range 1000 {
		readers := append(only(linuxReaders(f.load, tree.root), "nvml", "sysfs", "pcie"), only(windowsReaders(f.load), "adl")...)
		m := start(newSampler(Options{}, readers, nil))
		for round%2 == 0 && m.Snapshot().Time.IsZero() { // the odd ones are closed in mid-round
			runtime.Gosched()
		}
		m.Close()
		if got := openFiles(); got > files {
			t.Fatalf("round %d: %d open files, want %d", round, got, files)
		}
	}
	wantGoroutines(t, goroutines)

	// With the test's own reference given back, nothing holds the library.
	held, wrong := f.get(handles), f.get(misuse)
	f.lib.Close()
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil || strings.Contains(string(maps), f.path) || held != 0 || wrong != 0 {
		t.Errorf("%d handles held, %d wrong calls, library mapped: %t (%v)", held, wrong, strings.Contains(string(maps), f.path), err)
	}
	again, err := f.load("")
	if err != nil {
		t.Fatal(err)
	}
	*f.lib = *again
}
