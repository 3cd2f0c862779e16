// Package runner puts a plan into effect: it loads a model's weights, and runs tokens through them with the planned
// strategy. The engine and the benchmark both build on it.
package runner

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"shale/engine/ggml"
	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/internal/fault"
)

// Weights is a loaded model. Close it after its runners.
type Weights struct {
	*llama.Model
	Cards []Card // one for each of the plan's parts

	lib        *llama.Library
	hasHead    bool // the model's own file has a draft head, and it is loaded
	headHosted bool // its experts are in the last proxy's memory
	users      int
	proxies    []*ggml.Proxy // one for each card, if experts are in host memory
	pinning    ggml.Pinning  // of all proxies
	fileBytes  int64         // of all weights but a table that stays on disk
	tableBytes int64
}

// Load reads a model's weights to where the plan wants them, on cards that the plan was made for. Weights loaded for
// one of the strategies that keep experts in RAM serve all three. progress may be nil.
func Load(ctx context.Context, lib *llama.Library, header *gguf.Model, p plan.Plan, cards []Card, progress func(share float64)) (*Weights, error) {
	w := &Weights{lib: lib, users: 1, tableBytes: p.Disk.TableBytes, fileBytes: tensorBytes(header) - p.Disk.TableBytes}
	layers, _ := header.Int(header.Architecture() + ".block_count")
	o := llama.ModelOptions{GPULayers: -1, Layers: int(layers), Mapped: p.Mapped(), Progress: progress, Head: p.Head.Exists() && p.Head.Path == ""}
	o.Copied = p.Embeds // a GGUF file aligns to 32 bytes, so each of AVX-512's loads may span two cache lines
	o.LazyTable = p.Disk.TableBytes > 0
	if p.Strategy == plan.SomeLayers {
		o.GPULayers = o.Layers + 1 - p.Parts[0].FirstLayer
	}
	w.hasHead = o.Head
	w.headHosted = o.Head && p.Strategy == plan.Tier
	for _, part := range p.Parts {
		if err := w.add(&o, p, part, cards); err != nil {
			w.Close()
			return nil, err
		}
	}
	var err error
	w.Model, err = lib.Load(ctx, header.Paths[0], o)
	w.countPinned()
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// add gives a part's layers to its card, and their experts to the card's proxy if the plan keeps them on the host.
func (w *Weights) add(o *llama.ModelOptions, p plan.Plan, part plan.Part, cards []Card) error {
	card := Find(cards, part.Card)
	if card == nil {
		return fmt.Errorf("the plan names the card %q, which the runtime lacks", part.Card)
	}
	device := card.Device
	if p.Strategy != plan.Whole && p.Strategy != plan.SomeLayers {
		proxy, ok := device.Proxy(w.lib.CPU)
		if !ok {
			return fault.New(fault.Unsupported, "The %s backend has no pinned memory for experts.", card.Backend).Fix("Use the Vulkan runtime.")
		}
		proxy.StartPinning(pinLimit(part, *card))
		end := min(part.FirstLayer+part.Layers, p.Layers-p.CardExpertLayers)
		if w.headHosted && end == p.Layers {
			end++
		}
		o.Hosted = append(o.Hosted, llama.Hosted{Proxy: proxy, Pattern: expertsOf(part.FirstLayer, end)})
		w.proxies, device = append(w.proxies, proxy), proxy.Device
	}
	if w.Cards = append(w.Cards, *card); o.GPU == nil {
		o.GPU = &device
	} else {
		o.Further = append(o.Further, llama.Stretch{GPU: device, FirstLayer: part.FirstLayer})
	}
	return nil
}

// expertsOf matches the routed experts of a range of layers.
func expertsOf(first, end int) string {
	var layers []string
	for layer := first; layer < end; layer++ {
		layers = append(layers, strconv.Itoa(layer))
	}
	return `^blk\.(` + strings.Join(layers, "|") + `)` + plan.ExpertPattern
}

// Share returns the same weights for one more user, who closes them too. Their runners must still take turns.
func (w *Weights) Share() *Weights {
	w.users++
	return w
}

// Close frees the weights, once every user has called it.
func (w *Weights) Close() {
	w.users--
	if w.users > 0 {
		return
	}
	if w.Model != nil {
		w.Model.Close()
	}
	for _, proxy := range w.proxies {
		proxy.Close()
	}
}
