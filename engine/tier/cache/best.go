package cache

// AppendBest appends the indices of the n highest scores, highest first. There must be at least n scores.
func AppendBest(dst []int32, scores []float32, n int) []int32 {
	start := len(dst)
	for i, score := range scores {
		if len(dst)-start < n {
			dst = append(dst, 0)
		} else if score <= scores[dst[len(dst)-1]] {
			continue
		}
		at := len(dst) - 1
		for ; at > start && score > scores[dst[at-1]]; at-- {
			dst[at] = dst[at-1]
		}
		dst[at] = int32(i)
	}
	return dst
}
