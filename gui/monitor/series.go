package monitor

import (
	"slices"
	"time"

	"shale/engine"
	"shale/telemetry"
)

type reading = telemetry.Reading[float64]

// series is a reading for each second of a minute, oldest first.
type series [60]reading

// second is the place of a time in the series that ends now. It may lie outside.
func second(at, now time.Time) int {
	return len(series{}) - 1 - int(now.Sub(at).Round(time.Second)/time.Second)
}

// minute places samples by their time, so that seconds without one stay unknown.
func (f Frame) minute(pick func(telemetry.Snapshot) reading) (s series) {
	for _, sample := range f.History {
		if i := second(sample.Time, f.Machine.Time); i >= 0 && i < len(s) {
			s[i] = pick(sample)
		}
	}
	return s
}

func (f Frame) cardMinute(pci string, pick func(telemetry.Card) reading) series {
	return f.minute(func(sample telemetry.Snapshot) reading {
		if i := slices.IndexFunc(sample.Cards, func(c telemetry.Card) bool { return c.PCI == pci }); i >= 0 {
			return pick(sample.Cards[i])
		}
		return reading{}
	})
}

// speedMinute shows each reply at its mean speed, for as long as it was written. It is rebuilt from the requests'
// records, since nothing samples the engine while the page is out of sight.
func (f Frame) speedMinute() (s series) {
	now := f.Machine.Time
	mark := func(end time.Time, usage engine.Usage) {
		if usage.ReplyRate() == 0 {
			return
		}
		for i := max(0, second(end.Add(-usage.ReplyTime), now)); i <= min(len(s)-1, second(end, now)); i++ {
			s[i] = telemetry.Known(usage.ReplyRate())
		}
	}
	for _, r := range slices.Backward(f.Stats.History) {
		mark(r.Began.Add(r.QueueTime+r.PrefillTime+r.ReplyTime), r.Usage)
	}
	mark(now, f.Stats.Active)
	return s
}
