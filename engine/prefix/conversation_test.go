package prefix

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// text makes tokens of a string, in which # is a picture's row.
func text(s string) []int32 {
	tokens := []int32(s)
	for i, t := range tokens {
		if t == '#' {
			tokens[i] = -1
		}
	}
	return tokens
}

func TestMatch(t *testing.T) {
	plain := Conversation{Tokens: text("abc###defg"), Settled: 8}
	hybrid := Conversation{Tokens: text("abcdefghij"), Settled: 8, Floor: 10, Snapshots: []Snapshot{{At: 3}, {At: 8}}}
	for _, c := range []struct {
		name   string
		held   Conversation
		prompt string
		want   Match
	}{
		{"extended", plain, "abc###defgh", Match{Shared: 10, Keep: 10, Continues: true}},
		{"the same", plain, "abc###defg", Match{Shared: 10, Keep: 9, Continues: true}},
		{"changed", plain, "abc###dX", Match{Shared: 7, Keep: 7, Differs: true}},
		{"a shorter picture", plain, "abc##X", Match{Shared: 5, Keep: 3, Differs: true}},
		{"a longer picture", plain, "abc####X", Match{Shared: 6, Keep: 3, Differs: true}},
		{"hybrid, extended", hybrid, "abcdefghijk", Match{Shared: 10, Keep: 10, Continues: true}},
		{"hybrid, the same", hybrid, "abcdefghij", Match{Shared: 10, Keep: 8, Continues: true}},
		{"hybrid, another reply", hybrid, "abcdefghXY", Match{Shared: 8, Keep: 8, Differs: true, Continues: true}},
		{"hybrid, ending at a snapshot", hybrid, "abcdefgh", Match{Shared: 8, Keep: 3, Continues: true}},
		{"hybrid, before any snapshot", hybrid, "abX", Match{Shared: 2, Differs: true}},
	} {
		if got := c.held.Match(text(c.prompt)); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestOldSnapshotsAreSpreadOut(t *testing.T) {
	var c Conversation
	for turn := 1; turn <= 200; turn++ {
		c.Tokens = make([]int32, 100*turn)
		c.AddSnapshot(map[int]Place{1: System, 20: Question, 37: Question}[turn], []byte{1}, 8)
	}
	var at []int
	for _, s := range c.Snapshots {
		at = append(at, s.At)
	}
	if len(at) != 8 || at[0] != 100 || !slices.Contains(at, 3700) || at[7] != 20000 {
		t.Fatalf("snapshots at %v, want eight with the system's, the last question's and the latest", at)
	}
	// Wherever a prompt differs, what is read again stays in proportion to what follows the change.
	for back := 100; back < 19900; back += 100 {
		if kept := at[c.snapshotsUpTo(20000-back)-1]; 20000-kept > 8*back {
			t.Fatalf("with snapshots at %v, a change %d from the end goes back to %d", at, back, kept)
		}
	}
}

func TestCuts(t *testing.T) {
	for _, c := range []struct {
		name    string
		length  int
		reading Reading
		want    []int
	}{
		{"a next turn", 9000, Reading{From: 8000, System: 6000, Turns: []int{7000, 8400}, Short: 32}, []int{8995}},
		{"a short system message is not worth a pass", 3000, Reading{System: 300, Short: 32}, []int{2995}},
		{"a long one is", 3000, Reading{System: 2000, Short: 32}, []int{2000, 2995}},
		{"turns that cost no pass", 6000, Reading{Turns: []int{1000, 3000, 5000}, Short: 32}, []int{3000, 5995}},
		{"where passes are cheap", 3000, Reading{System: 300, Turns: []int{1000, 2000, 2100, 2900}, Short: 4096}, []int{300, 1000, 2100, 2995}},
		{"a fork", 3000, Reading{Fork: 1500, Short: 32}, []int{1500, 2995}},
		{"a long text", 20000, Reading{Short: 32}, []int{4096, 12288, 16384, 19995}},
	} {
		r := c.reading
		r.Tokens, r.End, r.Chunk, r.Most = make([]int32, c.length), Cut{At: c.length - 5}, 4096, 8
		var got []int
		for _, cut := range r.Cuts() {
			got = append(got, cut.At)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: cuts at %v, want %v", c.name, got, c.want)
		}
	}
}

func TestOnlyASystemMessageAddsALongPass(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		length := 20 + random.IntN(20000)
		r := Reading{Tokens: make([]int32, length), From: random.IntN(length), End: Cut{At: length - 5}, Chunk: 512 << random.IntN(4), Short: 32, Most: 2 + random.IntN(7)}
		for at := 1 + random.IntN(3000); at < length; at += 1 + random.IntN(3000) {
			r.Turns = append(r.Turns, at)
		}
		allowed := random.IntN(2)
		r.System = allowed * random.IntN(length)
		long := func(cuts []Cut) (passes int) {
			at := r.From
			for _, c := range append(cuts, Cut{At: length}) {
				for ; at < c.At; at = min(at+r.Chunk, c.At) {
					if c.At-at > r.Short {
						passes++
					}
				}
			}
			return passes
		}
		if cuts := r.Cuts(); long(cuts) > long(nil)+allowed || len(cuts) > r.Most {
			t.Fatalf("%d tokens from %d in chunks of %d: the cuts %v make %d long passes of %d", length, r.From, r.Chunk, cuts, long(cuts), long(nil))
		}
	}
}
