package engine

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/runner"
	"shale/engine/tier"
	"shale/engine/trial"
	"shale/internal/options"
	"shale/internal/record"
	"shale/internal/units"
)

const (
	calibrationVersion = 2
	// calibrationAge bounds how long a new driver, or a PC that was busy at the time, goes unnoticed.
	calibrationAge = 30 * 24 * time.Hour
)

// calibration is what the first load of a model measured on this PC. One that is damaged or old is measured again.
type calibration struct {
	Measured time.Time     `json:"measured"`
	Strategy plan.Strategy `json:"strategy"` // ExpertsOnCPU stands for whole layers
	Reason   string        `json:"reason"`
	Tunings  []tier.Tuning `json:"tunings"` // by card
}

// calibrates reports whether the load has a choice to make, and a place to keep it.
func (l *loader) calibrates() bool { return l.plan.Strategy == plan.Tier && l.config.ProfileDir != "" }

// calibrationPath names a file for the model and for all that the measurements depend on.
func (l *loader) calibrationPath() string {
	p := l.plan
	setting := fmt.Sprint(llama.Version, l.lib.CPU.Description, llama.Cores(), l.options.Threads, p.Mapped(), p.KVInRAM, p.CacheBytes > 0)
	if p.NeedsTier() {
		setting += "tier"
	}
	for _, part := range p.Parts {
		setting += fmt.Sprint(part.Card, runner.Find(l.cards, part.Card).Backend, part.CacheBytes/(2*units.GiB), part.UnpinnedBytes/(8*units.GiB))
	}
	return storedPath(l.config.ProfileDir, l.header.Paths[0], "tuning-", setting)
}

func (l *loader) readCalibration() (c calibration, ok bool) {
	if !l.calibrates() {
		return c, false
	}
	c, err := record.Read[calibration](l.calibrationPath(), calibrationVersion)
	ok = err == nil && time.Since(c.Measured).Abs() < calibrationAge &&
		slices.Contains([]plan.Strategy{plan.Tier, plan.LlamaCache, plan.ExpertsOnCPU}, c.Strategy) && len(c.Tunings) == len(l.plan.Parts) &&
		!slices.ContainsFunc(c.Tunings, func(t tier.Tuning) bool { return !t.Sound(options.MostThreads) })
	return c, ok
}

// apply puts a calibration into the plan.
func (l *loader) apply(c calibration, o *runner.Options) {
	l.plan.Strategy = c.Strategy
	l.trial = c.Reason
	o.Tunings = c.Tunings
	if c.Strategy == plan.ExpertsOnCPU {
		l.plan.CardExpertLayers = int(l.plan.Parts[0].CacheBytes / l.footprint.LayerExpertBytes)
	}
}

// calibrate measures link, CPU and strategies, stores the result and applies it, loading the weights again if need be.
func (l *loader) calibrate(ctx context.Context, m *Model, o *runner.Options) error {
	l.progress(Progress{Step: "Measuring this PC"})
	r, err := m.weights.Start(ctx, l.plan, *o)
	if err != nil {
		return nil //nolint:nilerr // the real start falls back or fails, and says why
	}
	c := calibration{Measured: time.Now(), Strategy: plan.Tier, Tunings: r.Tier.Tunings()}
	// The other strategies need one card and pinned experts, and a cache or a context that the user asked for is not put to the test.
	if p := l.plan; len(p.Parts) > 1 || p.Mapped() || p.CacheBytes > 0 || p.NeedsTier() {
		r.Close()
	} else {
		share := float64(r.AllMemory().CacheBytes) / float64(l.footprint.ExpertBytes)
		speeds, err := trial.Run(ctx, l.lib.Clock, m.weights, r, p, *o, share)
		if err != nil {
			return err
		}
		c.Strategy, c.Reason = speeds.Best()
	}
	if err := record.Write(l.calibrationPath(), calibrationVersion, c, 0o600); err != nil {
		slog.Warn("the calibration was not saved", "error", err)
	}
	l.apply(c, o)
	if l.plan.CardExpertLayers == 0 {
		return nil
	}
	m.weights.Close()
	return l.loadWeights(ctx, m)
}
