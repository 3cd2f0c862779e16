package monitor

import (
	"fmt"

	"shale/engine"
	"shale/engine/plan"
	"shale/gui/look"
	"shale/gui/prose"
	"shale/internal/units"
)

const aboutExperts = "Each word needs only a few of the model's parts, its experts. The more of those are on the card already, the faster it writes."

// expertsTile is the expert cache: its hit rate and the heat map.
type expertsTile struct {
	content, body, chart     *look.Box
	why, context             *prose.View
	slots, hitRate, pointed  *look.Label
	lastLayer, first, last   *look.Label
	routes                   *breakdown
	heat                     *heatMap
	details                  *look.Fold
	busiestFirst, byPosition *look.Button
}

func newExpertsTile(changed func()) *expertsTile {
	t := &expertsTile{
		why: paragraph(), context: paragraph(), slots: caption(""), hitRate: look.NewLabel("", look.Strong(look.SizeDisplay)), pointed: caption(""),
		lastLayer: caption(""), first: caption(""), last: caption(""),
		routes: newBreakdown(key{"On the card", look.ExpertsOnCard}, key{"Sent to the card", look.ExpertsCopied}, key{"Run from RAM", look.ExpertsInRAM}),
	}
	t.heat = newHeatMap(t.pointed.SetText)
	t.busiestFirst = look.NewSmallButton("Busiest first", nil, func() { t.sort(true); changed() })
	t.byPosition = look.NewSmallButton("By number", nil, func() { t.sort(false); changed() })
	t.sort(true)

	const axisWidth = 52
	layers := look.Column(0, caption("Layer 0"), look.Spacer(), t.lastLayer).Wide(axisWidth)
	legend := func(text string, resident bool) *look.Box {
		return look.Row(6, look.Column(0, newRamp(resident)).Wide(56), caption(text))
	}
	t.chart = look.Column(6,
		look.Row(2, look.Grow(t.pointed), t.busiestFirst, t.byPosition),
		look.Row(4, layers, look.Grow(t.heat)).Stretch(),
		look.Row(4, look.Column(0).Wide(axisWidth), t.first, look.Spacer(), t.last),
		look.Row(16, legend("On the card", true), legend("In RAM", false), look.Spacer(), caption("Stronger colour: more use")))
	t.details = look.NewFold("Details", look.Column(6, t.slots, t.context, t.chart), changed)
	t.body = look.Column(gap,
		prose.NewPlain(aboutExperts, look.Style{Size: 13, Color: look.Muted}),
		look.Row(16, look.Column(0, caption("Hit rate"), t.hitRate).Wide(120), look.Grow(t.routes.content)),
		t.details.Box)
	t.content = look.Column(8, heading("Expert cache"), t.why, t.body).Card()
	return t
}

func (t *expertsTile) sort(byUse bool) {
	t.heat.sort(byUse)
	chosen, other := t.byPosition, t.busiestFirst
	if byUse {
		chosen, other = other, chosen
	}
	chosen.SetKind(look.Selected)
	other.SetKind(look.Quiet)
	t.labelAxes()
}

func (t *expertsTile) labelAxes() {
	h := t.heat.heat
	t.lastLayer.SetText(fmt.Sprintf("Layer %d", h.Layers-1))
	if t.heat.byUse {
		t.first.SetText("Most used")
		t.last.SetText(fmt.Sprintf("Least used of %s experts", units.Count(h.PerLayer)))
		return
	}
	t.first.SetText("Expert 0")
	t.last.SetText(fmt.Sprintf("Expert %d", h.PerLayer-1))
}

func (t *expertsTile) update(f Frame) {
	x := f.Stats.Experts
	inUse := x.Slots > 0
	look.SetVisible(t.body, inUse)
	look.SetVisible(t.why, !inUse)
	if !inUse {
		t.why.SetText(whyNoCache(f))
		t.slots.SetText("")
		t.heat.set(engine.Heat{})
		return
	}
	t.slots.SetText(fmt.Sprintf("%s of %s slots filled · %s experts", units.Count(x.Filled), units.Count(x.Slots), units.Count(x.Layers*x.PerLayer)))

	t.context.SetText(describeKV(f.Stats))

	_, known := x.HitRate()
	var shares []reading
	for _, n := range []int64{x.Hits, x.Copied, x.Computed} {
		shares = append(shares, reading{Value: 100 * float64(n) / float64(max(1, x.Hits+x.Copied+x.Computed)), Known: known})
	}
	fine := func(v float64) string { return fmt.Sprintf("%.1f%%", v) }
	setFigure(t.hitRate, written(shares[0], fine))
	t.routes.set(shares, 100, fine)

	t.heat.set(f.Heat)
	look.SetVisible(t.chart, t.heat.heat.Layers > 0)
	t.labelAxes()
}

// describeKV says how much of the card the conversations take from the cache.
func describeKV(s engine.Stats) string {
	room := fmt.Sprintf("The context (KV) has memory for %s of its %s tokens now", units.Count(s.KV.Tokens), units.Count(s.Model.ContextTokens))
	share, known := s.KV.HitRate()
	switch {
	case s.KV.Place == plan.KVOnCard:
		return room + ", on the card."
	case s.KV.Place == plan.KVStreamed && known:
		return room + fmt.Sprintf(", in RAM. The card has served %.0f%% of its reads.", 100*share)
	}
	return room + ", in RAM."
}

func whyNoCache(f Frame) string {
	const purpose = "It keeps the busiest parts of a large model on the graphics card."
	switch {
	case f.loaded():
		return "This model does not use the expert cache. " + f.Stats.Model.Placement
	case f.Stats.State == engine.Loading:
		return purpose + " The model is still loading."
	}
	return purpose + " No model is loaded."
}
