package telemetry

import (
	"context"
	"runtime"
	"testing"
	"time"
)

const (
	vanished = "The card has vanished: it was unplugged, or its driver stopped"

	idleRTX     = "0000:2a:00.0 NVIDIA GeForce RTX 5070 [nvml] 0% 3/12GiB 61C 31.5/250W; slot Gen5 x16, now Gen1 x16, card Gen5 x16"
	idleTwinRTX = "0000:2b:00.0 NVIDIA GeForce RTX 5070 [nvml] 0% 3/12GiB 48C ?/250W; slot Gen5 x16, now Gen1 x4, card Gen5 x16"
	adlR9700    = "0000:03:00.0 AMD Radeon AI PRO R9700 [adl] 96% 29.3/32GiB 71C 287/?W; slot Gen5 x4, now Gen5 x4, card x16"
	adlRX9070   = "0000:07:00.0 AMD Radeon RX 9070 XT [adl] 0% 1.17/16GiB 52C 14/?W; slot Gen5 x8, now Gen1 x8, card x16"
)

func TestVendorNVML(t *testing.T) {
	f := loadFakes(t)
	s := f.sampler(t, "nvml")
	cards := after(s, 1)
	wantCards(t, cards, idleRTX, idleTwinRTX)
	if got := cards[0].Driver; got != "580.95.05" {
		t.Errorf("the driver is %q", got)
	}
	if got := cards[0].Capability; got != 120 {
		t.Errorf("the compute capability is %d, want 120", got)
	}
	if l := cards[0].Link; l.ReceiveBytesPerS != Known(2000*1024.0) || l.SendBytesPerS != Known(100*1024.0) {
		t.Errorf("traffic is %v in and %v out, want 2000 and 100 KiB/s", l.ReceiveBytesPerS, l.SendBytesPerS)
	}

	f.set(lostBus, 0x2b)
	wantCards(t, after(s, 1), idleRTX, "0000:2b:00.0 NVIDIA GeForce RTX 5070 [] ?% ?/?GiB ?C ?/?W; "+vanished)
	f.set(lostBus, 0)
	rescan(s)
	wantCards(t, after(s, 1), idleRTX, idleTwinRTX)

	f.set(busy, 1)
	f.set(oldDriver, 1)
	wantCards(t, after(s, busySamples),
		"0000:2a:00.0 NVIDIA GeForce RTX 5070 [nvml] 97% 4/12GiB 60C 31.5/250W; slot Gen5 x16, now Gen5 x16, card Gen5 x16",
		"0000:2b:00.0 NVIDIA GeForce RTX 5070 [nvml] 97% 4/12GiB 60C ?/250W; slot Gen5 x4, now Gen5 x4, card Gen5 x16; hint")
}

func TestVendorSysman(t *testing.T) {
	const b70 = "0000:33:00.0 Intel(R) Arc(TM) Pro B70 Graphics "
	f := loadFakes(t)
	s := f.sampler(t, "sysman")
	wantCards(t, after(s, 1), b70+"[sysman] ?% 20/32GiB 64.5C ?/230W; slot unknown, now Gen4 x16, card Gen5 x16")
	wantCards(t, after(s, 1), b70+"[sysman] 75% 20/32GiB 64.5C 180/230W; slot unknown, now Gen4 x16, card Gen5 x16")
	f.set(lostBus, 0x33)
	wantCards(t, after(s, 1), b70+"[] ?% ?/?GiB ?C ?/?W; "+vanished)

	f.set(lostBus, 0)
	f.set(oldDriver, 1)
	t.Setenv("ZES_ENABLE_SYSMAN", "1")
	rescan(s)
	wantCards(t, after(s, 2), b70+"[sysman] 75% ?/32GiB 64.5C 180/230W; slot unknown, now unknown, card Gen5 x16")
	if got := f.get(legacyInits); got != 1 {
		t.Errorf("%d legacy initialisations, want 1", got)
	}
}

