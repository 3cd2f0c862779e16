package pdh

import (
	"testing"

	"shale/telemetry/internal/layout"
)

func TestLayouts(t *testing.T) {
	layout.Check(t, [][2]string{
		{layout.Of[item](), "24: name@0 status@8 value@16"},
	})
}
