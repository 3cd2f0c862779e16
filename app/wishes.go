package app

import (
	"shale/engine"
	"shale/engine/plan"
)

func wishesOf(o engine.Options) plan.Wishes {
	return plan.Wishes{
		ContextTokens: o.ContextTokens, Int8KV: o.KV == engine.KVInt8, Parallel: o.Parallel, CacheBytes: o.CacheBytes,
		Drafts: o.Drafts != engine.DraftsOff, CPUOnly: o.CPUOnly, Cards: o.Cards, Split: o.Split, ReserveBytes: o.ReserveBytes,
		Headroom: o.Headroom, FreeBytes: o.FreeBytes, VRAMBytes: o.VRAMBytes, LowRAM: o.LowRAM, KVInRAM: o.KVInRAM,
		Vision: o.Vision, VisionCard: o.VisionCard,
	}
}
