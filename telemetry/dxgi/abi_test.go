package dxgi

import (
	"testing"

	"shale/telemetry/internal/layout"
)

func TestLayouts(t *testing.T) {
	layout.Check(t, [][2]string{
		{layout.Of[description](), "312: name@0 vendor@256 vramBytes@272 sharedBytes@288 luid@296 flags@304"},
		{layout.Of[memoryInfo](), "32: budgetBytes@0 usedBytes@8"},
		{layout.Of[kernelAdapter](), "12: luid@0 handle@8"},
		{layout.Of[kernelQuery](), "24: handle@0 kind@4 data@8 size@16"},
	})
}
