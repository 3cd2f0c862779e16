package hardware

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"shale/engine/plan"
	"shale/internal/fault"
	"shale/internal/units"
	"shale/telemetry"
)

func gib(n float64) int64 { return int64(n * units.GiB) }

func known(n float64) telemetry.Reading[int64] { return telemetry.Known(gib(n)) }

func sensed(bus int, vendor, name string, usedGiB, totalGiB float64) telemetry.Card {
	return telemetry.Card{
		PCI: fmt.Sprintf("0000:%02x:00.0", bus), Vendor: vendor, Name: name, Readers: []string{"sysfs", "pcie"}, Driver: "1.0",
		VRAMUsedBytes: known(usedGiB), VRAMTotalBytes: known(totalGiB),
	}
}

func radeon890M(gttUsedGiB float64) telemetry.Card {
	c := sensed(0xc4, "AMD", "AMD Radeon 880M / 890M", 0.25, 0.5)
	c.Integrated, c.GTTUsedBytes, c.GTTTotalBytes = true, known(gttUsedGiB), known(46)
	return c
}

func budgeted(c telemetry.Card, usedGiB, budgetGiB float64) telemetry.Card {
	c.BudgetUsedBytes, c.BudgetBytes = known(usedGiB), known(budgetGiB)
	return c
}

func driverless(c telemetry.Card) telemetry.Card {
	return telemetry.Card{PCI: c.PCI, Vendor: c.Vendor, Name: c.Name, Readers: []string{"pcie"}, Problem: "Install the vendor's driver."}
}

func pcWith(freeRAMGiB float64, cards ...telemetry.Card) readings {
	return readings{Snapshot: telemetry.Snapshot{Cards: cards}, freeRAM: gib(freeRAMGiB), totalRAM: gib(92)}
}

func offer(backend, key, name string, freeGiB float64) device {
	unified := strings.Contains(name, "Graphics")
	return device{backend + "0", plan.Card{Key: key, Name: name, Backend: backend, Unified: unified, FreeBytes: gib(freeGiB), TotalBytes: gib(freeGiB)}, ""}
}

func pack(backend string, devices ...device) listing {
	return listing{CPU: "a CPU", Backends: []string{backend}, Devices: devices}
}

func TestSurvey(t *testing.T) {
	rtx, rx := sensed(1, "NVIDIA", "NVIDIA GeForce RTX 5070", 1, 12), sensed(3, "AMD", "AMD Radeon RX 6800M", 2, 12)
	twin := sensed(4, "AMD", rx.Name, 0, 12)
	apu := pack("Vulkan", offer("Vulkan", "0000:c4:00.0", "AMD Radeon Graphics (RADV GFX1150)", 31))
	for name, c := range map[string]struct {
		pc    readings
		found listing
		want  []string // the start of each card's line
	}{
		"before any pack": {pcWith(80, rx, driverless(rtx), radeon890M(0)), listing{},
			[]string{"0000:03:00.0 AMD 10 usable", "0000:01:00.0 NVIDIA 0 Install the vendor's driver.", "0000:c4:00.0 AMD 46.25 usable"}},
		"Vulkan calls all memory free": {pcWith(80, rx), pack("Vulkan", offer("Vulkan", rx.PCI, "RADV NAVI22", 12)), []string{"0000:03:00.0 AMD 10 usable"}},
		"Windows grants less than is free": {pcWith(80, budgeted(rtx, 0.5, 9)), pack("CUDA", offer("CUDA", rtx.PCI, rtx.Name, 11)),
			[]string{"0000:01:00.0 NVIDIA 8.5 usable"}},
		"a driver without addresses": {pcWith(80, budgeted(rx, 0, 11)), pack("Vulkan", offer("Vulkan", rx.Name, rx.Name, 11.5)),
			[]string{"0000:03:00.0 AMD 11 usable"}},
		"and with another name": {pcWith(80, radeon890M(0)), pack("Vulkan", offer("Vulkan", "AMD Radeon(TM) Graphics", "AMD Radeon(TM) Graphics", 31)),
			[]string{"0000:c4:00.0 AMD 46.25 usable"}},
		"twins without addresses": {pcWith(80, rx, twin), pack("Vulkan", offer("Vulkan", rx.Name, rx.Name, 9), offer("Vulkan", rx.Name+" #2", rx.Name, 11)),
			[]string{"AMD Radeon RX 6800M AMD 9 usable", "AMD Radeon RX 6800M #2 AMD 11 usable"}},
		"ggml's order does not count": {pcWith(80, rx, twin), pack("Vulkan", offer("Vulkan", twin.PCI, rx.Name, 11), offer("Vulkan", rx.PCI, rx.Name, 9)),
			[]string{"0000:03:00.0 AMD 9 usable", "0000:04:00.0 AMD 11 usable"}},
		"an APU has its GTT":            {pcWith(80, radeon890M(0)), apu, []string{"0000:c4:00.0 AMD 46.25 usable"}},
		"an APU beside another program": {pcWith(50, radeon890M(30)), apu, []string{"0000:c4:00.0 AMD 16.25 usable"}},
		"an APU in a container":         {pcWith(20, radeon890M(0)), apu, []string{"0000:c4:00.0 AMD 20.25 usable"}},
		"an APU on Windows":             {pcWith(80, budgeted(radeon890M(0), 1, 40)), apu, []string{"0000:c4:00.0 AMD 39 usable"}},
		"an APU that only ggml sees":    {pcWith(20), apu, []string{"0000:c4:00.0 AMD 20 usable"}},
		"another make's pack": {pcWith(80, rtx, rx), pack("CUDA", offer("CUDA", rtx.PCI, rtx.Name, 10.5)),
			[]string{"0000:01:00.0 NVIDIA 10.5 usable", "0000:03:00.0 AMD 10 The CUDA runtime does not offer this card."}},
		"no Vulkan driver": {pcWith(80, rx), pack("Vulkan"), []string{"0000:03:00.0 AMD 10 No Vulkan driver offers"}},
		"the CPU's pack":   {pcWith(80, rx), listing{CPU: "a CPU"}, []string{"0000:03:00.0 AMD 10 The installed runtime is for the CPU only."}},
		"a missing library": {pcWith(80, rtx), listing{CPU: "a CPU", Problems: []string{"It lacks libcublas.so.13."}},
			[]string{"0000:01:00.0 NVIDIA 11 It lacks libcublas.so.13."}},
	} {
		dir := map[bool]string{true: "pack"}[c.found.CPU != ""]
		var got []string
		for _, card := range c.pc.survey(dir, c.found).Cards {
			got = append(got, fmt.Sprint(card.Key, " ", card.Vendor, " ", float64(card.FreeBytes)/units.GiB, " ", card.Problem, map[bool]string{true: "usable"}[card.Usable]))
		}
		if !slices.EqualFunc(got, c.want, strings.HasPrefix) {
			t.Errorf("%s:\ngot  %q\nwant %q", name, got, c.want)
		}
	}
}

