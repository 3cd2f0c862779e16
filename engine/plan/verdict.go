package plan

import (
	"fmt"
	"strings"

	"shale/internal/units"
)

// leastHeld is the share of the experts that cards and RAM must hold together. Real routes find about 94% of their
// experts in the most used third; below that, nearly every layer waits for the disk.
const leastHeld = 1.0 / 3

// judge sets the verdict, and the problem if there is one.
func (pl *planner) judge(p *Plan) {
	p.Verdict = TooLarge
	for _, part := range pl.occupied(p) {
		if part.spareBytes() < 0 && pl.w.CacheBytes == 0 {
			p.Problem = fmt.Sprintf("The plan needs %s on %s, with its reserve, but %s is free.",
				units.Bytes(part.UsedBytes()+part.ReserveBytes), part.Name, units.Bytes(part.BudgetBytes))
			return
		}
	}
	if unheld := p.Disk.ExpertBytes - int64((1-leastHeld)*float64(pl.n.ExpertBytes)); unheld > 0 && pl.w.LowRAM != On {
		p.RAM.ExpertBytes, p.Disk.ExpertBytes = p.RAM.ExpertBytes+unheld, p.Disk.ExpertBytes-unheld
	}
	switch used, free := p.RAM.UsedBytes(), pl.m.FreeRAMBytes; {
	case used > free:
		p.Problem = fmt.Sprintf("The model needs %s of RAM, but %s is free.", units.Bytes(used), units.Bytes(free))
	case used > p.RAM.BudgetBytes:
		p.Problem = fmt.Sprintf("The model needs %s of RAM and the system %s, but %s is free.", units.Bytes(used), units.Bytes(free-p.RAM.BudgetBytes), units.Bytes(free))
	case p.Experts == OnDisk || p.Experts == Mapped && (!pl.unified() || p.Strategy != ExpertsOnCPU):
		p.Verdict = FitsLowRAM
	default:
		p.Verdict = Fits
	}
}

// remedy names the wishes that a model would fit without. Each is tried, so the advice is known to work.
func remedy(n Needs, m Machine, w Wishes) string {
	var steps []string
	try := func(applies bool, step string, change func(*Wishes)) bool {
		other := w
		change(&other)
		works := applies && decide(n, m, other).Verdict != TooLarge
		if works {
			steps = append(steps, step)
		}
		return works
	}
	for tokens := w.ContextTokens / 2; tokens >= leastContext/2; tokens /= 2 {
		if try(true, "lower the context to "+units.Count(tokens), func(w *Wishes) { w.ContextTokens = tokens }) {
			break
		}
	}
	try(!w.Int8KV, "use int8 KV", func(w *Wishes) { w.Int8KV = true })
	try(w.Parallel > 1, "answer one request at a time", func(w *Wishes) { w.Parallel = 1 })
	try(len(w.Split) > 0, "leave the split to Shale", func(w *Wishes) { w.Split = nil })
	try(w.LowRAM == Off, "allow low-RAM mode", func(w *Wishes) { w.LowRAM = "" })
	try(w.KVInRAM == On || w.KVInRAM == Off, "leave the KV's place to Shale", func(w *Wishes) { w.KVInRAM = "" })
	try(w.Vision == VisionGPU, "read images on the CPU", func(w *Wishes) { w.Vision = VisionCPU })
	try(w.EncoderBytes > 0, "turn images off", func(w *Wishes) { w.Vision = VisionOff })
	try(w.ReserveBytes > 0 || w.Headroom > 0, "lower the reserve", func(w *Wishes) { w.ReserveBytes, w.Headroom = 0, 0 })
	try(w.CPUOnly, "use the graphics card", func(w *Wishes) { w.CPUOnly = false })
	text := strings.Join(append(steps, "close other programs"), ", ") + " or choose a smaller model."
	return strings.ToUpper(text[:1]) + text[1:]
}
