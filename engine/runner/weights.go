// Package runner puts a plan into effect: it loads a model's weights, and runs tokens through them with the planned
// strategy. The engine and the benchmark both build on it.
package runner

import (
	"cmp"
	"context"
	"slices"

	"shale/engine/ggml"
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/fault"
)

// Card is the GPU that a model runs on, with a budget.
type Card struct {
	ggml.Device
	// BudgetBytes is the most VRAM to use, reserve included: what was free before the load, or less if the user says so.
	BudgetBytes int64
}

// BestCard picks a discrete card before an integrated one, then the one with most free memory. limitBytes, unless 0,
// caps its budget. It returns nil without a card.
func BestCard(lib *llama.Library, limitBytes int64) *Card {
	var cards []Card
	for _, d := range lib.Devices() {
		if d.Kind == ggml.DiscreteGPU || d.Kind == ggml.IntegratedGPU {
			free, _ := d.Memory()
			cards = append(cards, Card{d, free})
		}
	}
	if len(cards) == 0 {
		return nil
	}
	best := slices.MinFunc(cards, func(a, b Card) int {
		if a.PCI != "" && a.PCI == b.PCI {
			return 0 // one card under two backends: ggml lists the vendor's own first
		}
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(b.BudgetBytes, a.BudgetBytes))
	})
	if limitBytes > 0 {
		best.BudgetBytes = min(best.BudgetBytes, limitBytes)
	}
	return &best
}

// Machine describes the card, which may be nil, to the planner.
func (c *Card) Machine(freeRAMBytes int64) plan.Machine {
	if c == nil {
		return plan.Machine{FreeRAMBytes: freeRAMBytes}
	}
	return plan.Machine{GPU: c.Description, Unified: c.Kind == ggml.IntegratedGPU, FreeGPUBytes: c.BudgetBytes, FreeRAMBytes: freeRAMBytes}
}

// Weights is a loaded model. Close it after its runners.
type Weights struct {
	*llama.Model
	Card *Card // nil on the CPU

	lib           *llama.Library
	head          *llama.Model // nil, Model, or one from a file of its own
	proxy         *ggml.Proxy  // set if the experts are in host memory
	unpinnedBytes int64        // of experts that the OS refused to pin
}

// Load reads a model's weights to where the plan wants them. Weights loaded for one of the strategies that keep
// experts in RAM serve all three. progress may be nil.
func Load(ctx context.Context, lib *llama.Library, path string, p plan.Plan, card *Card, progress func(share float64)) (*Weights, error) {
	w := &Weights{Card: card, lib: lib}
	o := llama.ModelOptions{GPULayers: -1, Progress: progress, Head: p.Head.Exists() && p.Head.Path == ""}
	switch p.Strategy {
	case plan.OnCPU:
		w.Card = nil
	case plan.Whole:
		o.GPU = &card.Device
	case plan.SomeLayers:
		o.GPU, o.GPULayers = &card.Device, p.GPULayers
	case plan.Tier, plan.LlamaCache, plan.ExpertsOnCPU:
		var ok bool
		if w.proxy, ok = card.Proxy(); !ok {
			return nil, fault.New(fault.Unsupported, "The %s backend has no pinned memory for experts.", card.Backend).Fix("Use the Vulkan runtime.")
		}
		o.Proxy, o.HostPattern = w.proxy, p.HostPattern()
	}
	var err error
	w.Model, err = lib.Load(ctx, path, o)
	if w.proxy != nil {
		w.unpinnedBytes = w.proxy.TakeUnpinned()
	}
	if err != nil {
		return nil, err
	}
	if o.Head {
		w.head = w.Model
	} else if p.Head.Exists() {
		o = llama.ModelOptions{GPULayers: -1, Head: true}
		if w.Card != nil {
			o.GPU = &card.Device
		}
		if w.head, err = lib.Load(ctx, p.Head.Path, o); err != nil {
			w.Close()
			return nil, err
		}
	}
	return w, nil
}

func (w *Weights) separateHead() bool { return w.head != nil && w.head != w.Model }

// Close frees the weights.
func (w *Weights) Close() {
	if w.separateHead() {
		w.head.Close()
	}
	w.Model.Close()
}
