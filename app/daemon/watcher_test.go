package daemon

import (
	"testing"

	"shale/app/watch"
	"shale/installer/settings"
	"shale/internal/options"
)

func TestSaferFlagsGiveSoundSettings(t *testing.T) {
	stored := settings.Default()
	stored.Pack, stored.Engine.Cards, stored.Engine.Vision = "cuda", []string{"0", "1"}, options.VisionGPU
	for _, flags := range []settings.Overrides{nil, {"engine.gpus": "0,1", "engine.split": "3,4", "engine.vision": "gpu", "engine.vision_gpu": "1"}} {
		if got := stored.With("", safer(flags, watch.Vulkan)); got.Pack != "vulkan" || len(got.Engine.Cards) != 2 {
			t.Errorf("%v: got %+v, want both cards on Vulkan", flags, got)
		}
		got := stored.With("", safer(flags, watch.CPU))
		if e := got.Engine; got.Validate() != nil || !e.CPUOnly || e.Cards != nil || e.Split != nil || e.Vision != options.VisionCPU {
			t.Errorf("%v: got %+v, want nothing on a card", flags, got)
		}
	}
}
