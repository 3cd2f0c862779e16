package policy

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// The oracle is a plain list of keys, oldest first.
func TestCacheIsLeastRecentlyUsed(t *testing.T) {
	const experts, slots = 8, 5
	c := NewCache(Layout{Pools: []Pool{{Slots: slots}, {Slots: slots}}, PoolOf: []int{0, 1, 0}}, experts)
	lists := [2][]int{}
	random := rand.New(rand.NewPCG(1, 1))
	for turn := range 5000 {
		layer, expert := random.IntN(3), int32(random.IntN(experts))
		list, key := &lists[layer%2], layer*experts+int(expert)
		if turn%500 == 499 {
			c.Drop(layer % 2)
			*list = nil
		}
		c.Step()
		slot, _ := c.Use(layer, expert)
		at := slices.Index(*list, key)
		if slot != None != (at >= 0) {
			t.Fatalf("turn %d: slot = %d, want a hit: %t", turn, slot, at >= 0)
		}
		if at >= 0 {
			*list = slices.Delete(*list, at, at+1)
		} else if c.Admit(layer, expert, false) == None {
			t.Fatalf("turn %d: no slot", turn)
		}
		*list = append(*list, key)
		*list = (*list)[max(len(*list)-slots, 0):]
		used := map[int32]bool{}
		for _, key := range *list {
			used[c.Slot(key/experts, int32(key%experts))] = true
		}
		if len(used) != len(*list) || used[None] || c.Filled() != len(lists[0])+len(lists[1]) {
			t.Fatalf("turn %d: slots %v and %d filled for the keys %v", turn, used, c.Filled(), lists)
		}
	}
}

func TestAStepKeepsItsSlots(t *testing.T) {
	c := NewCache(Layout{Pools: []Pool{{Slots: 2}}, PoolOf: []int{0}}, 4)
	c.Admit(0, 0, false)
	c.Step()
	c.Use(0, 0)
	c.Admit(0, 1, false)
	if got := c.Admit(0, 2, true); got != None {
		t.Errorf("Admit with every slot in use = %d, want None", got)
	}
}

func TestAGuessCountsOnlyForItsOwnStep(t *testing.T) {
	c := NewCache(Layout{Pools: []Pool{{Slots: 4}}, PoolOf: []int{0}}, 4)
	c.Admit(0, 0, true)
	c.Admit(0, 1, true)
	c.Step()
	_, inTime := c.Use(0, 0)
	_, again := c.Use(0, 0)
	c.Step()
	if _, late := c.Use(0, 1); !inTime || again || late {
		t.Errorf("guessed in time, again, late = %t, %t, %t; want true, false, false", inTime, again, late)
	}
}

func TestEveryLayoutIsSound(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for trial := range 2000 {
		experts, classes := 8<<random.IntN(6), make([][]int64, 1+random.IntN(5))
		for i := range classes {
			for range 2 + random.IntN(2) {
				classes[i] = append(classes[i], 18*(20_000+random.Int64N(40_000)))
			}
		}
		layers := make([]Layer, 1+random.IntN(48))
		for i := range layers {
			class := random.IntN(len(classes))
			layers[i] = Layer{class, classes[class]}
		}
		stage := Smallest(layers, experts)
		budget := stage + random.Int64N(stage*int64(len(layers)))
		layout, ok := Divide(layers, experts, budget, 1+random.Int64N(4*stage))
		if !ok {
			if budget/int64(len(layers)) > 4*stage/int64(experts) {
				t.Fatalf("trial %d: no layout for four slots a layer", trial)
			}
			continue
		}
		if problem := check(layout, layers, experts, budget); problem != "" {
			t.Fatalf("trial %d: %s in %+v", trial, problem, layout)
		}
	}
}

func check(layout Layout, layers []Layer, experts int, budget int64) string {
	for i, size := range layout.Chunks {
		if budget -= size; budget < 0 || size <= 0 || i < layout.Stages && size < Smallest(layers, experts) {
			return "a chunk of the wrong size"
		}
	}
	ends := make([]int64, len(layout.Chunks))
	for _, p := range layout.Pools {
		if p.Offset < ends[p.Chunk] || p.Offset%256 != 0 || p.Slots == 0 {
			return "a misplaced pool"
		}
		if ends[p.Chunk] = p.Offset + layers[p.Layer].Bytes(p.Slots); ends[p.Chunk] > layout.Chunks[p.Chunk] {
			return "a pool past its chunk"
		}
	}
	for i, l := range layers {
		if layers[layout.Pools[layout.PoolOf[i]].Layer].Class != l.Class {
			return "a layer in another class's pool"
		}
	}
	if layout.Stages < 1 {
		return "no stage"
	}
	return ""
}

func TestFlagshipLayout(t *testing.T) {
	const slotBytes = 1_382_400
	layers := slices.Repeat([]Layer{{Planes: []int64{slotBytes / 3, slotBytes / 3, slotBytes / 3}}}, 48)
	layout, _ := Divide(layers, 512, 4000*slotBytes, 1<<30)
	if got := layout.Slots(); got < 3990 || got > 4000 || len(layout.Chunks) != 6 || layout.Stages != 2 {
		t.Errorf("%d slots in %d chunks with %d stages, want nearly 4000 in 6 with 2", got, len(layout.Chunks), layout.Stages)
	}
	if _, ok := Divide(layers, 512, 511*slotBytes, 1<<30); ok {
		t.Error("a budget below one layer got a layout")
	}
}

func TestOnCPU(t *testing.T) {
	const expertBytes = 1_000_000
	for name, c := range map[string]struct {
		costs  Costs
		tokens []int
		want   int
	}{
		"no CPU":                  {Costs{LinkBytesPerSecond: 1e9}, []int{1, 1}, 0},
		"narrow link":             {Costs{LinkBytesPerSecond: 3e9, CPUBytesPerSecond: 50e9}, []int{1, 1, 1}, 3},
		"equal speeds":            {Costs{LinkBytesPerSecond: 40e9, CPUBytesPerSecond: 40e9}, []int{1, 1, 1, 1}, 2},
		"fallback costs the gain": {Costs{LinkBytesPerSecond: 40e9, CPUBytesPerSecond: 40e9, Fallback: 60 * time.Microsecond}, []int{1, 1, 1, 1}, 0},
		"lead hides the CPU":      {Costs{LinkBytesPerSecond: 40e9, CPUBytesPerSecond: 40e9, Lead: 100 * time.Microsecond}, []int{1, 1, 1, 1}, 4},
		"shared experts are sent": {Costs{LinkBytesPerSecond: 40e9, CPUBytesPerSecond: 40e9}, []int{1, 8, 8, 8}, 1},
	} {
		if got := c.costs.Split(c.tokens, expertBytes, 0).OnCPU; got != c.want {
			t.Errorf("%s: OnCPU = %d, want %d", name, got, c.want)
		}
	}
}

func TestAppendBestEqualsASort(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 200 {
		scores, want := make([]float32, 1+random.IntN(64)), []int32{}
		for i := range scores {
			scores[i], want = float32(random.IntN(20)), append(want, int32(i))
		}
		slices.SortStableFunc(want, func(a, b int32) int { return cmp.Compare(scores[b], scores[a]) })
		n := 1 + random.IntN(len(scores))
		if got := AppendBest([]int32{7}, scores, n); got[0] != 7 || !slices.Equal(got[1:], want[:n]) {
			t.Fatalf("AppendBest(%v, %d) = %v, want 7 and %v", scores, n, got, want[:n])
		}
	}
}