func TestVendorADL(t *testing.T) {
	f := loadFakes(t)
	s := f.sampler(t, "adl")
	if got := after(s, 1)[0].TemperatureCelsius; got != Known(70.0) {
		t.Errorf("before the log's first entry the temperature is %v, want the query's 70", got)
	}
	wantCards(t, after(s, 1), adlR9700, adlRX9070)

	s.inUse = func() []string { return []string{"AMD Radeon(TM) Graphics"} }
	wantCards(t, after(s, 1), adlR9700, adlRX9070, "0000:0e:00.0 AMD Radeon(TM) Graphics [adl] 3% 0.293/2GiB 44C 21/?W; integrated")
	s.inUse = nil

	f.set(frozen, 1)
	before := f.get(opened)
	for range 3 {
		if c := after(s, 3)[0]; c.LoadPercent.Known || c.PowerWatts.Known || !c.VRAMUsedBytes.Known {
			t.Errorf("with a frozen log: %s; want only memory", line(c))
		}
	}
	if f.get(opened) == before {
		t.Error("the frozen log was not restarted")
	}
	f.set(frozen, 0)
	wantCards(t, after(s, 2), adlR9700, adlRX9070)

	f.set(lostBus, 3)
	wantCards(t, after(s, 1), "0000:03:00.0 AMD Radeon AI PRO R9700 [] ?% ?/?GiB ?C ?/?W; "+vanished, adlRX9070)
	f.set(lostBus, 0)
	rescan(s)
	wantCards(t, after(s, 2), adlR9700, adlRX9070)
}

func TestVendorADLLogDoesNotStart(t *testing.T) {
	f := loadFakes(t)
	f.set(startFails, 1)
	if c := after(f.sampler(t, "adl"), 2)[0]; c.TemperatureCelsius != Known(70.0) || f.get(handles) != 1 {
		t.Errorf("%s with %d handles, want the query's 70C and only the context", line(c), f.get(handles))
	}
}

// ADL's calls take turns, so a call that hangs must not keep the other card waiting for its turn.
func TestVendorADLHangSparesTheOtherCard(t *testing.T) {
	f := loadFakes(t)
	s := f.sampler(t, "adl")
	after(s, 2)
	f.set(hangingBus, 3)
	defer f.set(hangingBus, 0)
	s.round(context.Background(), patience)
	for f.get(hanging) == 0 {
		runtime.Gosched()
	}
	s.sources[0].feeds["0000:03:00.0"].read.began = time.Now().Add(-hangAfter)
	cards := after(s, 1)
	if cards[0].Problem == "" || cards[1].Problem != "" || cards[1].PowerWatts != Known(14.0) {
		t.Errorf("got\n%s\n%s\nwant a problem on the first and 14 W on the second", line(cards[0]), line(cards[1]))
	}
}

func TestVendorRoundsLeaveNothingBehind(t *testing.T) {
	const rounds = 1000
	f := loadFakes(t)
	names, wantHeld := []string{"nvml", "adl", "sysman"}, 8
	if runtime.GOOS == "windows" {
		names, wantHeld = append(names, "dxgi", "pdh", "pcie"), 19
	}
	goroutines := runtime.NumGoroutine()
	for round := range rounds {
		s := newSampler(Options{}, only(windowsReaders(f.load), names...), nil)
		cards, held := after(s, 1), f.get(handles)
		s.close()
		if len(cards) != 5 || held != wantHeld || f.get(handles) != 0 {
			t.Fatalf("round %d: %d cards, %d handles while open and %d after; want 5, %d and 0",
				round, len(cards), held, f.get(handles), wantHeld)
		}
	}
	wantGoroutines(t, goroutines)
	t.Logf("%d rounds took and gave back %d handles", rounds, f.get(opened))
}

// wantGoroutines allows for goroutines that have delivered their result and are about to end.
func wantGoroutines(t *testing.T, want int) {
	t.Helper()
	for deadline := time.Now().Add(5 * time.Second); runtime.NumGoroutine() > want; runtime.Gosched() {
		if time.Now().After(deadline) {
			t.Fatalf("%d goroutines, want %d", runtime.NumGoroutine(), want)
		}
	}
}
