package runner

// ComputeBytes is the present size of a card's compute buffer under the tier.
func (r *Runner) ComputeBytes(card int) int64 { return r.weights.proxies[card].ComputeBytes() }
