package sensor

// Rate turns a counter that only grows into its growth per unit of time.
type Rate struct {
	count, at uint64
	primed    bool
}

// Next takes the counter's value at a time. The rate is unknown the first time, and after either has gone back.
func (r *Rate) Next(count, at uint64) Reading[float64] {
	last := *r
	*r = Rate{count, at, true}
	if !last.primed || count < last.count || at <= last.at {
		return Reading[float64]{}
	}
	return Known(float64(count-last.count) / float64(at-last.at))
}

// Percent turns a share into a percentage from 0 to 100.
func Percent(share Reading[float64]) Reading[float64] {
	return If(min(max(share.Value*100, 0), 100), share.Known)
}
