package doctor

import (
	"fmt"
	"math"
	"strings"

	"shale/app/hardware"
	"shale/engine/plan"
	"shale/engine/probe"
	"shale/internal/units"
)

// sharedBytes is all that the allocation probe asks of memory that is the PC's own, since filling that would hurt.
const sharedBytes = 256 * units.MiB

func isCPU(c hardware.Card) bool { return c.Key == hardware.CPU().Key }

// worthAsking is what a plan would take of a card: all but its reserve.
func worthAsking(pc hardware.Survey, c hardware.Card) int64 {
	if c.Unified || isCPU(c) {
		return sharedBytes
	}
	return c.FreeBytes - plan.UsualReserveBytes(pc.OS, c.Card)
}

// judge turns a probe's figures into a check.
func judge(card hardware.Card, r probe.Result) Check {
	c := Check{Name: string(r.Step), Status: OK, Probe: &r, Verdict: keep}
	switch {
	case r.Problem != "":
		c.Status, c.Detail = Fail, r.Problem
		c.Setting, c.Verdict = avoid(card, r.Step)
	case r.Step == probe.Allocation:
		judgeAllocation(&c, card, r)
	case r.Step == probe.Bandwidth:
		judgeBandwidth(&c, card, r)
	case r.Step == probe.Kernels:
		judgeKernels(&c, r)
	default:
		c.Setting, c.Detail = packKey, fmt.Sprintf("%d runs of one graph on new tokens and routes are within %s of the reference.", r.Runs, percent(r.WorstError))
	}
	return c
}

// avoid is the verdict on a failed probe.
func avoid(card hardware.Card, step probe.Step) (setting, verdict string) {
	switch {
	case isCPU(card):
		return packKey, "run `shale setup` to install it again. If that does not help, undo any overclocking and test the RAM."
	case step == probe.Replay && (card.Backend == "CUDA" || card.Backend == "ROCm"):
		return packKey, "set it to vulkan, or keep it with GGML_CUDA_DISABLE_GRAPHS=1 in the environment."
	case step == probe.Allocation:
		return cardsKey, fmt.Sprintf("leave out %s, unless closing other programs or undoing an overclock mends this.", card.Key)
	case card.Backend != "Vulkan":
		return packKey, "set it to vulkan."
	}
	return cardsKey, fmt.Sprintf("leave out %s, unless a newer driver or another pack mends this.", card.Key)
}

func judgeAllocation(c *Check, card hardware.Card, r probe.Result) {
	c.Setting, c.Detail = reserveKey, fmt.Sprintf("%s of the %s asked for was given, and kept what was written.", units.Bytes(r.GivenBytes), units.Bytes(r.AskedBytes))
	short := r.GivenBytes < r.AskedBytes
	switch {
	case isCPU(card) && short:
		c.Status, c.Setting, c.Verdict = Warn, lowRAMKey, "set it to on, and close other programs."
	case isCPU(card):
		c.Setting = lowRAMKey
	case short:
		c.Status, c.Setting = Warn, freeKey
		c.Verdict = fmt.Sprintf("set it to %dMiB, since the card gives less than its driver reports.", r.GivenBytes/units.MiB)
	default:
		c.Verdict = "the usual one is enough."
	}
}

// slowLinkShare is the share of a slot's rate below which something holds the card back. A healthy link reaches 60% or more.
const slowLinkShare = 0.4

func judgeBandwidth(c *Check, card hardware.Card, r probe.Result) {
	c.Setting = lowRAMKey
	if isCPU(card) {
		c.Setting, c.Detail = threadsKey, fmt.Sprintf("All cores together read RAM at %s.", rate(r.PlainBytesPerS))
		c.Verdict = "leave it to Shale, which times the CPU on the model's own experts at its first load."
		return
	}
	if r.PinnedBytesPerS == 0 {
		c.Status, c.Detail = Warn, fmt.Sprintf("%s to the card. No memory can be pinned.", rate(r.PlainBytesPerS))
		c.Verdict = "set it to on, which pins no experts."
		return
	}
	c.Detail = fmt.Sprintf("%s to the card from pinned memory, %s from ordinary memory, which the driver first copies itself.", rate(r.PinnedBytesPerS), rate(r.PlainBytesPerS))
	c.Verdict = "leave it on auto, which pins the experts whenever the RAM holds them."
	slot := card.Link.Slot
	if !slot.Generation.Known || !slot.Width.Known {
		return
	}
	// A lane carries about 1 GB/s in the third generation, and twice as much in each next one.
	limit := math.Ldexp(0.985e9, slot.Generation.Value-3) * float64(slot.Width.Value)
	c.Detail = strings.TrimSpace(fmt.Sprintf("%s Its slot, %v, carries %s. %s", c.Detail, slot, rate(limit), card.Link.Hint))
	if r.PinnedBytesPerS < slowLinkShare*limit {
		c.Status, c.Setting = Warn, cardsKey
		c.Verdict = "prefer another card, or find what slows this link: a riser, the chipset, power saving or another program."
	}
}

func judgeKernels(c *Check, r probe.Result) {
	c.Setting = packKey
	c.Detail = fmt.Sprintf("%d passes over %d types of weights are within %s of a float64 reference.", r.Runs, len(r.Types), percent(r.WorstError))
	if len(r.Vector) > 0 {
		c.Detail += fmt.Sprintf(" That includes Shale's own kernels for %d types.", len(r.Vector))
	}
	if lacking := strings.Join(r.Lacking, ", "); lacking != "" {
		c.Status, c.Detail = Warn, c.Detail+" There are no kernels for "+lacking+"."
		c.Verdict = "choose another for a model whose experts are " + lacking + "."
	}
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", math.Ceil(1000*share)/10) }

func rate(bytesPerS float64) string { return fmt.Sprintf("%.1f GB/s", bytesPerS/1e9) }
