package bench

import (
	"fmt"
	"slices"
	"time"
)

// The contenders' names.
const (
	Shale         = "Shale"
	withoutDrafts = "Shale without drafts"
	laterReply    = "Shale, in the next reply"
	shortWindow   = "Shale, in an empty window of 32,768"
	peerCache     = "llama.cpp, own expert cache"
	peerCPU       = "llama.cpp, experts on the CPU"
	peerWhole     = "llama.cpp, all in VRAM"
)

// The units of rows.
const (
	inTokensPerSecond = "tokens/s"
	inSeconds         = "seconds"
)

// Report is what a run measured.
type Report struct {
	Device    string     `json:"device"`
	Backend   string     `json:"backend"`
	CPU       string     `json:"cpu"`
	VRAMBytes int64      `json:"vram_bytes"` // the budget: weights, KV, compute buffer and cache
	Tier      *TierSetup `json:"tier"`       // nil if Shale does not use the tier
	Notes     []string   `json:"notes"`
	Rows      []*Row     `json:"rows"` // by test, then contender
}

// TierSetup is the expert tier's size, and what it measured of the PC.
type TierSetup struct {
	Slots              int     `json:"slots"`
	Experts            int     `json:"experts"`
	CacheBytes         int64   `json:"cache_bytes"`
	Chunk              int     `json:"chunk"` // the most tokens of a pass
	Threads            int     `json:"threads"`
	LinkBytesPerSecond float64 `json:"link_bytes_per_second"`
	CPUBytesPerSecond  float64 `json:"cpu_bytes_per_second"`
}

// Row is one contender's result in one test.
type Row struct {
	Test          string    `json:"test"`
	Contender     string    `json:"contender"`
	Chunk         int       `json:"chunk,omitempty"` // the peer's for a long prompt, the best of those tried
	Unit          string    `json:"unit"`
	Rounds        []float64 `json:"rounds"`
	Median        float64   `json:"median"`
	Spread        float64   `json:"spread"`                    // (fastest - slowest) / median
	Ratio         float64   `json:"ratio"`                     // how many times as fast Shale is
	TokensPerPass float64   `json:"tokens_per_pass,omitempty"` // of Shale's decoding, in the last round
	Routes        *Routes   `json:"routes,omitempty"`
}

// Routes say where the tier found its experts in the timed passes, and where those passes' time went.
type Routes struct {
	Cached   int64 `json:"cached"`   // on the card already
	Guessed  int64 `json:"guessed"`  // on the card just in time, by a guess
	Copied   int64 `json:"copied"`   // waited for
	Computed int64 `json:"computed"` // on the CPU
	Guesses  int64 `json:"guesses"`  // copies made on a guess
	Passes   int64 `json:"passes"`
	Graphs   int64 `json:"graphs"` // that llama.cpp built anew for those

	KVReads int64 `json:"kv_reads,omitempty"` // cells of a streamed KV that attention read
	KVHits  int64 `json:"kv_hits,omitempty"`  // and those of them that were on the card

	Wait time.Duration `json:"wait_ns"` // for the card
	CPU  time.Duration `json:"cpu_ns"`  // for the CPU's experts
	Own  time.Duration `json:"own_ns"`  // routing, and handing work to the driver
	Head time.Duration `json:"head_ns"` // the draft head's guesses
	Rest time.Duration `json:"rest_ns"` // llama.cpp's graphs and inputs, the card's last layer and output, and sampling
}

func (r *Report) add(test, contender string, chunk int, rate float64) *Row {
	i := slices.IndexFunc(r.Rows, func(row *Row) bool { return row.Test == test && row.Contender == contender && row.Chunk == chunk })
	if i < 0 {
		i = len(r.Rows)
		r.Rows = append(r.Rows, &Row{Test: test, Contender: contender, Chunk: chunk, Unit: inTokensPerSecond})
	}
	r.Rows[i].Rounds = append(r.Rows[i].Rounds, rate)
	return r.Rows[i]
}

func (r *Report) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// speed is larger for a better median.
func (row *Row) speed() float64 {
	if row.Unit == inSeconds {
		return 1 / row.Median
	}
	return row.Median
}

func (row *Row) count(before, after counters, took time.Duration) {
	if row.Routes == nil {
		row.Routes = &Routes{}
	}
	r, guessed := row.Routes, after.GuessesCaught-before.GuessesCaught
	r.Cached += after.Hits - before.Hits - guessed
	r.Guessed += guessed
	r.Copied += after.Copied - before.Copied
	r.Computed += after.Computed - before.Computed
	r.Guesses += after.Guesses - before.Guesses
	r.Passes += after.Passes - before.Passes
	r.KVReads += after.KVReads - before.KVReads
	r.KVHits += after.KVHits - before.KVHits
	r.Graphs += after.Graphs - before.Graphs
	wait := after.Wait - before.Wait
	cpu := after.CPU - before.CPU
	own := after.Own - before.Own
	head := after.guessTime - before.guessTime
	r.Wait += wait
	r.CPU += cpu
	r.Own += own
	r.Head += head
	r.Rest += took - wait - cpu - own - head
}

// summarise keeps each contender's best chunk, which is the one that went on after the first round, groups the rows by test, and works out the ratios.
func (r *Report) summarise() {
	var tests []string
	var best []*Row
	for _, row := range r.Rows {
		sorted := slices.Sorted(slices.Values(row.Rounds))
		row.Median = (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
		row.Spread = (sorted[len(sorted)-1] - sorted[0]) / row.Median
		if !slices.Contains(tests, row.Test) {
			tests = append(tests, row.Test)
		}
		i := slices.IndexFunc(best, func(b *Row) bool { return b.Test == row.Test && b.Contender == row.Contender })
		if i < 0 {
			best = append(best, row)
		} else if len(row.Rounds) > len(best[i].Rounds) || len(row.Rounds) == len(best[i].Rounds) && row.speed() > best[i].speed() {
			best[i] = row
		}
	}
	slices.SortStableFunc(best, func(a, b *Row) int { return slices.Index(tests, a.Test) - slices.Index(tests, b.Test) })
	for _, row := range best {
		if i := slices.IndexFunc(best, func(b *Row) bool { return b.Test == row.Test && b.Contender == Shale }); i >= 0 {
			row.Ratio = best[i].speed() / row.speed()
		}
	}
	r.Rows, r.Notes = best, append([]string{}, r.Notes...)
}
