package prefix

import "slices"

const (
	// leastGap is the least distance between snapshots that were not asked for. Reading fewer tokens is about as
	// quick as copying a snapshot.
	leastGap = 256
	// leastShared is the least saving for which a snapshot may cost a long pass.
	leastShared = 512
)

// Cut is a point of a prompt at which a pass ends, for a snapshot.
type Cut struct {
	At    int
	Place Place
}

// Reading is a prompt that is about to be read.
type Reading struct {
	Tokens []int32
	From   int   // the tokens before are in the context
	End    Cut   // before the reply's opener
	System int   // the end of the system message and the tools; 0 without them
	Fork   int   // where the prompt left an earlier one, as the next may again
	Turns  []int // the ends of the other turns

	Chunk int // the most tokens of a pass
	Short int // a pass of more tokens costs about as much as a whole chunk
	Most  int // how many snapshots the conversation may keep
}

// Cuts chooses the snapshots to take on the way, in order. Only a system message or a fork that saves much may add
// a long pass.
func (r Reading) Cuts() []Cut {
	var cuts []Cut
	try := func(c Cut, mayCost bool) {
		i, taken := slices.BinarySearchFunc(cuts, c.At, func(c Cut, at int) int { return c.At - at })
		if taken || len(cuts) >= r.Most || c.At < max(r.From, 1) || c.At >= len(r.Tokens) || inPicture(r.Tokens, c.At) {
			return
		}
		before, after := r.around(cuts, c.At)
		if mayCost || r.longPasses(c.At-before)+r.longPasses(after-c.At) <= r.longPasses(after-before) {
			cuts = slices.Insert(cuts, i, c)
		}
	}
	try(r.End, true)
	if r.System > r.From {
		try(Cut{r.System, System}, r.System-r.From >= leastShared)
	}
	if before, after := r.around(cuts, r.Fork); r.Fork-before >= leastShared && after-r.Fork >= r.Short {
		try(Cut{At: r.Fork}, true)
	}
	spread := func(at int) {
		if before, after := r.around(cuts, at); at-before >= leastGap && after-at >= max(leastGap, (len(r.Tokens)-at)/2) {
			try(Cut{At: at}, false)
		}
	}
	for _, at := range slices.Backward(r.Turns) {
		spread(at)
	}
	// Passes end at these anyway, and a question about a long text may change without it.
	start, end := r.around(cuts, r.End.At-1)
	for at := start + (end-start)/r.Chunk*r.Chunk; at > start; at -= r.Chunk {
		spread(at)
	}
	return cuts
}

// around returns the ends of the run between cuts in which a point lies.
func (r Reading) around(cuts []Cut, at int) (before, after int) {
	before = r.From
	for _, c := range cuts {
		if c.At > at {
			return before, c.At
		}
		before = c.At
	}
	return before, len(r.Tokens)
}

func (r Reading) longPasses(tokens int) int {
	if r.Short >= r.Chunk {
		return 0
	}
	return (tokens + r.Chunk - r.Short - 1) / r.Chunk
}
