package runner

import (
	"context"
	"math"
	"slices"

	"shale/engine/ggml"
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/tier"
)

// head is a draft head at work.
type head struct {
	*llama.Head
	model     *llama.Model // nil for a head inside the model's file
	proxy     *ggml.Proxy  // of that model, if it has one
	tier      *tier.Head   // nil unless the model runs on the tier
	tierBytes int64
}

// HasHead reports whether the runner drives a draft head.
func (r *Runner) HasHead() bool { return r.head != nil }

// openHead loads the plan's head if it has a file of its own, and makes its context.
func (r *Runner) openHead(ctx context.Context, p plan.Plan, options llama.ContextOptions) (err error) {
	w := r.weights
	h := &head{}
	r.head = h
	model := w.Model
	if p.Head.Path != "" {
		if err := h.load(ctx, w, p); err != nil {
			return err
		}
		model = h.model
	}
	switch {
	case h.proxy != nil:
		h.tier = tier.NewHead(w.lib, h.proxy)
	case p.Head.Path == "" && w.headHosted && p.Strategy == plan.Tier:
		h.tier = tier.NewHead(w.lib, w.proxies[len(w.proxies)-1])
	}
	options.Tokens = min(r.steps[len(r.steps)-1].Tokens, plan.HeadTokens) // so the head keeps its context when the model's grows
	h.Head, err = model.NewHead(options)
	return err
}

// load puts a head's own file on the last card. Beside the tier, its experts and its output go to pinned RAM.
func (h *head) load(ctx context.Context, w *Weights, p plan.Plan) (err error) {
	o := llama.ModelOptions{GPULayers: -1, Head: true}
	if len(w.Cards) > 0 {
		card := w.Cards[len(w.Cards)-1]
		o.GPU = &card.Device
		if p.Strategy == plan.Tier {
			h.proxy, _ = card.Device.Proxy(w.lib.CPU) // the model has one of the same card
			h.proxy.StartPinning(headPinLimit(card))
			o.GPU = &h.proxy.Device
			o.Hosted = []llama.Hosted{{Proxy: h.proxy, Pattern: `^output\.weight$|` + plan.ExpertPattern}}
		}
	}
	h.model, err = w.lib.Load(ctx, p.Head.Path, o)
	return err
}

// headPinLimit has no share of the driver's limit to keep to, since the plan has set the head's aside.
func headPinLimit(card Card) int64 {
	if card.CannotPin {
		return 0
	}
	return math.MaxInt64
}

// allocate gives the head's tier its memory.
func (h *head) allocate() error {
	if h.tier == nil {
		return nil
	}
	err := h.tier.Start(tier.HeadOptions{
		CacheShare: plan.HeadCacheShare, PassTokens: llama.HeadPassTokens, CommonRows: plan.HeadCommonRows, LearnedRows: plan.HeadLearnedRows,
	})
	if err != nil {
		return err
	}
	h.Shortlist = h.tier
	h.tierBytes = h.tier.Bytes()
	return nil
}

func (h *head) allocations() []llama.Allocation {
	if h.model == nil {
		return h.Allocations
	}
	return slices.Concat(h.model.Allocations, h.Allocations)
}

func (h *head) close() {
	if h.Head != nil {
		h.Close()
	}
	if h.tier != nil {
		h.tier.Close()
	}
	if h.model != nil {
		h.model.Close()
	}
	if h.proxy != nil {
		h.proxy.Close()
	}
}
