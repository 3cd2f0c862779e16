package sysman

import (
	"testing"

	"shale/telemetry/internal/layout"
)

func TestLayouts(t *testing.T) {
	layout.Check(t, [][2]string{
		{layout.Of[header](), "16: tag@0 next@8"},
		{layout.Of[deviceInfo](), "776: core@16 kind@32 vendor@36 flags@44 name@128 model@580"},
		{layout.Of[pciInfo](), "56: domain@16 bus@20 device@24 function@28 generation@32 width@36"},
		{layout.Of[pciState](), "48: generation@32 width@36"},
		{layout.Of[memoryInfo](), "48: location@28 sizeBytes@32"},
		{layout.Of[memoryState](), "40: freeBytes@24 sizeBytes@32"},
		{layout.Of[engineInfo](), "32: kind@16"},
		{layout.Of[counter](), "16: count@0 microseconds@8"},
		{layout.Of[thermometerInfo](), "48: kind@16"},
		{layout.Of[powerInfo](), "40: onSubdevice@16"},
		{layout.Of[powerExtension](), "32: domain@16 defaultLimit@24"},
		{layout.Of[powerLimit](), "48: level@16 unit@24 enabled@29 limit@40"},
	})
}
