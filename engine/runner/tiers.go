package runner

import (
	"shale/engine/tier"
)

// Tiers are a runner's expert tiers, one for each card in the order of their layers. Together they act as one.
type Tiers []*tier.Tier

// Stats adds up the tiers' counts. It is safe for concurrent use.
func (ts Tiers) Stats() tier.Stats {
	sum := ts[0].Stats()
	for _, t := range ts[1:] {
		sum = sum.Plus(t.Stats())
	}
	return sum
}

// Heat is tier.Tier.Heat for all layers. It is safe for concurrent use.
func (ts Tiers) Heat() (routes []uint32, resident []bool) {
	for _, t := range ts {
		r, on := t.Heat()
		routes, resident = append(routes, r...), append(resident, on...)
	}
	return routes, resident
}

// Warm is tier.Tier.Warm for all layers, however they were divided when the routes were counted.
func (ts Tiers) Warm(routes []uint32) {
	if all := ts.Stats(); len(routes) != all.Layers*all.Experts {
		return
	}
	for _, t := range ts {
		s := t.Stats()
		t.Warm(routes[:s.Layers*s.Experts])
		routes = routes[s.Layers*s.Experts:]
	}
}

// Live is tier.Tier.Live for all layers.
func (ts Tiers) Live(rows tier.Rows) {
	for _, t := range ts {
		t.Live(rows)
	}
}

// Err says why the last pass failed in a tier, if it did.
func (ts Tiers) Err() error {
	for _, t := range ts {
		if err := t.Err(); err != nil {
			return err
		}
	}
	return nil
}

// Tunings are what the tiers run with.
func (ts Tiers) Tunings() []tier.Tuning {
	tunings := make([]tier.Tuning, len(ts))
	for i, t := range ts {
		tunings[i] = t.Tuning()
	}
	return tunings
}

func (ts Tiers) forgetKV() {
	for _, t := range ts {
		t.ForgetKV()
	}
}
