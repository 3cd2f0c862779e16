package adl

import (
	"testing"

	"shale/telemetry/internal/layout"
)

func TestLayouts(t *testing.T) {
	layout.Check(t, [][2]string{
		{layout.Of[adapterInfo](), "1572: size@0 index@4 bus@264 device@268 function@272 vendor@276 name@280"},
		{layout.Of[memoryInfo](), "296: sizeBytes@0"},
		{layout.Of[chipsetInfo](), "24: speedType@4 maxLanes@8 lanes@12"},
		{layout.Of[sensorList](), "576: ids@0 sampleRateMs@512"},
		{layout.Of[startOutput](), "64: log@0"},
		{layout.Of[logData](), "3088: updated@8 values@16"},
		{layout.Of[queryOutput](), "2052: size@0 sensors@4"},
	})
}
