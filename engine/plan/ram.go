package plan

import (
	"math"
	"slices"

	"shale/internal/options"
	"shale/internal/units"
)

// ramMarginBytes is the most RAM that is left for the system and for Shale itself.
const ramMarginBytes = 2 * units.GiB

// hostNeeds is the RAM of a plan whose first cpuLayers run on the CPU, without experts and cards.
func (pl *planner) hostNeeds(p *Plan, cpuLayers int) RAM {
	n, free := pl.n, max(pl.m.FreeRAMBytes, 0)
	span := n.Span(0, cpuLayers)
	r := RAM{
		WeightBytes: n.InputBytes + p.Head.hostBytes(p.Strategy) + span.DenseBytes, KVBytes: pl.kvBytes(p, span),
		ComputeBytes: n.shape.inputBytes(p.ChunkTokens, p.ContextTokens), BudgetBytes: free - min(ramMarginBytes, free/16),
		GrowthBytes: p.RAM.GrowthBytes,
	}
	switch all := n.Span(0, n.Layers); {
	case pl.streams(p):
		_, r.KVBytes = pl.streamedBytes(p, all.kv)
	case p.KVInRAM:
		r.KVBytes = pl.kvBytes(p, all)
	}
	if p.KVInRAM && !pl.streams(p) || cpuLayers > 0 {
		r.ComputeBytes = n.shape.computeBytes(p.ChunkTokens, p.ContextTokens)
	}
	r.ComputeBytes += n.unusedLogitBytes(p.ChunkTokens)
	if p.Encoder.Place == options.VisionCPU {
		r.EncoderBytes = p.Encoder.Bytes
	}
	return r
}

// fillRAM counts what the cards leave to the host, and finds the experts their home.
func (pl *planner) fillRAM(p *Plan) {
	cpuLayers := pl.n.Layers
	if len(p.Parts) > 0 {
		cpuLayers = p.Parts[0].FirstLayer
	}
	p.RAM, p.Disk = pl.hostNeeds(p, cpuLayers), Disk{TableBytes: pl.n.TableBytes}
	if p.Strategy == OnCPU {
		weights, kv, compute := pl.outputBytes(p)
		p.RAM.WeightBytes, p.RAM.KVBytes, p.RAM.ComputeBytes = p.RAM.WeightBytes+weights, p.RAM.KVBytes+kv, p.RAM.ComputeBytes+compute
	}
	for _, part := range pl.occupied(p) {
		if c := pl.card(part.Card); c.Unified {
			p.RAM.CardBytes += max(part.UsedBytes()-pl.ownBytes(c), 0)
		}
	}
	experts := pl.n.Span(0, cpuLayers).ExpertBytes
	if p.Strategy == Tier || p.Strategy == ExpertsOnCPU {
		experts = pl.n.Span(0, pl.n.Layers-p.CardExpertLayers).ExpertBytes
	}
	pl.houseExperts(p, experts)
	pl.pin(p)
}

// houseExperts chooses the home of the experts that are not on a card for good.
func (pl *planner) houseExperts(p *Plan, experts int64) {
	room := max(p.RAM.BudgetBytes-p.RAM.UsedBytes(), 0)
	uncached := max(experts-p.cacheBytes(), 0)
	p.RAM.shortOfCommit = experts <= room+p.RAM.GrowthBytes && experts > pl.commitRoom(p)
	switch {
	case pl.n.ExpertBytes == 0:
	case p.Strategy == Whole:
		p.Experts = OnCards
	case experts <= room && pl.unified() && p.Strategy == ExpertsOnCPU:
		p.Experts, p.RAM.ExpertBytes = Mapped, experts // pinned memory would count against the card's limit
	case pl.o.LowRAM == options.Off || experts <= room && experts <= pl.commitRoom(p) && pl.o.LowRAM != options.On:
		p.Experts, p.RAM.ExpertBytes = InRAM, experts
	case uncached <= room:
		p.Experts, p.RAM.ExpertBytes = Mapped, uncached
	default:
		p.Experts, p.RAM.ExpertBytes, p.Disk.ExpertBytes = OnDisk, room, uncached-room
	}
}

// commitRoom is how much more Windows lets the plan allocate.
func (pl *planner) commitRoom(p *Plan) int64 {
	if !pl.m.Commit.Known() {
		return math.MaxInt64
	}
	room := pl.m.Commit.FreeBytes - ramMarginBytes - (p.RAM.UsedBytes() - p.RAM.CardBytes)
	for _, part := range pl.occupied(p) {
		room -= part.UsedBytes() + part.DriverBytes
	}
	return room
}

// commitShare is the most that a card may take of Windows' commit limit, which the discrete cards divide by their
// free memory. It binds only where the page file is small or off.
func (pl *planner) commitShare(c Card) int64 {
	if !pl.m.Commit.Known() {
		return math.MaxInt64
	}
	all := c.FreeBytes
	for _, other := range pl.m.Cards {
		if other.Key != c.Key && !other.Unified && !c.Unified {
			all += other.FreeBytes
		}
	}
	const hostBytes = 2 * ramMarginBytes // the system's margin, and as much for the model's buffers in RAM
	share := float64(c.FreeBytes) / float64(max(all, 1))
	return int64(math.Ceil(share * float64(pl.m.Commit.FreeBytes-hostBytes)))
}

// occupied returns the parts, and one without layers for a card that has only the encoder.
func (pl *planner) occupied(p *Plan) []Part {
	if p.Encoder.Place != options.VisionGPU || slices.ContainsFunc(p.Parts, func(part Part) bool { return part.Card == p.Encoder.Card }) {
		return p.Parts
	}
	c := pl.card(p.Encoder.Card)
	return append(slices.Clip(p.Parts), pl.emptyPart(p, c))
}
