package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"shale/engine/plan"
	"shale/engine/runner"
	"shale/internal/options"
	"shale/internal/units"
)

func (l *loader) describe(r *runner.Runner) Info {
	info := Info{
		ID: l.files.ID, TrainedTokens: l.footprint.TrainedTokens, TakesPictures: l.encoder != nil,
		Path: l.header.Paths[0], Architecture: l.header.Architecture(), ContextTokens: r.Size(), KV: cmp.Or(l.options.KV, options.KVF16),
		Placement: l.placement(r), Notes: slices.Concat(l.plan.Notes, r.Notes), HostBytes: r.HostBytes(), Parallel: l.plan.Parallel,
	}
	info.MappedBytes = r.MappedBytes()
	info.PinnedBytes = r.PinnedBytes()
	if len(l.cards) == 0 && !l.options.CPUOnly {
		info.Notes = append(info.Notes, l.lib.BackendProblems()...)
	}
	if source, _ := l.header.String(templateKey); strings.TrimSpace(source) == "" && !l.plan.Embeds {
		info.Notes = append(info.Notes, "The model has no chat template, so Shale uses ChatML. A model not trained to chat will ramble.")
	}
	if l.plan.Drafts && r.Undo() == 0 {
		info.Notes = append(info.Notes, "llama.cpp cannot take back this architecture's recurrent state, so the model runs without drafts.")
	}
	info.Notes = append(info.Notes, l.noVision...)
	for _, part := range l.plan.Parts {
		card := runner.Find(l.cards, part.Card)
		info.Devices = append(info.Devices, Device{Key: card.Key, Name: card.Name, Backend: card.Backend, FirstLayer: part.FirstLayer, Layers: part.Layers})
	}
	info.readMemory(r, l.plan.RAM)
	return info
}

// readMemory sets the sizes that change with the context and the caches.
func (m *Info) readMemory(r *runner.Runner, planned plan.RAM) {
	extent := r.Extent()
	m.WorkBytes = planned.KVBytes + planned.ComputeBytes + extent.GrownRAMBytes
	m.GrowthBytes = 0
	if extent.Tokens < r.Size() {
		m.GrowthBytes = planned.GrowthBytes - extent.GrownRAMBytes
	}
	for i := range m.Devices {
		d, memory := &m.Devices[i], r.Memory(i)
		d.WeightBytes = memory.WeightBytes
		d.KVBytes = memory.KVBytes
		d.ComputeBytes = memory.ComputeBytes
		d.CacheBytes = memory.CacheBytes
		d.GrowthBytes = extent.GrowthBytes[i]
	}
}

// placement says where the weights are, and why. Where experts are in RAM, the plan had only estimated the cache,
// and a trial or a fallback may have taken another way.
func (l *loader) placement(r *runner.Runner) string {
	var names []string
	for _, part := range l.plan.Parts {
		names = append(names, part.Name)
	}
	where := l.plan.Why("placement")
	switch dense := "The dense weights are on " + strings.Join(names, " and "); {
	case r.Tier != nil:
		s := r.Tier.Stats()
		where = fmt.Sprintf("%s, with a cache of %s of the %s experts (%s).", dense, units.Count(s.Slots), units.Count(s.Layers*s.Experts), units.Bytes(s.CacheBytes))
	case l.trial != "" || r.Strategy != l.plan.Strategy:
		where = dense + "."
	}
	return strings.TrimSpace(where + " " + strings.TrimSpace(l.plan.Why("experts")+" "+l.trial))
}
