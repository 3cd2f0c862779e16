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
	headRun = 16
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

// Drafter plans the passes of one model's replies, and learns from them. One goroutine at a time uses it.
type Drafter struct {
	most  int // tokens of a pass
	clock func() time.Duration
	costs costs
	pass  [MostTokens]int32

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
		d.headOdds[d.scored].observe(right, d.weight)
		if d.scored++; !right {
			d.guessed = 0
		}
	}
	d.text = append(d.text, token)
	d.match = find(d.text)
}

// Next returns the next pass: the token last added, then any drafts, at most room tokens in all. It is valid until
// the next call.
func (d *Drafter) Next(room int) ([]int32, error) {
	size, fromHead := d.choose(min(room, d.most))
	pass := d.pass[:size]
	pass[0] = d.text[len(d.text)-1]
	if size > 1 && !fromHead {
		d.match.continuation(d.text, pass[1:])
	}
	d.headIdle++
	switch {
	case room > headDepth && d.probeDue():
		guesses, err := d.ask(headDepth, probeWeight)
		if fromHead {
			copy(pass[1:], guesses[:])
		}
		return pass, err
	case fromHead:
		guesses, err := d.ask(size-1, usualWeight)
		copy(pass[1:], guesses[:])
		return pass, err
	}
	return pass, nil
}

func (d *Drafter) probeDue() bool {
	return d.head != nil && d.headIdle >= probeEvery &&
		headDepth*d.headSteps.median() <= probeShare*float64(d.headIdle)*d.costs.single()
}

// Ran records how long the model took over a pass of size tokens.
func (d *Drafter) Ran(size int, took time.Duration) { d.costs.record(size, took) }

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

// choose returns the size and the source of drafts that promise most tokens a second.
func (d *Drafter) choose(room int) (size int, fromHead bool) {
	if !d.costs.known() {
		return 1, false
	}
	seconds, change := d.costs.estimate()
	var step float64
	if d.headSteps.count >= trusted {
		step = d.headSteps.median()
	}
	size = 1
	best := leastGain / seconds[0]
	for i, n := 1, 2; n <= room; i, n = i+1, 2*n {
		// A change of size is paid twice, there and back, and spread over the passes until then.
		changes := 2 * change
		if n == d.costs.size {
			changes = 0
		}
		if d.match.length > 0 {
			tokens, all := expect(n, func(j int) odds { return d.matchOdds[class(d.match.length+j)] })
			if rate := tokens / (seconds[i] + changes*(1-all)); rate > best {
				best, size, fromHead = rate, n, false
			}
		}
		if d.head != nil && n-1 <= headDepth {
			tokens, _ := expect(n, func(j int) odds { return d.headOdds[j] })
			if rate := tokens / (seconds[i] + float64(n-1)*step + changes/headRun); rate > best {
				best, size, fromHead = rate, n, true
			}
		}
	}
	return size, fromHead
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
