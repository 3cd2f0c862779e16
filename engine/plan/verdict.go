package plan

import (
	"fmt"
	"strings"

	"shale/internal/options"
	"shale/internal/units"
)

// leastHeld is the share of the experts that cards and RAM must hold together. Real routes find about 94% of their
// experts in the most used third; below that, nearly every layer waits for the disk.
const leastHeld = 1.0 / 3

// judge sets the verdict, and the problem if there is one.
func (pl *planner) judge(p *Plan) {
	p.Verdict = TooLarge
	for _, part := range pl.occupied(p) {
		if part.spareBytes() < 0 && pl.o.CacheBytes == 0 {
			p.Problem = fmt.Sprintf("The plan needs %s on %s, with its reserve, but %s is free.",
				units.Bytes(part.UsedBytes()+part.ReserveBytes), part.Name, units.Bytes(part.BudgetBytes))
			return
		}
	}
	if unheld := p.Disk.ExpertBytes - int64((1-leastHeld)*float64(pl.n.ExpertBytes)); unheld > 0 && pl.o.LowRAM != options.On {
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

// remedy names the options that a model would fit without. Each is tried, so the advice is known to work.
func remedy(n Footprint, m Machine, o options.Engine) string {
	var steps []string
	try := func(applies bool, step string, change func(*options.Engine)) bool {
		other := o
		change(&other)
		works := applies && decide(n, m, other).Verdict != TooLarge
		if works {
			steps = append(steps, step)
		}
		return works
	}
	for tokens := o.ContextTokens / 2; tokens >= leastContext/2; tokens /= 2 {
		if try(true, "lower the context to "+units.Count(tokens), func(o *options.Engine) { o.ContextTokens = tokens }) {
			break
		}
	}
	try(o.KV != options.KVInt8, "halve the context's memory with int8 KV", func(o *options.Engine) { o.KV = options.KVInt8 })
	try(o.Parallel > 1, "answer one request at a time", func(o *options.Engine) { o.Parallel = 1 })
	try(len(o.Split) > 0, "leave the split to Shale", func(o *options.Engine) { o.Split = nil })
	try(o.LowRAM == options.Off, "allow low-RAM mode", func(o *options.Engine) { o.LowRAM = "" })
	try(o.KVInRAM == options.On || o.KVInRAM == options.Off, "leave the KV's place to Shale", func(o *options.Engine) { o.KVInRAM = "" })
	try(o.Vision == options.VisionGPU, "read pictures on the CPU", func(o *options.Engine) { o.Vision = options.VisionCPU })
	try(n.EncoderBytes > 0, "turn pictures off", func(o *options.Engine) { o.Vision = options.VisionOff })
	try(o.ReserveBytes > 0 || o.Headroom > 0, "keep less VRAM in reserve", func(o *options.Engine) { o.ReserveBytes, o.Headroom = 0, 0 })
	try(o.CPUOnly, "use the graphics card", func(o *options.Engine) { o.CPUOnly = false })
	text := strings.Join(append(steps, "close other programs"), ", ") + " or choose a smaller model."
	return strings.ToUpper(text[:1]) + text[1:]
}
