package sample

import "math"

// top returns the k best tokens after penalties, in no order and without those at -Inf. It reports whether every
// logit was sound: neither NaN nor +Inf.
func (s *Sampler) top(logits []float32, k int) (best []candidate, sound bool) {
	h := shortlist{items: s.candidates[:0], limit: k, floor: float32(math.Inf(-1))}
	for i := nextAbove(logits, 0, h.floor); i < len(logits); i = nextAbove(logits, i+1, h.floor) {
		if !(logits[i] <= math.MaxFloat32) {
			return nil, false
		}
		if s.counts[i] == 0 {
			h.add(candidate{int32(i), logits[i]})
		}
	}
	for _, token := range s.seen {
		if v := s.penalised(logits[token], s.counts[token]); v > h.floor {
			h.add(candidate{token, v})
		}
	}
	return h.items, true
}

// nextAbove returns the first index from i on whose logit is above floor or NaN, or len(logits). Nearly all of a
// pick's time is spent here; eight to a turn takes half as long as one.
func nextAbove(logits []float32, i int, floor float32) int {
	rest := logits[i:]
	for len(rest) > 8 &&
		rest[0] <= floor && rest[1] <= floor && rest[2] <= floor && rest[3] <= floor &&
		rest[4] <= floor && rest[5] <= floor && rest[6] <= floor && rest[7] <= floor {
		rest = rest[8:]
	}
	i = len(logits) - len(rest)
	for i < len(logits) && logits[i] <= floor {
		i++
	}
	return i
}

// shortlist keeps the best candidates in a heap, the worst of them first. container/heap would allocate for each.
type shortlist struct {
	items []candidate
	limit int
	floor float32 // what a newcomer must beat
}

// add takes in a candidate that beats the floor.
func (h *shortlist) add(c candidate) {
	if len(h.items) == h.limit {
		h.items[0] = c
		h.sink(0)
	} else {
		if h.items = append(h.items, c); len(h.items) < h.limit {
			return
		}
		for i := h.limit/2 - 1; i >= 0; i-- {
			h.sink(i)
		}
	}
	h.floor = h.items[0].value
}

func (h *shortlist) sink(i int) {
	items := h.items
	for child := 2*i + 1; child < len(items); i, child = child, 2*child+1 {
		if child+1 < len(items) && items[child+1].value < items[child].value {
			child++
		}
		if items[i].value <= items[child].value {
			return
		}
		items[i], items[child] = items[child], items[i]
	}
}
