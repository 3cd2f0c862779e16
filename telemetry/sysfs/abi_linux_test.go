package sysfs

import (
	"testing"

	"shale/telemetry/internal/layout"
)

func TestLayouts(t *testing.T) {
	layout.Check(t, [][2]string{
		{layout.Of[xeQuery](), "40: query@8 size@12 data@16"},
	})
}
