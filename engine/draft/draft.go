// Package draft guesses a reply's next tokens, so that one pass of the model can check several. Guesses come from
// earlier text or from the model's draft head, and only as many are made as the measured odds and costs repay.
// It loads no library. docs/drafts.md has the reasons.
package draft

import "time"

// MostTokens is the size of the largest pass: a token and its drafts. Every size is a power of two.
const MostTokens = 1 << (passSizes - 1)

const (
	// headDepth is the most guesses asked of a head, which is trained for one and gets worse with each.
	headDepth = 3
	// leastGain is how much faster than single tokens a pass must promise to be, since the estimates are rough.
	leastGain = 1.08
	// A head that is not in full use shows now and then what it would have guessed: at most every probeEvery passes,
	// and for at most probeShare of the time.
	probeEvery, probeShare = 64, 0.01
	// headRun is how many passes a size chosen for the head is expected to stay.
	headRun = 64
)

// Head fills guesses with the tokens that it expects after next, which the model has not read yet.
type Head func(next int32, guesses []int32) error

// odds is the recent share of guesses that were right.
type odds float64

// How far one outcome moves the odds. Probes are rare, so each counts for more.
const usualWeight, probeWeight = 1.0 / 32, 1.0 / 8

func (o *odds) observe(right bool, weight odds) {
	if *o -= *o * weight; right {
		*o += weight
	}
}

// Pass is what the model reads next: the token last added, then drafts, then padding.
//
// Padding keeps the pass's size, for which llama.cpp has built its graph, while fewer drafts are worth checking. The
// expert tier gives it the first token's experts, so it costs little.
type Pass struct {
	Tokens []int32
	Live   int // how many of them are not padding
}

// Drafts are the guesses to check.
func (p Pass) Drafts() []int32 { return p.Tokens[1:p.Live] }

// Drafter plans the passes of one model's replies, and learns from them. One goroutine at a time uses it.
type Drafter struct {
	most  int // tokens of a pass
	clock func() time.Duration
	costs costs
	pass  [MostTokens]int32
	idle  float64 // seconds that padding has cost since the last pass with a draft

	// HeadOnly takes no drafts from earlier text.
	HeadOnly bool

	text      []int32 // the prompt and the reply so far
	match     match
	matchOdds [matchClasses]odds

	head      Head
	headOdds  [headDepth]odds // of each guess, if those before it were right
	headSteps timings
	headIdle  int // passes since the head last guessed to its full depth
	guesses   [headDepth]int32
	guessed   int // how many guesses there are
	scored    int // how many of them the reply has reached
	weight    odds
}

// New returns a drafter for a model that can take back undo tokens of a pass. head may be nil. The clock must tick in
// microseconds.
func New(undo int, head Head, clock func() time.Duration) *Drafter {
	return &Drafter{
		most: min(undo+1, MostTokens), head: head, clock: clock,
		matchOdds: [...]odds{.15, .3, .45, .65, .8, .92}, headOdds: [...]odds{.7, .6, .6},
	}
}

// Begin starts a reply, and erases the text of the one before.
func (d *Drafter) Begin(prompt []int32) {
	clear(d.text)
	d.text = append(d.text[:0], prompt...)
	d.match, d.guessed, d.scored = find(d.text), 0, 0
	d.costs.size = 0 // the prompt's graph has replaced the last one
}

// Add appends the token that the model chose. It scores the guesses whether or not a pass checked them, so knowing
// the odds costs no pass.
func (d *Drafter) Add(token int32) {
	if d.match.length > 0 {
		d.matchOdds[class(d.match.length)].observe(d.text[d.match.next] == token, usualWeight)
	}
	if d.scored < d.guessed {
		right := d.guesses[d.scored] == token
		d.scoreGuess(right)
	}
	d.text = append(d.text, token)
	d.match = find(d.text)
}

// scoreGuess notes how the head's next guess fared. Deeper guesses than it was asked for are slowly taken to be as good
// as its last, so that they get tried.
func (d *Drafter) scoreGuess(right bool) {
	scored := &d.headOdds[d.scored]
	scored.observe(right, d.weight)
	d.scored++
	if d.scored == d.guessed {
		for deeper := d.guessed; deeper < headDepth; deeper++ {
			d.headOdds[deeper] += (*scored - d.headOdds[deeper]) * usualWeight
		}
	}
	if !right {
		d.guessed = 0
	}
}

