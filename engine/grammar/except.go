package grammar

// maxSearch bounds the states that are searched for a way out of an exception.
const maxSearch = 400

// exception is the texts of one state that are not of another: keys that an object does not have yet, or items that an
// array does not.
type exception struct{ allowed, banned *state }

func (a *automaton) except(allowed, banned *state) *state {
	switch {
	case allowed == nil || banned == a.anything:
		return nil
	case banned == nil:
		return allowed
	}
	e := exception{allowed, banned}
	if a.states[e] == nil && !a.escapes(e, map[exception]bool{}) {
		return nil
	}
	return a.intern(e, allowed.complete && !banned.complete, allowed.first)
}

func (e exception) next(a *automaton, b byte) *state {
	allowed := a.step(e.allowed, b)
	if allowed == nil {
		return nil
	}
	return a.except(allowed, a.step(e.banned, b))
}

// escapes reports whether some text is allowed and not banned. Nearly always a next byte shows it. A search that takes
// too long says yes: the reply may then come to a dead end, but it cannot be a banned text.
func (a *automaton) escapes(e exception, seen map[exception]bool) bool {
	switch {
	case e.banned == nil || (e.allowed.complete && !e.banned.complete) || len(seen) >= maxSearch:
		return true
	case seen[e] || e.banned == a.anything:
		return false
	}
	seen[e] = true
	a.meter.Spend(8)
	length, moment := len(a.written), a.moment
	defer func() {
		a.written = a.written[:length]
		a.moment = moment
	}()
	var shared []byte // the bytes that both go on with
	for i := range 256 {
		b := byte(i + '!') // white space comes last, as it seldom changes a value
		if !e.allowed.first.has(b) {
			continue
		}
		a.written = a.written[:length]
		if a.read(e.allowed, b) == nil {
			continue
		}
		if a.step(e.banned, b) == nil {
			return true
		}
		shared = append(shared, b)
	}
	for _, b := range shared {
		a.written = a.written[:length]
		if a.escapes(exception{a.read(e.allowed, b), a.step(e.banned, b)}, seen) {
			return true
		}
	}
	return false
}
