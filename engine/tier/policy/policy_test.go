package policy

import (
	"math/rand/v2"
	"slices"
	"testing"
)

const testExperts, testUsed, testBytes = 32, 4, 1000

// newPolicy has two layers in one pool of that many slots.
func newPolicy(slots int) *Policy {
	layer := Layer{Planes: []int64{testBytes}}
	p := New([]Layer{layer, layer}, testExperts, testUsed)
	p.Arrange(Layout{Pools: []Pool{{Slots: slots}}, PoolOf: []int{0, 0}})
	return p
}

func linkOnly() Costs   { return Costs{LinkBytesPerSecond: 1e9} }
func cpuOnly() Costs    { return Costs{LinkBytesPerSecond: 1, CPUBytesPerSecond: 1e9} }
func anyLayer(int) bool { return true }

func route(p *Policy, layer int, costs Costs, ids ...int32) Decision {
	return p.Route(Routing{Layer: layer, IDs: ids, Costs: costs}, make([]int32, len(ids)))
}

// scoresFor ranks some experts highest, in order.
func scoresFor(experts ...int32) []float32 {
	scores := make([]float32, testExperts)
	for rank, expert := range experts {
		scores[expert] = float32(len(experts) - rank)
	}
	return scores
}

func expertsOf(copies []Copy) (experts []int32) {
	for _, c := range copies {
		experts = append(experts, c.Expert)
	}
	return experts
}

func TestGuessesAreMadeWithinTheBudgetAndCaught(t *testing.T) {
	p := newPolicy(16)
	route(p, 1, linkOnly(), 20, 21, 22, 23)
	route(p, 0, linkOnly(), 0, 1, 2, 3)
	copies := p.Prefetch(Guess{Layer: 1, Scores: scoresFor(9, 20, 5, 7, 8), Ranks: 5}, 3*testBytes, anyLayer)
	if got := expertsOf(copies); !slices.Equal(got, []int32{9, 5, 7}) {
		t.Errorf("prefetched %v, want the three surest that the card lacks", got)
	}
	d := route(p, 1, linkOnly(), 5, 9, 20, 30)
	if want := (Counts{Hits: 3, Copied: 9, Guesses: 3, GuessesCaught: 2}); p.Counts != want || !slices.Equal(expertsOf(d.Copies), []int32{30}) {
		t.Errorf("got %+v and the copies %v, want %+v and only that of 30", p.Counts, d.Copies, want)
	}
}

func TestWhatTheCPUComputedGetsASlotWhenTheLinkHasTime(t *testing.T) {
	p := newPolicy(16)
	if d := route(p, 0, cpuOnly(), 0, 1, 2, 3); len(d.OnCPU) != 4 || len(d.Copies) != 0 {
		t.Fatalf("got %+v, want all on the CPU", d)
	}
	if got := p.Prefetch(Guess{Layer: 1}, 0, anyLayer); len(got) != 0 {
		t.Errorf("a busy link got %v", got)
	}
	if got := expertsOf(p.Prefetch(Guess{Layer: 1}, 2*testBytes, anyLayer)); !slices.Equal(got, []int32{3, 2}) {
		t.Errorf("an idle link got %v, want the newest two", got)
	}
}

func TestABackgroundFillIsAMissUntilItHasLanded(t *testing.T) {
	p := newPolicy(8)
	route(p, 0, cpuOnly(), 0, 1, 2, 3)
	loading := expertsOf(p.Background(2, anyLayer))
	if d := route(p, 0, cpuOnly(), 0, 1, 2, 3); len(loading) != 2 || len(d.OnCPU) != 4 {
		t.Errorf("with %v loading, the CPU got %v, want all four", loading, d.OnCPU)
	}
	if d := route(p, 0, linkOnly(), loading[0], 9, 10, 11); !d.AwaitAll || len(d.Copies) != 3 {
		t.Errorf("got %+v, want a wait for the one that is loading, and no second copy of it", d)
	}
	p.Landed()
	if d := route(p, 0, cpuOnly(), loading[0], loading[1], 9, 10); d.Misses != 0 {
		t.Errorf("got %+v, want hits", d)
	}
}