// Next returns the next pass, for a reply that may get that many more tokens, in a context with that much room. It is
// valid until the next call.
func (d *Drafter) Next(wanted, room int) (Pass, error) {
	wanted = min(wanted, room)
	choice := d.choose(min(wanted, d.most), min(room, d.most))
	pass := Pass{Tokens: d.pass[:choice.size], Live: choice.live}
	for i := range pass.Tokens {
		pass.Tokens[i] = d.text[len(d.text)-1]
	}
	if choice.live > 1 && !choice.fromHead {
		d.match.continuation(d.text, pass.Drafts())
	}
	d.headIdle++
	depth, weight := 0, odds(usualWeight)
	if choice.fromHead {
		depth = choice.live - 1
	}
	if wanted > headDepth && d.probeDue() {
		depth, weight = headDepth, probeWeight
	}
	if depth == 0 {
		return pass, nil
	}
	guesses, err := d.ask(depth, weight)
	if choice.fromHead {
		copy(pass.Drafts(), guesses[:])
	}
	return pass, err
}

func (d *Drafter) probeDue() bool {
	return d.head != nil && d.headIdle >= probeEvery &&
		headDepth*d.headSteps.median() <= probeShare*float64(d.headIdle)*d.costs.single()
}

// Ran records how long the model took over a pass.
func (d *Drafter) Ran(p Pass, took time.Duration) {
	d.costs.record(len(p.Tokens), p.Live, took)
	if p.Live > 1 || len(p.Tokens) == 1 {
		d.idle = 0
	} else {
		d.idle += took.Seconds() - d.costs.single()
	}
}

// ask has the head guess, and keeps the guesses for scoring unless a probe's still wait for that.
func (d *Drafter) ask(depth int, weight odds) (guesses [headDepth]int32, err error) {
	began := d.clock()
	if err := d.head(d.pass[0], guesses[:depth]); err != nil {
		return guesses, err
	}
	d.headSteps.add(timing{seconds: (d.clock() - began).Seconds() / float64(depth)})
	if depth == headDepth {
		d.headIdle = 0
	}
	if d.scored >= d.guessed {
		d.guesses, d.guessed, d.scored, d.weight = guesses, depth, 0, weight
	}
	return guesses, nil
}

// choice is a kind of pass.
type choice struct {
	size, live int
	fromHead   bool
}

// choose returns the pass that promises most tokens a second, with at most that many live tokens and tokens in all.
func (d *Drafter) choose(mostLive, room int) choice {
	best := choice{size: 1, live: 1}
	if !d.costs.known() {
		return best
	}
	seconds, change := d.costs.estimate()
	present := d.costs.size
	// Padding pays until it has cost as much as a change of size, there and back.
	if present > 1 && present <= room && d.idle < 2*change && d.costs.paddedCost(1, seconds[sizeIndex(present)])-seconds[0] < change {
		best.size = present
	}
	bestRate := leastGain / seconds[0]
	consider := func(size, live int, seconds, changes float64) {
		if rate, fromHead := d.rate(live, seconds, changes); rate > bestRate {
			bestRate = rate
			best = choice{size, live, fromHead}
		}
	}
	for size := 2; size <= room; size *= 2 {
		full := seconds[sizeIndex(size)]
		changes := 2 * change
		if size == present || present == 0 {
			changes = 0
		}
		if size <= mostLive {
			consider(size, size, full, changes)
		}
		for live := 2; size == present && live < size && live <= mostLive; live++ {
			consider(size, live, d.costs.paddedCost(live, full), 0)
		}
	}
	return best
}

// rate returns the tokens a second of passes with that many live tokens, from the better source. What changes of size
// cost is spread over the passes until the next.
func (d *Drafter) rate(live int, seconds, changes float64) (rate float64, fromHead bool) {
	if d.match.length > 0 && !d.HeadOnly {
		tokens, all := expect(live, func(j int) odds { return d.matchOdds[class(d.match.length+j)] })
		rate = tokens / (seconds + changes*(1-all))
	}
	if d.head == nil || live-1 > headDepth {
		return rate, false
	}
	if d.headSteps.count >= trusted {
		seconds += float64(live-1) * d.headSteps.median()
	}
	tokens, _ := expect(live, func(j int) odds { return d.headOdds[j] })
	headRate := tokens / (seconds + changes/headRun)
	return max(rate, headRate), headRate > rate
}

// expect returns how many tokens a pass yields on average, and the chance that all its drafts are right.
func expect(size int, of func(draft int) odds) (tokens, all float64) {
	tokens, all = 1, 1
	for j := range size - 1 {
		all *= float64(of(j))
		tokens += all
	}
	return tokens, all
}
