package grammar

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"shale/internal/fault"
	"shale/internal/units"
)

const (
	// maxTableBytes is how much a matcher may remember before it starts its tables anew.
	maxTableBytes = 16 * units.MiB
	// tokenSteps bounds the work on one token, and maskSteps that on the whole vocabulary. Both are done on the goroutine
	// that writes every request's reply.
	tokenSteps = 300_000
	maskSteps  = 200_000
	// likelyTokens is how many tokens are tried one by one where the whole vocabulary is too much work.
	likelyTokens = 64
	// startSteps is more than the rules of the largest request take.
	startSteps = 20_000_000
)

// Matcher follows one reply through a rule. One goroutine uses it.
type Matcher struct {
	vocabulary   *Vocabulary
	automaton    *automaton
	start, state *state
	length       int // of the reply so far
	err          error
	allowed      tokenSet
}

// NewMatcher starts a reply. One that is only given text needs no vocabulary.
func (r *Rule) NewMatcher(v *Vocabulary) *Matcher {
	m := &Matcher{vocabulary: v, automaton: newAutomaton()}
	m.run(startSteps, func() { m.start = m.automaton.start(r) })
	m.state = m.start
	return m
}

// Restart begins another text.
func (m *Matcher) Restart() { m.state, m.length = m.start, 0 }

// Write moves past as much of a text as may come next, in the work of one token, and returns how many bytes that is.
func (m *Matcher) Write(text string) (n int) {
	m.run(tokenSteps, func() {
		for n < len(text) && m.moveTo(m.automaton.walk(m.state, text[n:n+1])) {
			n++
		}
	})
	return n
}

func (m *Matcher) run(steps int, f func()) {
	m.automaton.written = m.automaton.written[:m.length]
	if m.automaton.meter.Run(steps, f) != nil {
		m.err = fault.New(fault.Invalid, "The schemas leave too many alternatives open at one place of the reply.").
			Fix("Send fewer tools, or schemas with fewer combinations of anyOf, oneOf and uniqueItems.")
	}
}

// Err returns the fault of a token that took too much work. Such a token counts as not allowed.
func (m *Matcher) Err() error { return m.err }

// Allows reports whether a token may come next. One that ends the turn may where the text is complete.
func (m *Matcher) Allows(token int32) bool {
	var next *state
	m.run(tokenSteps, func() { next = m.after(token) })
	return next != nil
}

// Accept moves past a token. If that may not come next, it stays and returns false.
func (m *Matcher) Accept(token int32) bool {
	var next *state
	m.run(tokenSteps, func() { next = m.after(token) })
	return m.moveTo(next)
}

func (m *Matcher) moveTo(next *state) bool {
	if next == nil {
		return false
	}
	m.state = next
	m.length = len(m.automaton.written)
	if m.automaton.bytes() > maxTableBytes {
		m.automaton.forget()
	}
	return true
}

func (m *Matcher) after(token int32) *state {
	v, a := m.vocabulary, m.automaton
	a.written = a.written[:m.length]
	switch {
	case token < 0 || int(token) >= len(v.pieces):
	case v.pieces[token] != "":
		return a.walk(m.state, v.pieces[token])
	case m.Complete() && slices.Contains(v.enders, token):
		return m.state
	}
	return nil
}

// Complete reports whether the text may end here.
func (m *Matcher) Complete() bool { return m.state != nil && m.state.complete }

// Mask sets the logit of every token that may not come next to minus infinity, and reports whether one is left. Where
// that takes too much work, only the likeliest tokens and those of one byte are sure to be left.
func (m *Matcher) Mask(logits []float32) bool {
	if m.state == nil {
		return false
	}
	if m.allowed == nil {
		m.allowed = newTokenSet(len(m.vocabulary.pieces))
	}
	clear(m.allowed)
	a := m.automaton
	a.written = a.written[:m.length]
	if a.meter.Run(maskSteps, func() { m.vocabulary.allow(a, m.state, m.allowed) }) != nil {
		clear(m.allowed)                                                                                     // it would favour the tokens that sort first
		_ = a.meter.Run(tokenSteps, func() { m.try(slices.Concat(likeliest(logits), m.vocabulary.single)) }) // what it found stands
	}
	if m.Complete() {
		for _, token := range m.vocabulary.enders {
			m.allowed.add(token)
		}
	}
	return m.allowed.mask(logits)
}

// mask rules out the tokens that are not of the set, and reports whether one is left.
func (s tokenSet) mask(logits []float32) (left bool) {
	never := float32(math.Inf(-1))
	none := slices.Repeat([]float32{never}, 64)
	for word := 0; word*64 < len(logits); word++ {
		part := logits[word*64 : min(word*64+64, len(logits))]
		if word >= len(s) || s[word] == 0 {
			copy(part, none)
			continue
		}
		for banned := ^s[word] & (^uint64(0) >> (64 - len(part))); banned != 0; banned &= banned - 1 {
			part[bits.TrailingZeros64(banned)] = never
		}
		left = left || slices.Max(part) != never
	}
	return left
}

func (m *Matcher) try(tokens []int32) {
	for _, token := range tokens {
		if m.after(token) != nil {
			m.allowed.add(token)
		}
	}
}

// likeliest returns the tokens with the highest logits, the best first.
func likeliest(logits []float32) []int32 {
	var best []int32
	for token, logit := range logits {
		if len(best) == likelyTokens && logit <= logits[best[likelyTokens-1]] {
			continue
		}
		place, _ := slices.BinarySearchFunc(best, logit, func(t int32, logit float32) int { return cmp.Compare(logit, logits[t]) })
		best = slices.Insert(best, place, int32(token))
		best = best[:min(len(best), likelyTokens)]
	}
	return best
}
