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

// subject begins a sentence about a device.
func subject(c hardware.Card) string {
	if isCPU(c) {
		return "The processor"
	}
	return c.Name
}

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
		judgeFailure(&c, card, r)
	case r.Step == probe.Allocation:
		judgeAllocation(&c, card, r)
	case r.Step == probe.Bandwidth:
		judgeBandwidth(&c, card, r)
	case r.Step == probe.Kernels:
		judgeKernels(&c, card, r)
	default:
		c.Setting = packKey
		c.Summary = subject(card) + " stays correct when it repeats its work."
		c.Detail = fmt.Sprintf("%d runs of one graph on new tokens and routes are within %s of the reference.", r.Runs, percent(r.WorstError))
	}
	return c
}

func judgeFailure(c *Check, card hardware.Card, r probe.Result) {
	c.Status, c.Detail = Fail, r.Problem
	c.Summary = subject(card) + " failed a test of its calculations."
	if r.Step == probe.Allocation || r.Step == probe.Bandwidth {
		c.Summary = subject(card) + " failed a test of its memory."
	}
	switch {
	case isCPU(card):
		c.Setting, c.Verdict = packKey, "run `shale setup` to install it again. If that does not help, undo any overclocking and test the RAM."
		c.advise("Set Shale up again. If that does not help, undo any overclocking and test the RAM.", openSetup)
	case r.Step == probe.Allocation:
		c.Setting, c.Verdict = cardsKey, fmt.Sprintf("leave out %s, unless closing other programs or undoing an overclock mends this.", card.Key)
		c.advise("Close games and undo any overclock, or else leave this card out.", chooseCards)
	case card.Backend == "Vulkan":
		c.Setting, c.Verdict = cardsKey, fmt.Sprintf("leave out %s, unless a newer driver or another pack mends this.", card.Key)
		c.advise("Update its driver, or else leave this card out.", chooseCards)
	default:
		c.Setting, c.Verdict = packKey, "set it to vulkan."
		if r.Step == probe.Replay && (card.Backend == "CUDA" || card.Backend == "ROCm") {
			c.Verdict = "set it to vulkan, or keep it with GGML_CUDA_DISABLE_GRAPHS=1 in the environment."
		}
		c.advise("Shale can drive it through Vulkan in place of "+card.Backend+".", usePack("vulkan"))
	}
}

func judgeAllocation(c *Check, card hardware.Card, r probe.Result) {
	c.Setting = reserveKey
	c.Summary = "The memory of " + card.Name + " works."
	c.Detail = fmt.Sprintf("%s of the %s asked for was given, and kept what was written.", units.Bytes(r.GivenBytes), units.Bytes(r.AskedBytes))
	short := r.GivenBytes < r.AskedBytes
	switch {
	case isCPU(card) && short:
		c.Status, c.Setting, c.Verdict = Warn, lowRAMKey, "set it to on, and close other programs."
		c.Summary = "The RAM is nearly full."
		c.advise("Close other programs.", useLowRAM)
	case isCPU(card):
		c.Setting = lowRAMKey
		c.Summary = "The RAM works."
	case short:
		given := fmt.Sprintf("%dMiB", r.GivenBytes/units.MiB)
		c.Status, c.Setting = Warn, freeKey
		c.Verdict = "set it to " + given + ", since the card gives less than its driver reports."
		c.Summary = card.Name + " has less memory free than its driver says."
		c.advise("Shale should count on "+units.Bytes(r.GivenBytes)+" only.", Action{Button: "Use that figure", Setting: freeKey, Value: given})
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
		c.Summary = "The RAM's speed is " + rate(r.PlainBytesPerS) + "."
		return
	}
	if r.PinnedBytesPerS == 0 {
		c.Status, c.Detail = Warn, fmt.Sprintf("%s to the card. No memory can be pinned.", rate(r.PlainBytesPerS))
		c.Verdict = "set it to on, which pins no experts."
		c.Summary = card.Name + " cannot read the RAM directly."
		c.advise("Low-RAM mode does without that.", useLowRAM)
		return
	}
	c.Detail = fmt.Sprintf("%s to the card from pinned memory, %s from ordinary memory, which the driver first copies itself.", rate(r.PinnedBytesPerS), rate(r.PlainBytesPerS))
	c.Verdict = "leave it on auto, which pins the experts whenever the RAM holds them."
	c.Summary = "Data reaches " + card.Name + " at " + rate(r.PinnedBytesPerS) + "."
	limit := card.SlotRate()
	if limit == 0 {
		return
	}
	c.Detail = strings.TrimSpace(fmt.Sprintf("%s Its slot, %v, carries %s. %s", c.Detail, card.Link.Slot, rate(limit), card.Link.Hint))
	if r.PinnedBytesPerS < slowLinkShare*limit {
		c.Status, c.Setting = Warn, cardsKey
		c.Verdict = "prefer another card, or find what slows this link: a riser, the chipset, power saving or another program."
		c.Summary = "Data reaches " + card.Name + " far more slowly than its slot allows."
		c.advise("A riser cable, a slot on the chipset, power saving or another program may be the cause.", Action{})
	}
}

func judgeKernels(c *Check, card hardware.Card, r probe.Result) {
	c.Setting = packKey
	c.Summary = subject(card) + " calculates correctly."
	c.Detail = fmt.Sprintf("%d passes over %d types of weights are within %s of a float64 reference.", r.Runs, len(r.Types), percent(r.WorstError))
	if len(r.Vector) > 0 {
		c.Detail += fmt.Sprintf(" That includes Shale's own kernels for %d types.", len(r.Vector))
	}
	if lacking := strings.Join(r.Lacking, ", "); lacking != "" {
		c.Status, c.Detail = Warn, c.Detail+" There are no kernels for "+lacking+"."
		c.Verdict = "choose another for a model whose experts are " + lacking + "."
		c.Summary = subject(card) + " cannot run every size of model."
		c.advise("Avoid the sizes named "+lacking+".", Action{})
	}
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", math.Ceil(1000*share)/10) }

func rate(bytesPerS float64) string { return fmt.Sprintf("%.1f GB/s", bytesPerS/1e9) }
