package telemetry

import "testing"

func TestPCWhoseBridgesHaveNoLinks(t *testing.T) {
	f := loadFakes(t)
	f.set(muteBridges, 1)
	wantCards(t, after(f.sampler(t, "adl", "dxgi", "pdh", "pcie"), 2), pcR9700, pcRX9070)
}

func TestPCWalksEnginesOnlyUntilADLHasAnswered(t *testing.T) {
	f := loadFakes(t)
	wantCards(t, after(f.sampler(t, "adl", "dxgi", "pdh", "pcie"), 10), pcR9700, pcRX9070)
	if got := f.get(engineWalks); got != 3 {
		t.Errorf("%d walks, want one for each of the 3 GPUs", got)
	}
}

func TestPCWithoutADL(t *testing.T) {
	const (
		r9700  = "0000:03:00.0 AMD Radeon AI PRO R9700 [dxgi pdh pcie] 85% 29/32GiB ?C ?/?W; slot Gen5 x4, now Gen5 x4, card Gen5 x16; GTT 2/48; budget 31; hint"
		rx9070 = "0000:07:00.0 AMD Radeon RX 9070 XT [dxgi pdh pcie] 2% 1/16GiB ?C ?/?W; slot Gen5 x8, now Gen5 x8, card Gen5 x16; GTT ?/48; budget 15; hint"
		igpu   = "0000:0e:00.0 AMD Radeon(TM) Graphics [dxgi pdh pcie] ?% ?/2GiB ?C ?/?W; GTT 5/48; budget 1; integrated"
	)
	f := loadFakes(t)
	s := f.sampler(t, "dxgi", "pdh", "pcie")
	s.inUse = func() []string { return []string{"0000:0E:00.0"} }
	wantCards(t, after(s, 2), r9700, rx9070, igpu)
	f.set(lostBus, 3)
	rescan(s)
	wantCards(t, after(s, 1), "0000:03:00.0 AMD Radeon AI PRO R9700 [] ?% ?/?GiB ?C ?/?W; "+vanished, rx9070, igpu)
	f.set(lostBus, 0)
	rescan(s)
	wantCards(t, after(s, 2), r9700, rx9070, igpu)
}

func TestPCNamesItsDriver(t *testing.T) {
	if got := after(loadFakes(t).sampler(t, "dxgi"), 1)[0].Driver; got != "32.0.21025.1019" {
		t.Errorf("the driver is %q", got)
	}
}

func TestPCHasABudgetOfSharedMemory(t *testing.T) {
	if c := after(loadFakes(t).sampler(t, "dxgi"), 1)[0]; c.GTTBudgetBytes != Known[int64](47<<30) || c.GTTBudgetUsedBytes != Known[int64](1<<30) {
		t.Errorf("%v of %v bytes are used, want 1 of 47 GiB", c.GTTBudgetUsedBytes, c.GTTBudgetBytes)
	}
}

func TestPCWithoutBudgetOrCounters(t *testing.T) {
	f := loadFakes(t)
	f.set(oldDriver, 1)
	wantCards(t, after(f.sampler(t, "dxgi", "pdh"), 2)[:1], "0000:03:00.0 AMD Radeon AI PRO R9700 [dxgi pdh] ?% ?/32GiB ?C ?/?W; GTT ?/48")
}

func TestPCInAnotherDomain(t *testing.T) {
	f := loadFakes(t)
	f.set(domainNumber, 1)
	wantCards(t, after(f.sampler(t, "adl", "dxgi", "pdh", "pcie"), 2), "0001"+pcR9700[4:], "0001"+pcRX9070[4:])
}
