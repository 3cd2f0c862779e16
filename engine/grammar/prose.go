package grammar

// Scanner follows free text, to say where in it a tag counts. It must be comparable, and have few values.
type Scanner interface {
	// After returns the scanner that has read one more byte.
	After(b byte) Scanner
	// Counts reports whether a tag that began here would be meant, and not quoted.
	Counts() bool
}

// Prose is free text, valid UTF-8 or not, in which a tag leads to something else.
type Prose struct {
	Scanner Scanner // nil where a tag counts everywhere
	Tag     *Rule   // the free text holds none that counts
	Then    *Rule   // may begin wherever a tag counts, and so usually begins with one; nil for nothing
	Resumes bool    // more such text follows Then
	MayEnd  bool    // the text may also end without Then
}

// Rule returns the texts that p describes.
func (p Prose) Rule() *Rule {
	return &Rule{func(a *automaton) *state { return a.prose(prose{&p, p.Scanner, nil}) }}
}

type prose struct {
	*Prose
	scanner Scanner
	tags    *state // the rest of the tags that may have begun
}

func (a *automaton) prose(p prose) *state { return a.intern(p, p.MayEnd, allBytes) }

func (p prose) next(a *automaton, b byte) *state {
	var then *state
	if p.scanner == nil || p.scanner.Counts() {
		p.tags = a.either(p.tags, a.start(p.Tag))
		if p.Then != nil {
			then = a.step(a.start(p.Then), b)
		}
	}
	if p.Resumes {
		then = a.prepend(then, a.prose(prose{p.Prose, p.Scanner, nil}))
	}
	p.tags = a.step(p.tags, b)
	if p.tags != nil && p.tags.complete {
		return then
	}
	if p.scanner != nil {
		p.scanner = p.scanner.After(b)
	}
	return a.either(a.prose(p), then)
}
