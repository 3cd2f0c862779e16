package runner

// ComputeBytes is the present size of a card's compute buffer under the tier.
func (r *Runner) ComputeBytes(card int) int64 { return r.weights.proxies[card].ComputeBytes() }

// Carries reports whether the next move has its stock.
func (r *Runner) Carries() bool { return r.carries() }

// StockBytes is the memory that the runner holds for the next move, or has left of the last.
func (r *Runner) StockBytes() (bytes int64) {
	if r.stock != nil {
		bytes = r.stock.Bytes()
	}
	if r.litter != nil {
		bytes += r.litter.Bytes()
	}
	return bytes
}
