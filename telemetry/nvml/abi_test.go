package nvml

import (
	"testing"

	"shale/telemetry/internal/layout"
)

func TestLayouts(t *testing.T) {
	layout.Check(t, [][2]string{
		{layout.Of[pciInfo](), "68: domain@16 bus@20 device@24 busID@36"},
		{layout.Of[utilization](), "8: gpu@0"},
		{layout.Of[memory](), "24: total@0 used@16"},
		{layout.Of[memory2](), "40: version@0 total@8 used@32"},
		{layout.Of[temperature](), "12: version@0 sensor@4 celsius@8"},
	})
}
