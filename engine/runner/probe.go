package runner

import (
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/tier"
)

// BytesWithoutCache returns the VRAM that a runner would take before its expert cache, by making its context.
func (w *Weights) BytesWithoutCache(p plan.Plan) (int64, error) {
	threads, err := w.lib.NewThreads(1, false)
	if err != nil {
		return 0, err
	}
	r := &Runner{weights: w, threads: threads}
	defer r.Close()
	if p.Strategy == plan.Tier {
		r.Tier = tier.New(w.lib, w.proxy)
	}
	r.Context, err = w.NewContext(llama.ContextOptions{Tokens: p.ContextTokens, ChunkTokens: p.ChunkTokens, Int8KV: p.Int8KV, Threads: threads})
	if err != nil {
		return 0, err
	}
	return r.Memory().Total(), nil
}
