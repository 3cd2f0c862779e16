package pcie

import (
	"testing"

	"shale/telemetry/internal/layout"
)

func TestLayouts(t *testing.T) {
	layout.Check(t, [][2]string{
		{layout.Of[propertyKey](), "20: set@0 id@16"},
	})
}
