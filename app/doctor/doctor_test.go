package doctor

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"

	"shale/app/hardware"
	"shale/engine/plan"
	"shale/engine/probe"
	"shale/installer/settings"
	"shale/internal/options"
	"shale/internal/units"
	"shale/telemetry"
)

func rtx(backend string) hardware.Card {
	c := hardware.Card{Card: plan.Card{Key: "0000:01:00.0", Name: "RTX", Vendor: "NVIDIA", Backend: backend}, Usable: backend != ""}
	if backend == "" {
		c.Problem = "It has no driver."
	}
	c.Link.Slot = telemetry.LinkMode{Generation: telemetry.Known(4), Width: telemetry.Known(16)}
	return c
}

func withPack(backend string, cards ...hardware.Card) Options {
	return Options{PC: hardware.Survey{Runtime: "pack", CPU: "a CPU", Backends: []string{backend}, Cards: cards}}
}

func TestVerdicts(t *testing.T) {
	failed := func(step probe.Step) probe.Result { return probe.Result{Step: step, Problem: "It computes NaN."} }
	link := func(pinned float64) probe.Result {
		return probe.Result{Step: probe.Bandwidth, PinnedBytesPerS: pinned, PlainBytesPerS: 6e9}
	}
	planned := func(freeGiB int64, tokens int) Check {
		p, err := plan.Choose(plan.Estimate(plan.Outline{OtherBytes: 8 * units.GiB}), plan.Machine{FreeRAMBytes: freeGiB * units.GiB}, options.Engine{ContextTokens: tokens})
		return checkPlan("m", p, err)
	}
	for name, c := range map[string]struct {
		got     Check
		status  Status
		setting string
		says    string
	}{
		"the best pack":      {checkRuntime(withPack("CUDA", rtx("CUDA"))), OK, "pack", "keep it"},
		"a slower pack":      {checkRuntime(withPack("Vulkan", rtx("Vulkan"))), Warn, "pack", "cuda suits this PC better"},
		"a useless pack":     {checkRuntime(withPack("CUDA", rtx(""))), Fail, "pack", "set it to vulkan"},
		"no card":            {checkRuntime(withPack("Vulkan")), Warn, "pack", "run on the CPU"},
		"the only card":      {checkDriver(withPack("CUDA", rtx("")).PC, rtx("")), Fail, "engine.gpus", "cannot be used"},
		"one card of two":    {checkDriver(withPack("CUDA", rtx("CUDA"), rtx("")).PC, rtx("")), Warn, "engine.gpus", "cannot be used"},
		"all memory given":   {judge(rtx("CUDA"), probe.Result{Step: probe.Allocation, AskedBytes: 9, GivenBytes: 9}), OK, "engine.reserve", "usual"},
		"less than reported": {judge(rtx("CUDA"), probe.Result{Step: probe.Allocation, AskedBytes: 9 * units.GiB, GivenBytes: 6 * units.GiB}), Warn, "engine.free_vram", "6144MiB"},
		"a healthy link":     {judge(rtx("CUDA"), link(24e9)), OK, "engine.low_ram", "24.0 GB/s to the card"},
		"a slow link":        {judge(rtx("CUDA"), link(7e9)), Warn, "engine.gpus", "Gen4 x16, carries 31.5 GB/s"},
		"no pinned memory":   {judge(rtx("CUDA"), link(0)), Warn, "engine.low_ram", "set it to on"},
		"a type is lacking":  {judge(rtx("SYCL"), probe.Result{Step: probe.Kernels, Lacking: []string{"Q2_0"}}), Warn, "pack", "experts are Q2_0"},
		"CUDA is wrong":      {judge(rtx("CUDA"), failed(probe.Kernels)), Fail, "pack", "set it to vulkan"},
		"Vulkan is wrong":    {judge(rtx("Vulkan"), failed(probe.Kernels)), Fail, "engine.gpus", "leave out 0000:01:00.0"},
		"replay is wrong":    {judge(rtx("ROCm"), failed(probe.Replay)), Fail, "pack", "GGML_CUDA_DISABLE_GRAPHS"},
		"the CPU is wrong":   {judge(hardware.CPU(), failed(probe.Kernels)), Fail, "pack", "test the RAM"},
		"the CPU's memory":   {judge(hardware.CPU(), probe.Result{Step: probe.Bandwidth, PlainBytesPerS: 4e10}), OK, "engine.threads", "40.0 GB/s"},
		"a plan that fits":   {planned(16, 8192), OK, "engine.context", "FITS. m takes"},
		"too much KV":        {planned(16, 131072), Fail, "engine.context", "Lower the context to 32,768"},
		"too many weights":   {planned(4, 0), Fail, "model", "smaller model"},
	} {
		if got := c.got; got.Status != c.status || got.Setting != c.setting || !strings.Contains(got.Detail+got.Verdict, c.says) {
			t.Errorf("%s: got %+v, want %s for %s with %q", name, got, c.status, c.setting, c.says)
		}
		plain := c.got.Summary + c.got.Advice + c.got.Action.Button
		if c.got.Summary == "" || (c.got.Advice == "") != (c.status == OK) || regexp.MustCompile("`|--|engine\\.|KV|pack").MatchString(plain) {
			t.Errorf("%s: %q is not plain, or lacks a part", name, plain)
		}
		if a := c.got.Action; a.Setting != "" {
			if err := new(settings.Settings).Set(a.Setting, a.Value); err != nil {
				t.Errorf("%s: its button fails: %v", name, err)
			}
		}
		if !slices.Contains(settings.Keys(), c.got.Setting) {
			t.Errorf("%s: there is no setting %q", name, c.got.Setting)
		}
	}
}

func TestWithoutARuntimeTheCardsAndThePlanAreStillShown(t *testing.T) {
	card := rtx("")
	card.Usable, card.Driver = true, "580.95"
	var text strings.Builder
	r, err := Run(t.Context(), Options{PC: hardware.Survey{Cards: []hardware.Card{card}}, Model: "m", Plan: func(context.Context) (plan.Plan, error) {
		return plan.Choose(plan.Estimate(plan.Outline{OtherBytes: units.GiB}), plan.Machine{FreeRAMBytes: 8 * units.GiB}, options.Engine{})
	}}, func(Check) {})
	r.Print(&text)
	if err != nil || r.Status != Fail || len(r.Checks) != 3 || r.Plan == nil {
		t.Errorf("got %+v, %v; want three checks, of which one fails", r, err)
	}
	for _, want := range []string{"Shale found 1 problem.\n\nFAIL  Shale is not set up yet.", "VERDICT pack: run `shale setup`, which gets cuda.",
		"\n\nGPU 0: RTX\n  ok  RTX has a working driver.\n      driver: 580.95;", "plan + KV vs free: FITS"} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("%q is not in:\n%s", want, &text)
		}
	}
}
