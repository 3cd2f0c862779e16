package bench

import (
	"slices"

	"shale/engine"
	"shale/engine/plan"
	"shale/engine/runner"
	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/units"
)

// Options say what to measure.
type Options struct {
	Files engine.Files
	Load  options.Engine // as a server would get them
	// Generated says that the model is one of synth.FullSize. Its text is then synth.Text, and its head's guesses are set.
	Generated bool
	Machine   func([]plan.Card) plan.Machine // as in engine.Config
	FreeRAM   func() (int64, error)

	// Slots, unless 0, is the budget: a cache of so many experts.
	Slots int

	Peer         bool
	Rounds       int
	Tokens       int       // timed tokens of each decode; 0 skips decoding
	Accepted     []float64 // the generated head is timed as if each pass of three drafts yielded so many tokens
	PromptTokens []int     // a prompt of each of these lengths is timed
	Depths       []int     // decoding and the prompt are timed in a conversation of each of these lengths
	Chunks       []int     // the peer tries these for a long prompt
	Agent        bool      // time an agent's task
	Progress     func(step string, doneBytes, totalBytes int64)
}

const (
	// shortPrompt is the longest that is read in the middle of a conversation, as a tool's result is.
	shortPrompt = 1024
	leastChunk  = 512
	mostTokens  = 1 << 18
	// headDrafts is how many drafts Accepted is about.
	headDrafts = 3
)

// Validate reports the first option that is out of range.
func (o Options) Validate() error {
	for _, c := range []struct {
		flag        string
		values      []int
		least, most int
	}{
		{"rounds", []int{o.Rounds}, 1, 100}, {"tokens", []int{o.Tokens}, 0, 8192}, {"slots", []int{o.Slots}, 0, 1 << 24},
		{"threads", []int{o.Load.Threads}, 0, 512}, {"prompt", o.PromptTokens, 1, mostTokens}, {"chunk", o.Chunks, leastChunk, 16384},
		{"depth", o.Depths, 1, mostTokens},
	} {
		for _, v := range c.values {
			if v < c.least || v > c.most {
				return fault.New(fault.Invalid, "--%s %d is out of range.", c.flag, v).Fix("Choose from %d to %s.", c.least, units.Count(c.most))
			}
		}
	}
	if i := slices.IndexFunc(o.Accepted, func(v float64) bool { return !(v >= 1 && v <= headDrafts+1) }); i >= 0 {
		return fault.New(fault.Invalid, "--accept %v is out of range.", o.Accepted[i]).Fix("Choose from 1 to %d tokens a pass.", headDrafts+1)
	}
	if o.Tokens == 0 && len(o.PromptTokens) == 0 && len(o.Depths) == 0 && !o.Agent {
		return fault.New(fault.Invalid, "There is nothing to measure.").Fix("Give --tokens, --prompt, --depth or --agent.")
	}
	return nil
}

// sizeCache turns Slots into an option of the load.
func (b *bench) sizeCache(cards []runner.Card) error {
	if b.Slots == 0 {
		return nil
	}
	needs := plan.Measure(b.header)
	if len(cards) == 0 || needs.ExpertBytes == 0 {
		return fault.New(fault.Invalid, "--slots needs a graphics card and a mixture-of-experts model.").Fix("Leave it out.")
	}
	b.Load.CacheBytes = units.Size(int64(b.Slots) * needs.SlotBytes())
	return nil
}

// contextTokens is the longest conversation of the tests.
func (o Options) contextTokens() int {
	deepest := 0
	for _, depth := range slices.Sorted(slices.Values(o.Depths)) {
		deepest = max(depth, deepest+1) + o.depthTokens()
	}
	return max(o.shallowTokens(), deepest+1)
}

// shallowTokens is the same without Depths.
func (o Options) shallowTokens() int {
	tokens := openingTokens + o.warmTokens() + o.Tokens + 2
	for _, n := range o.PromptTokens {
		if n <= shortPrompt {
			tokens = max(tokens, openingTokens+o.warmTokens()+shortRepeats*(n+shortReply))
		} else {
			tokens = max(tokens, n+2*afterPrompt+2)
		}
	}
	if o.Agent {
		tokens = max(tokens, agentPrompt+agentReply+agentTurns*(agentTurn+agentReply))
	}
	return tokens + 1
}

// warmTokens precede each timed decode, to fill the caches and let the drafter learn its costs.
func (o Options) warmTokens() int { return max(o.Tokens/2, 8) }
