package hardware

import (
	"slices"
	"strings"
	"testing"

	"shale/engine/plan"
	"shale/telemetry"
)

func TestFencesWithoutADriverToAsk(t *testing.T) {
	pair := func(vendor string) []telemetry.Card {
		return []telemetry.Card{sensed(1, vendor, "a", 0, 12), sensed(2, vendor, "b", 0, 12)}
	}
	mixed := []telemetry.Card{sensed(1, "NVIDIA", "a", 0, 12), sensed(2, "AMD", "b", 0, 12)}
	for _, c := range []struct {
		cards             []telemetry.Card
		variables, fenced string
	}{
		{pair("NVIDIA"), "", ""},
		{pair("NVIDIA"), "CUDA_VISIBLE_DEVICES=1", "a"},
		{pair("NVIDIA"), `CUDA_VISIBLE_DEVICES="1,0"`, ""},
		{pair("NVIDIA"), "CUDA_VISIBLE_DEVICES=", "ab"},
		{pair("NVIDIA"), "CUDA_VISIBLE_DEVICES=0,-1,1", "b"},
		{pair("NVIDIA"), "CUDA_VISIBLE_DEVICES=GPU-8932f937", ""},
		{pair("NVIDIA"), "HIP_VISIBLE_DEVICES=-1", ""},
		{pair("AMD"), "HIP_VISIBLE_DEVICES=0 CUDA_VISIBLE_DEVICES=1", "b"},
		{pair("AMD"), "HIP_VISIBLE_DEVICES= CUDA_VISIBLE_DEVICES=1", "a"},
		{pair("AMD"), "ROCR_VISIBLE_DEVICES=1 HIP_VISIBLE_DEVICES=0", "a"},
		{mixed, "CUDA_VISIBLE_DEVICES=-1", "a"},
		{pair("Intel"), "ZE_AFFINITY_MASK=1.0", "a"},
		{pair("Intel"), "ONEAPI_DEVICE_SELECTOR=level_zero:0", "b"},
		{pair("Intel"), "ONEAPI_DEVICE_SELECTOR=level_zero:gpu", ""},
		{pair("Intel"), "ONEAPI_DEVICE_SELECTOR=!level_zero:0", "a"},
		{pair("Intel"), "ONEAPI_DEVICE_SELECTOR=*:*;!opencl:*", ""},
		{pair("Intel"), "ONEAPI_DEVICE_SELECTOR=opencl:cpu", "ab"},
	} {
		f := fence{map[string]string{}, func(string) []string { return nil }}
		for assignment := range strings.FieldsSeq(c.variables) {
			name, value, _ := strings.Cut(assignment, "=")
			f.variables[name] = value
		}
		pc := pcWith(8, c.cards...)
		pc.fenced = f.fenced(pc.Cards)
		s := pc.survey("", listing{})
		var got string
		for _, card := range s.Machine().Cards {
			if card.FencedBy != "" {
				got += card.Name
			}
		}
		if keys, err := s.Resolve([]string{"1"}); got != c.fenced || err != nil || keys[0] != c.cards[1].PCI {
			t.Errorf("%s: %q is fenced off and card 1 is %q (%v), want %q and no new numbers", c.variables, got, keys, err, c.fenced)
		}
	}
}

func TestTheSharedPoolReachesThePlanner(t *testing.T) {
	linux := sensed(3, "AMD", "RX", 0, 16)
	linux.GTTUsedBytes, linux.GTTTotalBytes = known(1), known(32)
	windows := linux
	windows.GTTBudgetUsedBytes, windows.GTTBudgetBytes = known(0.5), known(30)
	for _, c := range []struct {
		card telemetry.Card
		want plan.Pool
	}{
		{linux, plan.Pool{FreeBytes: gib(31), TotalBytes: gib(32)}},
		{windows, plan.Pool{FreeBytes: gib(29.5), TotalBytes: gib(30)}},
		{sensed(1, "NVIDIA", "RTX", 0, 12), plan.Pool{}},
	} {
		if got := pcWith(56, c.card).survey("", listing{}).Machine().Cards[0].Shared; got != c.want {
			t.Errorf("got %+v, want %+v", got, c.want)
		}
	}
}

func TestVulkanDevicesAreFoundAmongTheLoaders(t *testing.T) {
	for _, c := range []struct{ offered, all, want string }{
		{"igpu,card", "llvmpipe,igpu,card", "1,2"},
		{"twin,igpu,twin", "twin,igpu,dozen,twin", "0,1,3"},
		{"igpu,card", "igpu,card,igpu,card", "0,1"},
		{"twin,twin", "twin,twin,twin,twin", ","},
		{"igpu,card", "", ","},
	} {
		if got := findInOrder(strings.Split(c.offered, ","), strings.Split(c.all, ",")); !slices.Equal(got, strings.Split(c.want, ",")) {
			t.Errorf("%s in %s: got %q, want %s", c.offered, c.all, got, c.want)
		}
	}
}
