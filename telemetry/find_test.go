package telemetry

import "testing"

func TestFind(t *testing.T) {
	s := Snapshot{Cards: []Card{
		{PCI: "0000:03:00.0", Name: "AMD Radeon RX 9070"},
		{PCI: "0000:0a:00.0", Name: "AMD Radeon RX 9070 XT"},
		{PCI: "0000:41:00.0", Name: "NVIDIA GeForce RTX 3090"},
		{PCI: "0000:42:00.0", Name: "NVIDIA GeForce RTX 3090"},
		{},
	}}
	for _, c := range []struct {
		why, pci, name string
		want           int
	}{
		{"the address goes first", "0000:0A:00.0", "AMD Radeon RX 9070", 1},
		{"a twin by its address", "0000:42:00.0", "NVIDIA GeForce RTX 3090", 3},
		{"twins without an address", "", "NVIDIA GeForce RTX 3090", -1},
		{"a name that begins another", "", "AMD Radeon RX 9070", 0},
		{"Mesa's remark", "", "AMD Radeon RX 9070 XT (RADV GFX1201)", 1},
		{"an address that no reader has", "5b1e:00:00.0", "AMD Radeon RX 9070 XT", 1},
		{"a software device", "", "llvmpipe (LLVM 15.0.6, 256 bits)", -1},
		{"the CPU", "", "", -1},
	} {
		if got := s.Find(c.pci, c.name); got != c.want {
			t.Errorf("%s: got %d, want %d", c.why, got, c.want)
		}
	}
}
