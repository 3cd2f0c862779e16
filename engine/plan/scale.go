package plan

// Resized is the footprint of another quantisation of the same model, whose files are so many times as large.
func (n Footprint) Resized(factor float64) Footprint {
	times := func(bytes int64) int64 { return int64(factor * float64(bytes)) }
	resized := n
	for _, bytes := range []*int64{
		&resized.DenseBytes, &resized.OutputBytes, &resized.ExpertBytes, &resized.LayerExpertBytes, &resized.InputBytes, &resized.TableBytes,
	} {
		*bytes = times(*bytes)
	}
	resized.before = nil
	for _, span := range n.before {
		resized.before = append(resized.before, Span{times(span.DenseBytes), times(span.ExpertBytes), span.kv})
	}
	return resized
}
