package hardware

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shale/engine/enginetest"
	"shale/engine/ggml"
	"shale/engine/runner"
)

// fakeVulkan gives the PC a software device, an integrated GPU and a discrete one.
func fakeVulkan(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	var drivers []string
	for _, device := range []struct {
		name string
		kind int
	}{{"discrete", 2}, {"integrated", 1}, {"software", 4}} {
		path := filepath.Join(dir, device.name)
		compile(t, "-o", path+".so", "testdata/card.c", fmt.Sprintf("-DNAME=%q", device.name), fmt.Sprint("-DTYPE=", device.kind))
		manifest := fmt.Sprintf(`{"file_format_version": "1.0.0", "ICD": {"api_version": "1.3.0", "library_path": %q}}`, path+".so")
		if err := os.WriteFile(path+".json", []byte(manifest), 0o600); err != nil {
			t.Fatal(err)
		}
		drivers = append(drivers, path+".json")
	}
	t.Setenv("VK_DRIVER_FILES", strings.Join(drivers, ":"))
	t.Setenv("VK_LOADER_DISABLE_SELECT", "1")
	t.Setenv("NODEVICE_SELECT", "1")
	t.Setenv(vulkanDevices, "")
	t.Setenv(ggml.VulkanDevices, "")
}

// No other test of this package opens the runtime in its own process.
func TestMemoryIsPinnedForTheChosenCard(t *testing.T) {
	runtime := enginetest.Runtime(t)
	fakeVulkan(t)
	s := Find(t.Context(), runtime)
	cards := slices.DeleteFunc(slices.Clone(s.Cards), func(c Card) bool { return !c.Usable })
	if len(cards) == 0 && os.Getenv("CI") == "" {
		t.Skip("Mesa's software Vulkan driver is not installed")
	}
	if len(cards) != 2 || cards[1].device != "Vulkan1" {
		t.Fatalf("got %+v, want two cards in ggml's order", s)
	}
	s.PinFor(cards[1].Key)
	var got []string
	for _, c := range runner.Cards(enginetest.Library(t)) {
		got = append(got, fmt.Sprintf("%s is %s, pins: %t", c.Key, c.Device.Name, !c.CannotPin))
	}
	if want := []string{cards[0].Key + " is Vulkan1, pins: false", cards[1].Key + " is Vulkan0, pins: true"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheDriverSaysWhichCardANumberMeans(t *testing.T) {
	dir := t.TempDir()
	compile(t, "-o", filepath.Join(dir, "libcuda.so.1"), "testdata/cuda.c")
	t.Setenv("LD_LIBRARY_PATH", dir)
	slow, fast := sensed(1, "NVIDIA", "RTX 3060", 0, 12), sensed(0x0a, "NVIDIA", "RTX 5090", 0, 32)
	for _, c := range []struct{ visible, order, fenced string }{
		{"0", "", slow.PCI}, {"0", "PCI_BUS_ID", fast.PCI}, {"GPU-fa57", "", slow.PCI},
	} {
		t.Setenv(hiddenVariables, "")
		t.Setenv(cudaDevices, c.visible)
		t.Setenv("CUDA_DEVICE_ORDER", c.order)
		ShowAllCards()
		pc := pcWith(8, slow, fast)
		got := fence{hidden(), func(vendor string) []string { return askDriver(t.Context(), vendor) }}.fenced(pc.Cards)
		if len(got) != 1 || got[c.fenced] != cudaDevices {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
