package tier

import (
	"math"
	"slices"
	"time"

	"shale/engine/tier/cache"
)

// Tuning holds the choices that depend on the PC. None of them changes a result by more than rounding.
type Tuning struct {
	Costs   cache.Costs `json:"costs"`
	Threads int         `json:"threads"` // for missed experts
	// LinkShare is the part of a layer's time for which the link copies ahead. Past 1 the card would wait.
	LinkShare float64 `json:"link_share"`
	// Guess is how many experts to guess for a token, as a share of those that it routes to; GuessMany is the same
	// for a pass of several tokens, which leaves the link less time for wrong guesses.
	Guess     float64 `json:"guess"`
	GuessMany float64 `json:"guess_many"`
	// Watch is how long to watch memory for a download before asking the driver.
	Watch time.Duration `json:"watch_ns"`
	// Pieces are the numbers of operations to launch at once; the last repeats. None launches a layer whole.
	Pieces []int `json:"pieces"`
	// OverlapTokens is the shortest pass that borrows a second chunk to copy a layer ahead. A shorter one computes too
	// briefly to hide much, and is better off with the experts that the chunk holds.
	OverlapTokens int `json:"overlap_tokens"`
	// SideDemand sends the copies that a layer waits for down the second lane too: they then run beside the shared
	// expert, and the copies ahead cannot get in front of them.
	SideDemand bool `json:"side_demand"`
	// Writers is how many threads make the second lane; 0 makes it a stream.
	Writers int `json:"writers"`
	// SideBytesPerSecond is the second lane's speed.
	SideBytesPerSecond float64 `json:"side_bytes_per_second"`
}

// Sound reports whether a tuning that was read from a file can be run with.
func (t Tuning) Sound(mostThreads int) bool {
	within := func(most float64, values ...float64) bool {
		return slices.Min(values) >= 0 && slices.Max(values) <= most
	}
	return t.Costs.LinkBytesPerSecond > 0 && t.SideBytesPerSecond > 0 && t.Costs.CPUBytesPerSecond >= 0 &&
		within(float64(mostThreads), float64(t.Threads), float64(t.Writers)) && within(1, t.LinkShare, t.Guess, t.GuessMany) &&
		within(1, t.Watch.Seconds()) && !slices.ContainsFunc(t.Pieces, func(n int) bool { return n < 1 })
}

func (t Tuning) linkBytes(busy time.Duration) int64 {
	return int64(t.LinkShare * t.SideBytesPerSecond * busy.Seconds())
}

func (t Tuning) guessRanks(tokens, used int) int {
	if tokens > 1 {
		return int(math.Round(t.GuessMany * float64(used)))
	}
	return int(math.Round(t.Guess * float64(used)))
}