func TestOnlyTheCarveOutIsNotRAM(t *testing.T) {
	got := pcWith(80, radeon890M(0)).survey("", listing{}).Machine().Cards
	if len(got) != 1 || !got[0].Unified || got[0].OwnBytes != gib(0.25) {
		t.Errorf("got %+v, want a unified card with a quarter GiB of its own", got)
	}
}

func TestResolve(t *testing.T) {
	s := pcWith(80, sensed(3, "AMD", "AMD Radeon AI PRO R9700", 0, 32), sensed(0x0a, "AMD", "AMD Radeon RX 9070 XT", 1, 16),
		driverless(sensed(0x0b, "NVIDIA", "NVIDIA GeForce RTX 5070", 0, 0))).survey("", listing{})
	for wanted, want := range map[string]string{
		"1, 0": "0000:0a:00.0 0000:03:00.0", "0A:00.0": "0000:0a:00.0", "0000:0A:00.0": "0000:0a:00.0", "9070,r9700": "0000:0a:00.0 0000:03:00.0",
		"all":                       "0000:03:00.0 0000:0a:00.0",
		"0000:03:00.0,0000:09:00.0": "0000:03:00.0 0000:09:00.0", // the planner says that it is gone
	} {
		if got, err := s.Resolve(strings.Split(wanted, ",")); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q: got %q, %v; want %s", wanted, got, err, want)
		}
	}
	for wanted, want := range map[string]string{
		"3": "Choose by number: 0 (AMD Radeon AI PRO R9700), 1 (", "-1": "no card", "": "no card", "arc": "no card",
		"radeon": "could mean 2 cards", "0,r9700": "named twice", "2": "not usable. Install the vendor's driver.",
	} {
		_, err := s.Resolve(strings.Split(wanted, ","))
		if _, isFault := errors.AsType[*fault.Error](err); !isFault || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want a fault with %q", wanted, err, want)
		}
	}
}

func TestPacks(t *testing.T) {
	rtx, rx, arc := sensed(1, "NVIDIA", "RTX", 0, 12), sensed(3, "AMD", "RX", 0, 12), sensed(5, "Intel", "Arc", 0, 32)
	for name, c := range map[string]struct {
		pc   readings
		keys []string
		want string
	}{
		"NVIDIA":                         {pcWith(8, rtx), nil, "cuda vulkan cpu"},
		"NVIDIA beside an iGPU":          {pcWith(8, rtx, radeon890M(0)), nil, "cuda vulkan cpu"},
		"both by choice":                 {pcWith(8, rtx, radeon890M(0)), []string{rtx.PCI, "0000:c4:00.0"}, "vulkan cpu"},
		"two makes":                      {pcWith(8, rtx, rx), nil, "vulkan cpu"},
		"one of them by choice":          {pcWith(8, rtx, rx), []string{rtx.PCI}, "cuda vulkan cpu"},
		"one of them without its driver": {pcWith(8, driverless(rtx), rx), nil, "vulkan rocm cpu"},
		"an iGPU alone":                  {pcWith(8, radeon890M(0)), nil, "vulkan rocm cpu"},
		"Intel":                          {pcWith(8, arc), nil, "vulkan sycl cpu"},
		"no card":                        {pcWith(8), nil, "vulkan cpu"},
	} {
		var got []string
		for _, p := range c.pc.survey("", listing{}).Packs(c.keys...) {
			if got = append(got, p.Backend); p.Reason == "" {
				t.Errorf("%s: %s has no reason", name, p.Backend)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %s", name, got, c.want)
		}
	}
}
