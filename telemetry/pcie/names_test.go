package pcie

import (
	"math/rand/v2"
	"strings"
	"testing"
)

const pciList = "1002  AMD\n\t7550  Navi 48 [Radeon RX 9070]\n\t\t1da2 2f04  Board\n# comment\n\t7551  Navi 48\n10de  NVIDIA\n\t2f04  GB205 [GeForce RTX 5070]\n"

func TestPCIList(t *testing.T) {
	for m, want := range map[model]string{
		{0x1002, 0x7550, 0}: "Radeon RX 9070", {0x1002, 0x7551, 0}: "Navi 48", {0x10de, 0x2f04, 0}: "GeForce RTX 5070",
		{0x1002, 0x2f04, 0}: "", {0x8086, 0x7550, 0}: "",
	} {
		for _, list := range []string{pciList, strings.ReplaceAll(pciList, "\n", "\r\n")} {
			if got := m.inPCIList(list); got != want {
				t.Errorf("%x: got %q, want %q", m, got, want)
			}
		}
	}
}

func TestDamagedListsGiveOneLineOfTheListAtMost(t *testing.T) {
	random, m := rand.New(rand.NewPCG(1, 2)), model{0x1002, 0x7550, 0xc0}
	for range 2000 {
		list := []byte(pciList + "7550,\tC0,\tAMD Radeon RX 9070 XT\n")
		list[random.IntN(len(list))] = "\n\t[], #"[random.IntN(7)]
		text := string(list[:random.IntN(len(list)+1)])
		for _, name := range []string{m.inPCIList(text), m.inAMDList(text)} {
			if !strings.Contains(text, name) || strings.Contains(name, "\n") {
				t.Fatalf("%q gave %q", text, name)
			}
		}
	}
}

func TestGeneration(t *testing.T) {
	for speed, want := range map[string]int{"2.5 GT/s PCIe": 1, "8 GT/s": 3, "32.0 GT/s PCIe": 5, "64.0 GT/s PCIe": 6, "Unknown": 0, "": 0} {
		if got := generation(speed); got != want {
			t.Errorf("generation(%q) = %d, want %d", speed, got, want)
		}
	}
}
