package cache

import (
	"cmp"
	"slices"
)

// Layer describes one layer's experts. Layers of one Class have the same types and shapes, so they can share slots.
type Layer struct {
	Class  int
	Planes []int64 // the bytes of one expert in each of the layer's tensors
}

// Layout divides a budget into chunks, which are allocated one by one, and the chunks into pools. A layer's experts
// all go to one pool, because one matrix product reads them from one tensor.
type Layout struct {
	Chunks []int64 // bytes
	Pools  []Pool
	PoolOf []int // by layer
	// Stages is how many of the first chunks can each hold any whole layer, for reading prompts: 1 or 2.
	Stages int
}

// Pool is a run of slots of one class.
type Pool struct {
	Chunk  int
	Offset int64
	Slots  int
	Layer  int // one of its layers
}

// Slots is the number of slots in all pools.
func (l Layout) Slots() int {
	n := 0
	for _, p := range l.Pools {
		n += p.Slots
	}
	return n
}

// planeGap aligns each plane for any backend, and leaves room for kernels that read past a matrix's last row.
const planeGap = 2048

// Offsets returns where each plane of that many slots starts, and then where the last one ends.
func (l Layer) Offsets(slots int) []int64 {
	offsets := []int64{0}
	for i, bytes := range l.Planes {
		offsets = append(offsets, offsets[i]+(bytes*int64(slots)+2*planeGap-1)/planeGap*planeGap)
	}
	return offsets
}

func (l Layer) bytes(slots int) int64 { return l.Offsets(slots)[len(l.Planes)] }

// Smallest is the least budget that Divide accepts: room for the largest layer.
func Smallest(layers []Layer, experts int) int64 {
	var most int64
	for _, l := range layers {
		most = max(most, l.bytes(experts))
	}
	return most
}

// Divide lays out a budget so that every layer gets about the same share of its experts, in chunks of at most
// about chunkBytes. It returns false if the budget is below Smallest, or leaves a layer without a slot.
func Divide(layers []Layer, experts int, budget, chunkBytes int64) (Layout, bool) {
	stage := Smallest(layers, experts)
	if len(layers) == 0 || budget < stage {
		return Layout{}, false
	}
	var whole int64
	for _, l := range layers {
		whole += l.bytes(experts)
	}
	layout := Layout{PoolOf: make([]int, len(layers))}
	layout.Chunks, layout.Stages = cut(min(budget, whole), stage, max(chunkBytes, stage), len(layers))
	for chunk, members := range deal(layers, experts, layout.Chunks) {
		if !layout.fill(chunk, layers, members, experts) {
			return Layout{}, false
		}
	}
	return layout, true
}

// cut sizes the chunks evenly, but for the stages, which must hold a layer.
func cut(budget, stage, chunkBytes int64, layers int) (chunks []int64, stages int) {
	stages = int(min(2, budget/stage, int64(layers)))
	count := min(max(int((budget+chunkBytes-1)/chunkBytes), stages), layers)
	if budget/int64(count) < stage && (budget-int64(stages)*stage)/int64(count-stages) < stage/2 {
		count-- // a remainder that small is better spread over the others
	}
	for i := range count {
		size := budget / int64(count-i)
		if i < stages {
			size = max(size, stage)
		}
		chunks, budget = append(chunks, size), budget-size
	}
	return chunks, stages
}

// deal gives each chunk layers in proportion to its size. Classes stay together, since only one class can share
// slots. Within a class, each chunk gets early and late layers alike, as they differ in how many slots they use.
func deal(layers []Layer, experts int, chunks []int64) [][]int {
	order := make([]int, len(layers))
	var weight, room int64
	for i, l := range layers {
		order[i] = i
		weight += l.bytes(experts)
	}
	for _, size := range chunks {
		room += size
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(layers[a].Class-layers[b].Class, a%len(chunks)-b%len(chunks))
	})
	members := make([][]int, len(chunks))
	for chunk, size := range chunks {
		due := float64(weight) * float64(size) / float64(room)
		for later := len(chunks) - 1 - chunk; len(order) > later; order = order[1:] {
			bytes := layers[order[0]].bytes(experts)
			if later > 0 && len(members[chunk]) > 0 && due < float64(bytes)/2 {
				break
			}
			members[chunk], due, weight = append(members[chunk], order[0]), due-float64(bytes), weight-bytes
		}
		room -= size
	}
	return members
}

// fill makes a pool for each class among a chunk's layers, which come sorted by class.
func (l *Layout) fill(chunk int, layers []Layer, members []int, experts int) bool {
	var weight, offset int64
	for _, m := range members {
		weight += layers[m].bytes(experts)
	}
	for len(members) > 0 {
		first, count := layers[members[0]], 1
		for count < len(members) && layers[members[count]].Class == first.Class {
			count++
		}
		own := int64(count) * first.bytes(experts)
		share := int64(float64(l.Chunks[chunk]-offset) * (float64(own) / float64(weight)))
		slots := count * experts
		for slots > 0 && first.bytes(slots) > share {
			slots--
		}
		if slots == 0 {
			return false
		}
		for _, m := range members[:count] {
			l.PoolOf[m] = len(l.Pools)
		}
		l.Pools = append(l.Pools, Pool{Chunk: chunk, Offset: offset, Slots: slots, Layer: members[0]})
		members, offset, weight = members[count:], offset+first.bytes(slots), weight-own
	}
	return true
}