// The card is a plain array that the copies write to.
func TestEveryRouteFindsItsExpert(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, slots := range []int{5, 12, 40} {
		p := newPolicy(slots)
		card := make([]int, slots)
		write := func(copies []Copy) {
			for _, c := range copies {
				card[c.Slot] = c.Layer*testExperts + int(c.Expert)
			}
		}
		var background []Copy
		for step := range 3000 {
			layer := step % 2
			var ids []int32
			for range 1 + random.IntN(4) {
				for _, expert := range random.Perm(testExperts / 2)[:testUsed] {
					ids = append(ids, int32(expert))
				}
			}
			got := make([]int32, len(ids))
			d := p.Route(Routing{Layer: layer, IDs: ids, Costs: Costs{LinkBytesPerSecond: 1e9, CPUBytesPerSecond: random.Float64() * 2e9}}, got)
			write(d.Copies)
			if d.AwaitAll || random.IntN(3) == 0 {
				write(background)
				background = nil
				p.Landed()
			}
			prefetches := p.Prefetch(Guess{Layer: 1 - layer, Scores: scoresFor(random.Int32N(testExperts)), Ranks: 1}, random.Int64N(3*testBytes), anyLayer)
			write(prefetches) // they run beside this layer's experts
			if background == nil {
				background = slices.Clone(p.Background(2, anyLayer))
				for _, c := range background {
					card[c.Slot] = None
				}
			}
			for i, slot := range got {
				onCPU := slices.ContainsFunc(d.OnCPU, func(m Miss) bool { return m.Expert == ids[i] && slices.Contains(m.Routes, i) })
				if onCPU != (slot == None) || !onCPU && card[slot] != layer*testExperts+int(ids[i]) {
					t.Fatalf("%d slots, step %d: route %d to expert %d has slot %d, on the CPU: %t", slots, step, i, ids[i], slot, onCPU)
				}
			}
		}
	}
}

func TestRefillPrefersThePromptsEnd(t *testing.T) {
	p := newPolicy(8)
	prompt := slices.Concat(slices.Repeat([]int32{0, 1, 2, 3}, 500), slices.Repeat([]int32{4, 5, 6, 7}, 100))
	p.Lend(0)
	needed := make([]bool, testExperts)
	if count := p.Prefilled(0, prompt, needed); count != 8 || !needed[7] || needed[8] {
		t.Errorf("%d experts are needed: %v", count, needed)
	}
	if got := p.Likeliest(0)[:4]; !slices.Equal(got, []int32{0, 1, 2, 3}) {
		t.Errorf("the likeliest for a prefill are %v, want the most used", got)
	}
	got := expertsOf(p.Refill(0.5))
	slices.Sort(got)
	if !slices.Equal(got, []int32{4, 5, 6, 7}) {
		t.Errorf("half the pool was refilled with %v, want the last tokens' experts", got)
	}
}

func TestShortlistKeepsTheCommonAndTheLatestTokens(t *testing.T) {
	s := NewShortlist(100, 3, 3)
	rows := s.Learn(nil, []int32{1, 50, 51, 50, -7, 100, 70, 80})
	want := []Row{{50, 3, 2}, {70, 5, 1}, {80, 3, 1}}
	if !slices.Equal(rows, want) || !slices.Equal(s.Tokens(), []int32{0, 1, 2, 80, 51, 70}) {
		t.Errorf("got the rows %v and the tokens %v, want %v", rows, s.Tokens(), want)
	}
	s.Forget()
	if rows := s.Learn(nil, []int32{70}); !slices.Equal(s.Tokens(), []int32{0, 1, 2, 70}) || len(rows) != 1 {
		t.Errorf("after Forget: %v and the rows %v", s.Tokens(), rows)
	}
}
