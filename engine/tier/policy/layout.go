package policy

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
	// Stages is how many of the first chunks can each hold any whole layer, for a prefill: at most 2.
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

// MostGapBytes is the most that Offsets leaves behind a plane.
const MostGapBytes = 2 * planeGap

// Offsets returns where each plane of that many slots starts, and then where the last one ends.
func (l Layer) Offsets(slots int) []int64 {
	offsets := []int64{0}
	for i, bytes := range l.Planes {
		offsets = append(offsets, offsets[i]+(bytes*int64(slots)+2*planeGap-1)/planeGap*planeGap)
	}
	return offsets
}

// Bytes is the size of a pool of that many slots.
func (l Layer) Bytes(slots int) int64 { return l.Offsets(slots)[len(l.Planes)] }

// Smallest is the least budget that Divide accepts: room for the largest layer.
func Smallest(layers []Layer, experts int) int64 {
	var most int64
	for _, l := range layers {
		most = max(most, l.Bytes(experts))
	}
	return most
}

// Divide lays out a budget so that every layer gets about the same share of its experts. The first chunk has exactly
// the Smallest size, as has the second if the budget allows, and the others have at most chunkBytes. It returns false
// if the budget is below Smallest, or leaves a layer without a slot.
func Divide(layers []Layer, experts int, budget, chunkBytes int64) (Layout, bool) {
	stage := Smallest(layers, experts)
	if len(layers) == 0 || budget < stage {
		return Layout{}, false
	}
	var whole int64
	for _, l := range layers {
		whole += l.Bytes(experts)
	}
	budget = min(budget, whole)
	stages := int(min(2, budget/stage, int64(len(layers))))
	chunks := slices.Repeat([]int64{stage}, stages)
	chunks = append(chunks, split(budget-int64(stages)*stage, chunkBytes, budget/int64(len(layers)), len(layers)-stages)...)
	layout, ok := arrange(layers, experts, chunks)
	layout.Stages = stages
	return layout, ok
}

// OneChunk lays out a budget for layers that never take part in a prefill.
func OneChunk(layers []Layer, experts int, budget int64) (Layout, bool) {
	return arrange(layers, experts, []int64{budget})
}

// split cuts bytes evenly into at most that many chunks. It leaves out a remainder too small to be a layer's share.
func split(bytes, chunkBytes, shareBytes int64, most int) []int64 {
	if bytes < shareBytes/2 || most == 0 {
		return nil
	}
	count := min((bytes+chunkBytes-1)/chunkBytes, int64(most))
	return slices.Repeat([]int64{bytes / count}, int(count))
}

func arrange(layers []Layer, experts int, chunks []int64) (Layout, bool) {
	layout := Layout{Chunks: chunks, PoolOf: make([]int, len(layers))}
	for chunk, members := range deal(layers, experts, chunks) {
		if !layout.fill(chunk, layers, members, experts) {
			return Layout{}, false
		}
	}
	return layout, true
}

// deal gives each chunk layers in proportion to its size. Classes stay together, since only one class can share
// slots. Within a class, each chunk gets early and late layers alike, as they differ in how many slots they use.
func deal(layers []Layer, experts int, chunks []int64) [][]int {
	order := make([]int, len(layers))
	var weight, room int64
	for i, l := range layers {
		order[i] = i
		weight += l.Bytes(experts)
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
			bytes := layers[order[0]].Bytes(experts)
			if later > 0 && len(members[chunk]) > 0 && due < float64(bytes)/2 {
				break
			}
			members[chunk] = append(members[chunk], order[0])
			due -= float64(bytes)
			weight -= bytes
		}
		room -= size
	}
	return members
}

// fill makes a pool for each class among a chunk's layers, which come sorted by class.
func (l *Layout) fill(chunk int, layers []Layer, members []int, experts int) bool {
	var weight, offset int64
	for _, m := range members {
		weight += layers[m].Bytes(experts)
	}
	for len(members) > 0 {
		first, count := layers[members[0]], 1
		for count < len(members) && layers[members[count]].Class == first.Class {
			count++
		}
		own := int64(count) * first.Bytes(experts)
		share := int64(float64(l.Chunks[chunk]-offset) * (float64(own) / float64(weight)))
		slots := count * experts
		for slots > 0 && first.Bytes(slots) > share {
			slots--
		}
		if slots == 0 {
			return false
		}
		for _, m := range members[:count] {
			l.PoolOf[m] = len(l.Pools)
		}
		l.Pools = append(l.Pools, Pool{Chunk: chunk, Offset: offset, Slots: slots, Layer: members[0]})
		members = members[count:]
		offset += first.Bytes(slots)
		weight -= own
	}
	return true
}
