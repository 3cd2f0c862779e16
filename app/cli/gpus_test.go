package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shale/internal/units"
	"shale/telemetry"
)

func twoCards() telemetry.Snapshot {
	mode := func(generation, width int) telemetry.LinkMode {
		return telemetry.LinkMode{Generation: telemetry.Known(generation), Width: telemetry.Known(width)}
	}
	return telemetry.Snapshot{Cards: []telemetry.Card{
		{
			PCI: "0000:03:00.0", Name: "RX 9070 XT", Readers: []string{"sysfs", "pcie"}, LoadPercent: telemetry.Known(0.0),
			VRAMUsedBytes: telemetry.Known[int64](units.GiB), VRAMTotalBytes: telemetry.Known[int64](16 * units.GiB),
			TemperatureCelsius: telemetry.Known(52.0), PowerWatts: telemetry.Known(14.2), PowerLimitWatts: telemetry.Known(304.0),
			Link: telemetry.Link{Slot: mode(5, 8), Now: mode(1, 8), Hint: "A slow slot."},
		},
		{PCI: "0000:0e:00.0", Name: "890M", Integrated: true, GTTTotalBytes: telemetry.Known[int64](8 * units.GiB), Problem: "It hangs."},
	}}
}

func TestGPUsText(t *testing.T) {
	const want = `GPU 0: RX 9070 XT
  Address      0000:03:00.0
  Load         0%
  VRAM         1.0 GiB of 16.0 GiB
  Temperature  52 °C
  Power        14 W of 304 W
  PCIe         Gen5 x8 (now Gen1 x8)
  Read by      sysfs, pcie
  Hint         A slow slot.

GPU 1: 890M
  Address      0000:0e:00.0
  Load         unknown
  VRAM         unknown
  Shared RAM   unknown of 8.0 GiB
  Temperature  unknown
  Power        unknown
  PCIe         none (integrated)
  Problem      It hangs.

Host
`
	var two, none strings.Builder
	if printMachine(&two, twoCards()); !strings.HasPrefix(two.String(), want) {
		t.Errorf("got\n%s\nwant\n%s", &two, want)
	}
	if printMachine(&none, telemetry.Snapshot{}); !strings.Contains(none.String(), "No graphics card was found. Shale looked at "+telemetry.Sought()) {
		t.Errorf("got\n%s\nwant what was looked for", &none)
	}
}

func TestGPUsNeedsNoRuntimeOrHome(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SHALE_HOME", filepath.Join(file, "home"))
	t.Setenv("SHALE_RUNTIME", file)
	var stdout, stderr strings.Builder
	code := Main([]string{"gpus", "--json"}, nil, &stdout, &stderr)
	var got machineReport
	if err := json.Unmarshal([]byte(stdout.String()), &got); code != 0 || err != nil || got.GPUs == nil || !got.Host.RAMTotalBytes.Known {
		t.Errorf("got exit %d, %s%s; want a list of cards and the RAM", code, &stdout, &stderr)
	}
}
