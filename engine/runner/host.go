package runner

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/internal/units"
)

// pinLimit is how much of a part's experts may be pinned.
func pinLimit(part plan.Part, card Card) int64 {
	switch {
	case card.CannotPin:
		return 0
	case part.UnpinnedBytes > 0:
		return part.PinnedBytes
	}
	return math.MaxInt64
}

// countPinned follows a load.
func (w *Weights) countPinned() {
	for _, proxy := range w.proxies {
		got := proxy.Pinning()
		w.pinning.PinnedBytes += got.PinnedBytes
		w.pinning.UnpinnedBytes += got.UnpinnedBytes
		w.pinning.Refused = w.pinning.Refused || got.Refused
	}
}

// pinningNotes tells of a refusal, which the plan did not foresee.
func (w *Weights) pinningNotes() []string {
	if !w.pinning.Refused {
		return nil
	}
	return []string{fmt.Sprintf("The OS would not pin %s of the experts, so they reach the card more slowly.", units.Bytes(w.pinning.UnpinnedBytes))}
}

func tensorBytes(header *gguf.Model) (bytes int64) {
	for _, t := range header.Tensors {
		bytes += t.Bytes()
	}
	return bytes
}

// PinnedBytes are the experts that are pinned for a card.
func (r *Runner) PinnedBytes() int64 { return r.weights.pinning.PinnedBytes }

// HostBytes are the weights in RAM, allocated or mapped. A table that stays on disk is not among them.
func (r *Runner) HostBytes() int64 {
	allocated, mapped := r.hostWeights()
	return allocated + mapped
}

// MappedBytes is the part of HostBytes that is pages of the model's file.
func (r *Runner) MappedBytes() int64 {
	_, mapped := r.hostWeights()
	return mapped
}

func (r *Runner) hostWeights() (allocated, mapped int64) {
	w := r.weights
	onCards, allocated, mapped := w.sortWeights(w.Allocations)
	// A mapped buffer spans its file from its first tensor to its last, over any that were loaded elsewhere.
	mapped = max(min(mapped-w.tableBytes, w.fileBytes-onCards-allocated), 0)
	if r.head != nil && r.head.model != nil {
		_, headAllocated, headMapped := w.sortWeights(r.head.model.Allocations)
		allocated += headAllocated
		mapped += headMapped
	}
	return allocated, mapped
}

// sortWeights sums the buffers of a load by where they are.
func (w *Weights) sortWeights(buffers []llama.Allocation) (onCards, allocated, mapped int64) {
	for _, a := range buffers {
		switch {
		case slices.ContainsFunc(w.Cards, func(c Card) bool { return c.Device.Name == a.Where }):
			onCards += a.Bytes
		case strings.HasSuffix(a.Where, "_Mapped"):
			mapped += a.Bytes
		default:
			allocated += a.Bytes
		}
	}
	return onCards, allocated, mapped
}
