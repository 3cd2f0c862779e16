package compute

import (
	"testing"

	"shale/telemetry/internal/layout"
)

func TestLayouts(t *testing.T) {
	layout.Check(t, [][2]string{
		{layout.Of[applicationInfo](), "48: apiVersion@44"},
		{layout.Of[instanceInfo](), "64: kind@0 application@24"},
		{layout.Of[deviceProperties](), "824: name@20"},
	})
}
