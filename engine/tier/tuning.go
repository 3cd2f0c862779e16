package tier

import (
	"math"
	"slices"
	"time"

	"shale/engine/tier/graph"
	"shale/engine/tier/policy"
)

// Tuning holds the choices that depend on the PC. None of them changes a result by more than rounding.
type Tuning struct {
	// Pinned and Unpinned are how experts in each kind of host memory reach the card.
	Pinned   Path `json:"pinned"`
	Unpinned Path `json:"unpinned"`
	Writers  int  `json:"writers"` // how many threads the carrier Writers has

	Threads           int       `json:"threads"`              // for missed experts
	CPUBytesPerSecond float64   `json:"cpu_bytes_per_second"` // 0 never uses the CPU
	ClassSpeeds       []float64 `json:"class_speeds"`         // of the CPU on each class of layers, relative to that; none means 1
	// Lead and Fallback are as in policy.Costs. Lead is for one token, and each further one adds a quarter of it.
	Lead     time.Duration `json:"lead_ns"`
	Fallback time.Duration `json:"fallback_ns"`

	// LinkShare is the part of a layer's time for which the link prefetches. Past 1 the card would wait, and
	// 0 stops prefetching in a prefill too.
	LinkShare float64 `json:"link_share"`
	// Guess is how many experts to guess for a token, as a share of those that it routes to; GuessMany is the same
	// for a pass of several tokens, which leaves the link less time for wrong guesses.
	Guess     float64 `json:"guess"`
	GuessMany float64 `json:"guess_many"`
	// Watch is how long to watch memory for a download before asking the driver.
	Watch time.Duration `json:"watch_ns"`
	// Direct has a decode pass use transfer.Direct, where the card can.
	Direct bool        `json:"direct"`
	Pieces []int       `json:"pieces"` // as in transfer.Launcher
	Forms  graph.Forms `json:"forms"`

	// TwoStageTokens is the shortest prefill that borrows a second stage. A shorter one computes too briefly to hide
	// much, and is better off with the experts that the chunk holds.
	TwoStageTokens int `json:"two_stage_tokens"`
	// AheadLayers is how many of its last layers such a prefill may queue without waiting for the card; see RunAhead.
	AheadLayers int `json:"ahead_layers"`
	// RefillShare is how much of the cache that a prefill took is filled again before the next decode pass.
	RefillShare float64 `json:"refill_share"`
}

// Carrier is a way for copies to reach the card.
type Carrier string

// The carriers.
const (
	MainStream Carrier = "main"    // the stream that computes
	SideStream Carrier = "side"    // a second one
	Writers    Carrier = "writers" // threads; see transfer.Writers
)

// Path is how experts reach the card.
type Path struct {
	// Demand carries the copies that a layer waits for.
	Demand         Carrier `json:"demand"`
	BytesPerSecond float64 `json:"bytes_per_second"`
	// Prefetch carries the others, and is not MainStream. Writers wake too slowly for guesses, so in a decode pass
	// they only fill the cache in the background.
	Prefetch Carrier `json:"prefetch"`
}

func (p Path) sound(writers int) bool {
	known := slices.Contains([]Carrier{MainStream, SideStream, Writers}, p.Demand) && slices.Contains([]Carrier{SideStream, Writers}, p.Prefetch)
	return known && p.BytesPerSecond > 0 && (writers > 0 || p.Demand != Writers && p.Prefetch != Writers)
}

// Sound reports whether a tuning that was read from a file can be run with.
func (t Tuning) Sound(mostThreads int) bool {
	within := func(most float64, values ...float64) bool {
		return !slices.ContainsFunc(values, func(v float64) bool { return !(v >= 0 && v <= most) })
	}
	return t.Pinned.sound(t.Writers) && t.Unpinned.sound(t.Writers) &&
		within(float64(mostThreads), float64(t.Threads), float64(t.Writers)) &&
		t.CPUBytesPerSecond >= 0 && within(100, t.ClassSpeeds...) &&
		within(1, t.LinkShare, t.Guess, t.GuessMany, t.RefillShare, t.Watch.Seconds()) &&
		within(graph.MostBatchedTokens, float64(t.Forms.BatchedTokens)) &&
		!slices.ContainsFunc(t.Pieces, func(n int) bool { return n < 1 })
}

func (t *Tuning) path(l *layer) Path {
	if l.pinned {
		return t.Pinned
	}
	return t.Unpinned
}

// costs are those of a layer in a pass of that many tokens.
func (t *Tuning) costs(l *layer, tokens int) policy.Costs {
	c := policy.Costs{LinkBytesPerSecond: t.path(l).BytesPerSecond, Fallback: t.Fallback}
	c.Lead = t.Lead * time.Duration(min(tokens, DecodeTokens)+3) / 4
	if l.expert != nil {
		c.CPUBytesPerSecond = t.CPUBytesPerSecond
	}
	if l.class < len(t.ClassSpeeds) {
		c.CPUBytesPerSecond *= t.ClassSpeeds[l.class]
	}
	return c
}

// guessRanks is how many experts to guess for each token of a layer.
func (t *Tuning) guessRanks(l *layer, tokens int) int {
	switch {
	case t.path(l).Prefetch != SideStream:
		return 0
	case tokens > 1:
		return int(math.Round(t.GuessMany * float64(l.used)))
	}
	return int(math.Round(t.Guess * float64(l.used)))
}
